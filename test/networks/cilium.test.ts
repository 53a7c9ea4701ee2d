import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { describe, it } from "mocha";
import nock from "nock";
import { sha256Of } from "../../plugin/bundle/pinned.js";
import { type ClusterRecord, emptyRecord } from "../../plugin/cluster/record.js";
import { admissionObjects } from "../../plugin/networks/admission.js";
import { checkValuesKnown } from "../../plugin/networks/chart-values.js";
import { cilium, ciliumValues } from "../../plugin/networks/cilium.js";
import { Sandbox } from "../host/fixture.js";
import { settingsWith } from "../plugin/settings.js";
import { ScriptedCluster } from "../verify/scripted.js";

const settingsOf = (inputs: object) => settingsWith({ network: "cilium", ...inputs });
const valuesOf = (inputs: object, record: Partial<ClusterRecord> = {}) =>
  ciliumValues({ settings: settingsOf(inputs), record: { ...emptyRecord(), ...record } });

describe("Cilium", () => {
  const endpoint = { host: "192.0.2.1", port: 6443 };

  it("is given the API's address only if it replaces kube-proxy", () => {
    const address = (inputs: object, record = {}): unknown[] => {
      const values = valuesOf({ kube_proxy: false, ...inputs }, { endpoint, initialised: true, ...record });
      return [values.kubeProxyReplacement, values.k8sServiceHost, values.k8sServicePort];
    };
    assert.deepEqual(address({ kube_proxy: true }), ["false", undefined, undefined]);
    assert.deepEqual(address({}), ["true", "192.0.2.1", "6443"]);
    assert.deepEqual(address({}, { balanced: true }), ["true", "127.0.0.1", "6443"]);
    assert.deepEqual(address({ control_plane_endpoint: "api.example.org:443" }), ["true", "api.example.org", "443"]);
  });

  it("notices that the endpoint has moved, and asks nothing while kube-proxy serves it", async () => {
    const isStale = async (host: string, kube_proxy = false): Promise<[boolean, number]> => {
      const scripted = new ScriptedCluster({ master: 1, worker: 0 }, { network: "cilium", kube_proxy });
      const env = Object.entries({ HOST: host, PORT: "6443" }).map(([name, value]) => ({
        name: `KUBERNETES_SERVICE_${name}`,
        value,
      }));
      scripted.rules["look at Cilium"] = () =>
        JSON.stringify({ spec: { template: { spec: { containers: [{ env }] } } } });
      return [await cilium.hasStaleEndpoint!(scripted.node("m1").cluster), scripted.steps.length];
    };
    assert.deepEqual(await isStale("192.0.2.1"), [false, 1]);
    assert.deepEqual(await isStale("192.0.2.9"), [true, 1]);
    assert.deepEqual(await isStale("192.0.2.9", true), [false, 0]);
  });

  it("adds the tunnel's header to the pods' MTU, for the family that carries the tunnel", () => {
    const link = (ranges: object): unknown[] => {
      const { MTU, underlayProtocol } = valuesOf({ ...ranges, cilium: { mtu: 1400 } });
      return [MTU, underlayProtocol];
    };
    assert.deepEqual(link({ pod_cidr: ["10.244.0.0/16", "fd00:244::/56"] }), [1450, "ipv4"]);
    assert.deepEqual(link({ pod_cidr: "fd00:244::/56", service_cidr: "fd00:96::/112" }), [1470, "ipv6"]);
  });

  it("opens the ports of what the user's values turn on", () => {
    const ports = (values: object) => cilium.needs!(settingsOf({ cilium: { values } }), "worker").ports;
    assert.deepEqual(ports({}), ["8472/udp", "4240/tcp"]);
    const values = { tunnelProtocol: "geneve", encryption: { enabled: true, type: "wireguard" } };
    assert.deepEqual(ports(values), ["6081/udp", "4240/tcp", "51871/udp"]);
  });

  it("has the API server warn of policies if the user's values turn them off", () => {
    const warns = (values: object): boolean =>
      admissionObjects(cilium, [], settingsOf({ cilium: { values } })).length > 0;
    const off = [
      { policyEnforcementMode: "never" },
      { k8sNetworkPolicy: { enabled: false } },
      { policyAuditMode: true },
    ];
    assert.deepEqual([{}, ...off].map(warns), [false, true, true, true]);
  });
});

describe("a chart's values", () => {
  const box = new Sandbox();
  const home = process.env.KUBEWRIGHT_HOME;
  afterEach(() => {
    nock.cleanAll();
    if (home === undefined) delete process.env.KUBEWRIGHT_HOME;
    else process.env.KUBEWRIGHT_HOME = home;
  });

  it("are refused if the chart does not know one of ours", async () => {
    box.write("toy/values.yaml", "image:\n  override: ~\nMTU: 0\n");
    box.write("toy/charts/other/values.yaml", "gone: 1\n");
    const archive = execFileSync("tar", ["-cz", "-C", box.folder, "toy"]);
    const chart = { url: "https://maker.example/toy.tgz", sha256: sha256Of(archive) };
    nock("https://maker.example").get("/toy.tgz").reply(200, archive);
    process.env.KUBEWRIGHT_HOME = box.path("home");
    const reader = { ctx: { signal: new AbortController().signal }, settings: settingsWith() };
    await checkValuesKnown(reader, chart, { image: { override: "x" }, MTU: 1 });
    await assert.rejects(checkValuesKnown(reader, chart, { image: { tag: "x" }, gone: 1 }), {
      code: "bad-manifest",
      message: /no value image\.tag and no gone/,
    });
  });
});
