import assert from "node:assert/strict";
import { createServer, type AddressInfo } from "node:net";
import type { Context } from "../../plugin/context.js";
import { checkRanges } from "../../plugin/host/checks/network.js";
import type { Facts } from "../../plugin/host/checks/facts.js";
import { markerFile } from "../../plugin/host/system/marker.js";
import { judgeMachines, preflight } from "../../plugin/host/preflight.js";
import { identify, type Identity } from "../../plugin/host/checks/identity.js";
import type { Machine } from "../../plugin/settings/machine.js";
import { User } from "../ssh/fixture.js";
import { factsOf, specWith } from "./fixture.js";
import type { HostSpec } from "../../plugin/host/system/spec.js";

const machine = (n: number, more: Partial<Machine> = {}): Machine => ({ address: `192.0.2.${n}`, ssh: {}, ...more });

function judge(all: Facts[], spec: HostSpec = specWith(), existing: Identity[] = []): string[] {
  const examined = all.map((facts, index) => ({ machine: machine(index + 1), facts, spec }));
  return judgeMachines(examined, existing).map((f) => `${f.machine} ${f.check}: ${f.message} ${f.advice}`);
}

function assertFindings(findings: string[], ...patterns: RegExp[]): void {
  assert.equal(findings.length, patterns.length, findings.join("\n"));
  patterns.forEach((pattern, index) => assert.match(findings[index]!, pattern));
}

const markedBy = (clusterId: string) => `marker ${markerFile(specWith({ clusterId })).content.replaceAll("\n", "")}`;

describe("preflight's checks", () => {
  it("pass healthy machines", () => assertFindings(judge([factsOf(1), factsOf(2)])));

  it("name both machines whose host names differ only in case", () => {
    assertFindings(
      judge([factsOf(1, "hostname Web"), factsOf(2, "hostname web")]),
      /2\.2 node-name.* web .*192\.0\.2\.1/,
    );
  });

  it("want the preinstalled programs of a running node to fit only if it is to be rebuilt", () => {
    const base = specWith({ version: "1.31.1" });
    const spec: HostSpec = { ...base, settings: { ...base.settings, install_from: "preinstalled" } };
    const facts = factsOf(1, markedBy(spec.clusterId));
    const findings = (rebuilt: boolean) => judgeMachines([{ machine: machine(1), facts, spec, rebuilt }], []);
    assert.deepEqual(findings(false), []);
    assert.ok(findings(true).some(({ message }) => /kubeadm is .* needs 1\.31\.1/.test(message)));
  });

  it("refuse host names that Kubernetes would", () => {
    const names = ["my_host", "localhost.localdomain", "a".repeat(64), "Node4.Example.ORG"];
    const findings = judge(names.map((name, index) => factsOf(index + 1, `hostname ${name}`)));
    assertFindings(findings, /my_host/, /localhost/, /aaaa/);
  });

  it("find a clone of a member, and do not take a member for its own clone", () => {
    const member = identify(machine(9), factsOf(9, "product_uuid AB-CD"), specWith());
    const self = identify(machine(1), factsOf(1), specWith());
    assertFindings(judge([factsOf(1, "product_uuid ab-cd")], specWith(), [member, self]), /UUID ab-cd .*192\.0\.2\.9/);
  });

  it("blame the clock that differs from the other machines', whatever ours says", () => {
    assertFindings(
      judge([factsOf(1, "time 5000"), factsOf(2, "time 5002"), factsOf(3, "time 4000")]),
      /2\.3 clock.*1000 s behind/,
    );
    assertFindings(judge([factsOf(1, "time 1100"), factsOf(2)]), /2\.1 clock.*100 s ahead/);
  });

  it("compare a joining machine's clock with ours", () => {
    const member = identify(machine(9), factsOf(9), specWith());
    assertFindings(judge([factsOf(1, "time 900")], specWith(), [member]), /100 s behind/);
  });

  it("find a route that covers the ranges, and suggest a range that is free", () => {
    const facts = factsOf(
      1,
      "route 10.0.0.0/8 via 192.0.2.254 dev eth1",
      "route 172.30.4.0/24 dev eth2",
      "route 0.0.0.0/1 dev tun0",
    );
    assertFindings(judge([facts]), /pod_cidr .* 10\.0\.0\.0\/8 on eth1.*192\.168\.128\.0\/17/, /service_cidr/);
  });

  it("compare the ranges with each other, family by family", () => {
    assert.equal(checkRanges(specWith({ serviceCidr: "10.40.0.0/24" })).length, 1);
    assert.deepEqual(
      checkRanges(specWith({ podCidr: "10.32.0.0/12,fd00::/56", serviceCidr: "10.96.0.0/24,fd01::/112" })),
      [],
    );
  });

  it("mind only the ports of the machine's role", () => {
    const facts = factsOf(1, "listening 192B", "listening 094B");
    assertFindings(judge([facts]), /TCP 2379, 6443/);
    assertFindings(judge([facts], specWith({ externalEtcd: true })), /TCP 6443,/);
    assertFindings(judge([facts], specWith({ role: "worker" })));
  });

  it("ask more of a master than of a worker", () => {
    const small = factsOf(1, "cpus 1", "memory 1000000", "disk 2500000");
    assertFindings(judge([small]), /cpu/, /memory/, /disk/);
    assertFindings(judge([small], specWith({ role: "worker" })));
  });

  it("refuse cgroup v1 from Kubernetes 1.35 on", () => {
    const old = { ...factsOf(1), cgroupVersion: 1 as const };
    assertFindings(judge([old]));
    assertFindings(judge([old], specWith({ version: "1.35.0" })), /cgroup v1/);
  });

  it("check what is preinstalled against the version", () => {
    const tools = ["ip", "iptables", "mount", "losetup", "runc"].map((name) => `command ${name}`);
    const facts = factsOf(
      1,
      ...tools,
      "kubeadm v1.38.0",
      "kubelet Kubernetes v1.37.4",
      "kubectl Client Version: v1.38.0",
      "containerd 1.7.24~ds1",
    );
    const spec = specWith({ version: "1.38.0", virtualIp: "192.0.2.100" }, { install_from: "preinstalled" });
    assertFindings(
      judge([facts], spec),
      /keepalived, the CNI plugins/,
      /kubelet is 1\.37\.4/,
      /containerd is 1\.7\.24.* 2\.2\.0/,
    );
  });

  it("keep containerd's own data folder and a running kubelet's cgroup driver from being overwritten", () => {
    const config = Buffer.from('root = "/data/containerd"\nstate = "/run/containerd"').toString("base64");
    const facts = factsOf(1, `containerd_config ${config}`, "cgroupfs yes");
    assertFindings(judge([facts]), /sets root to \/data\/containerd/, /cgroupfs/);
    const containerd_config = 'root = "/data/containerd"\n[plugins.cri.options]\nSystemdCgroup = false';
    assertFindings(judge([facts], specWith({}, { containerd_config })));
  });

  it("refuse another cluster's machine by name", () => {
    assertFindings(judge([factsOf(1, markedBy("c-theirs"))]), /ownership.*c-theirs, deployment prod/);
    assertFindings(judge([factsOf(1, 'marker {"format":2}')]), /ownership.*cannot read/);
  });

  it("refuse a node of an unknown cluster", () => {
    const node = factsOf(1, "joined yes", "listening 192B");
    assertFindings(judge([node]), /already in a cluster/);
  });

  it("pass our own running node, with its ports and pod routes", () => {
    assertFindings(
      judge([factsOf(1, markedBy("c-ours"), "joined yes", "listening 192B", "route 10.32.0.0/12 dev weave")]),
    );
  });
});

describe("a machine's identity", () => {
  const addresses = [
    "address 2: eth0    inet 198.51.100.15/24 scope global eth0",
    "address 3: eth1    inet 192.0.2.100/32 scope global eth1",
    "address 3: eth1    inet 192.0.2.1/24 scope global eth1",
    "address 4: docker0    inet 172.17.0.1/16 scope global docker0",
  ];
  const spec = specWith({ virtualIp: "192.0.2.100" });
  const chosen = (entry: Partial<Machine>, ...more: string[]) => {
    const identity = identify(machine(1, entry), factsOf(1, ...addresses, ...more), spec);
    return `${identity.nodeAddress} ${identity.interface}`;
  };

  it("has the address by which we reach it, rather than the default route's", () => {
    assert.equal(chosen({}), "192.0.2.1 eth1");
    assert.equal(chosen({ address: "192.0.2.1:2222" }), "192.0.2.1 eth1");
    assert.equal(chosen({ address: "one.example.org" }, "resolved 192.0.2.1   STREAM one"), "192.0.2.1 eth1");
  });

  it("has the default route's address behind a NAT, and never the virtual IP", () => {
    assert.equal(chosen({ address: "203.0.113.5" }), "198.51.100.15 eth0");
    assert.equal(chosen({ address: "203.0.113.5" }, "route default via 192.0.2.254 dev eth1"), "192.0.2.1 eth1");
  });

  it("has the address from the inputs, which the machine must hold", () => {
    assert.equal(chosen({ nodeAddress: "198.51.100.15" }), "198.51.100.15 eth0");
    const examined = { machine: machine(1, { nodeAddress: "198.51.100.16" }), facts: factsOf(1, ...addresses), spec };
    assert.match(judgeMachines([examined], [])[0]!.message, /198\.51\.100\.16.* 192\.0\.2\.1 on eth1/);
  });

  it("has a lower-case name and the iptables backend in use", () => {
    const identity = identify(machine(1), factsOf(1, "hostname Web-01.LAN", "iptables iptables v1.8.7 (legacy)"), spec);
    assert.deepEqual([identity.name, identity.iptablesBackend], ["web-01.lan", "legacy"]);
    assert.equal(factsOf(1).iptablesBackend, "nft");
  });
});

describe("preflight's report", () => {
  const user = new User();

  async function reportWith(settings: object): Promise<string> {
    const server = createServer();
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    const { port } = server.address() as AddressInfo;
    await new Promise((resolve) => server.close(resolve));
    const spec = specWith({ serviceCidr: "10.40.0.0/24" }, settings);
    const error = await preflight(
      user.ctx as Context,
      [{ machine: user.machine(`127.0.0.1:${port}`), spec }],
      [],
    ).catch((e) => e);
    assert.equal(error.code, "preflight-failed");
    return error.message;
  }

  it("holds faults of inputs, secrets, the bundle and SSH together", async () => {
    const proxy = { http: "http://proxy.example.org", username: "ada", password_secret: "absent" };
    const report = await reportWith({ install_from: "bundle", bundle_file: `${user.home}/none.tar`, proxy });
    assert.match(
      report,
      /4 problems[^]*\[ranges\][^]*secret absent[^]*none\.tar does not exist[^]*127\.0\.0\.1:\d+: \[ssh\]/,
    );
  });

  it("turns a waived check into a warning", async () => {
    assert.doesNotMatch(await reportWith({ ignore_checks: ["ranges"] }), /ranges/);
    assert.match(user.log.join("\n"), /ignoring the check ranges/);
  });
});
