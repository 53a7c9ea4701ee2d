import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { addressIn, formatEndpoint, parseEndpoint } from "../../plugin/settings/ranges.js";
import { settingsWith } from "./settings.js";

describe("a Cluster's settings", () => {
  it("are read as people type them", () => {
    const settings = settingsWith({
      kubernetes_version: " v1.34.3",
      network: "Routed",
      dns_enabled: "no",
      batch_size: "5",
      extra_sans: "a.example, 192.0.2.1",
      api_server_args: "--feature-gates=A=true,B=false profiling",
      scheduler_args: { "--v": 2 },
    });
    const { kubernetes_version, network, dns_enabled, batch_size, extra_sans } = settings;
    assert.deepEqual(
      [kubernetes_version, network, dns_enabled, batch_size, extra_sans],
      ["1.34.3", "routed", false, 5, ["a.example", "192.0.2.1"]],
    );
    assert.deepEqual(
      [settings.api_server_args, settings.scheduler_args],
      [{ "feature-gates": "A=true,B=false", profiling: "true" }, { v: "2" }],
    );
  });

  it("take a number or a switch for its text where text is wanted", () => {
    const extra_files = [
      { path: "/a", secret: 2024 },
      { path: "/b", content: true },
    ];
    const settings = settingsWith({ extra_files, extra_sans: [7], scheduler_args: { v: "010" } });
    assert.deepEqual(
      [settings.extra_files, settings.extra_sans, settings.scheduler_args],
      [
        [
          { path: "/a", secret: "2024" },
          { path: "/b", content: "true" },
        ],
        ["7"],
        { v: "010" },
      ],
    );
  });

  const REFUSED: [object, RegExp][] = [
    [{ kubernetes_version: 1.3 }, /kubernetes_version: must be text in quotes/],
    [{ kubernetes_version: "1.34" }, /must be a full version/],
    [{ kubernetes_version: "1.34.03" }, /must be a full version/],
    [{ kubernetes_version: "1.30.9" }, /1\.31\.0 or later/],
    [{ pod_cidr: "10.32/12" }, /pod_cidr: must be a range/],
    [{ service_cidr: "10.96.0.0" }, /service_cidr: must be a range/],
    [{ service_cidr: "10.96.0.0/29" }, /too small/],
    [{ service_cidr: "10.96.0.0/11" }, /too large/],
    [{ virtual_ip: "192.0.2.1/24" }, /must be an IP address/],
    [{ virtual_ip: "192.0.2.1", control_plane_endpoint: "lb.example" }, /excludes/],
    [{ control_plane_endpoint: "https://lb.example" }, /host or host:port/],
    [{ api_server_args: { "a b": 1 } }, /api_server_args.*is not the name of a flag/],
    [{ api_server_args: { a: "1\n2" } }, /must be one line/],
    [{ kubeadm_config: [{ kind: "Pod" }] }, /kubeadm_config\.0\.kind/],
    [{ extra_files: [{ path: "/etc/a", file: "a", content: "" }] }, /exactly one/],
    [{ external_etcd: { endpoints: "https://192.0.2.1:2379", ca_file: "ca" } }, /together/],
    [{ install_from: "bundle" }, /bundle_file: is needed/],
    [{ batch_size: 0 }, /batch_size/],
  ];
  for (const [given, message] of REFUSED) {
    it(`refuse ${JSON.stringify(given)}`, () =>
      assert.throws(() => settingsWith(given), { code: "bad-setting", message }));
  }

  it("report all faults at once", () => {
    assert.throws(() => settingsWith({ pod_cidr: "x", dns_domain: "A B" }), /pod_cidr[^]*dns_domain/);
  });
});

describe("ranges and endpoints", () => {
  it("count from a range's base, even if it is written with another address", () => {
    assert.deepEqual(
      ["10.152.183.0/24", "10.0.0.250/28", "10.100.3.4/12", "fd00::/108"].map((range) => addressIn(range, 10)),
      ["10.152.183.10", "10.0.0.250", "10.96.0.10", "fd00::a"],
    );
  });

  it("read back what they write, and default to the API's port", () => {
    for (const host of ["192.0.2.1", "lb.example", "2001:db8::1"])
      assert.deepEqual(parseEndpoint(formatEndpoint({ host, port: 443 })), { host, port: 443 });
    assert.deepEqual(parseEndpoint("lb"), { host: "lb", port: 6443 });
  });

  it("refuse what is no endpoint", () => {
    for (const text of ["", "lb:0", "lb:65536", "lb:", "-lb", "a b", "2001:db8::1", "[192.0.2.1]", "[:::]:1"])
      assert.equal(parseEndpoint(text), undefined, text);
  });
});
