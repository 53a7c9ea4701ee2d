import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { describe, it } from "mocha";
import { checkKernelRelease, checkModules } from "../../plugin/host/checks/kernel.js";
import { printSystem } from "../../plugin/host/system/system.js";
import { resetScript } from "../../plugin/kubeadm/reset.js";
import { raw, type Script } from "../../plugin/ssh/shell.js";
import { verifyReport } from "../../plugin/verify/verify.js";
import { factsOf, Sandbox, specWith } from "../host/fixture.js";
import { ScriptedCluster, useFastClock } from "../verify/scripted.js";

/** The sandbox leaves /sys where it is. */
const withoutSys = ({ text }: Script): Script => raw(text.replace(/(?<![\w/])\/sys\//g, "/run/sys/"));

describe("the kernel that a network needs", () => {
  const box = new Sandbox();

  it("has a module that is loaded, installed or built in", () => {
    box.write("etc/os-release", "");
    box.write("run/sys/module/loaded/uevent", "");
    box.program("modprobe", '[ "$2" != absent ] && [ "$2" != xt_built ] && [ "$2" != loaded ]');
    box.program("zcat", "echo CONFIG_NETFILTER_XT_BUILT=y; echo '# CONFIG_ABSENT is not set'");
    const script = printSystem([], { versions: false, modules: ["loaded", "installed", "xt_built", "absent"] });
    assert.deepEqual(box.run(withoutSys(script)).match(/^missing_module .*/gm), ["missing_module absent"]);
  });

  it("is refused without nft_queue, with the way to do without", () => {
    const [finding] = checkModules(factsOf(1, "missing_module nft_queue"), specWith({ network: "flannel" }));
    assert.match(`${finding.message} ${finding.advice}`, /lacks nft_queue.*flannel\.network_policy to false/);
  });

  it("must be recent enough for Cilium", () => {
    const refused = (kernel: string, network = "cilium"): number =>
      checkKernelRelease(factsOf(1, `kernel ${kernel}`), specWith({ network })).length;
    const kernels = [
      "5.4.0-200-generic",
      "4.18.0-305.el8_4.x86_64",
      "4.18.0-553.8.1.el8_10.x86_64",
      "4.18.0-553.el8.x86_64",
      "5.10.0-32-amd64",
      "6.1.0",
    ];
    assert.deepEqual(
      kernels.map((kernel) => refused(kernel)),
      [1, 1, 0, 0, 0, 0],
    );
    assert.equal(refused(kernels[0], "calico"), 0);
  });
});

describe("the network's own pods", () => {
  useFastClock();
  const pod = (app: string, nodeName: string, status = "True") => ({
    metadata: { name: `${app}-${nodeName}`, namespace: "kube-system", labels: { app, "k8s-app": app } },
    spec: { nodeName },
    status: { phase: "Running", conditions: [{ type: "Ready", status }] },
  });
  async function verify(inputs: object, pods: object[]): Promise<string[]> {
    const scripted = new ScriptedCluster({ master: 1, worker: 1 }, inputs);
    scripted.rules["look at the network's pods"] = () => pods;
    const { cluster } = scripted.node("m1");
    const { nodes } = await verifyReport(cluster, cluster.nodes());
    return nodes.map(({ result, detail }) => (result === "passed" ? result : detail));
  }
  const daemons = [pod("flannel", "m1"), pod("flannel", "w1")];

  it("fail a node whose policy controller is missing or not ready, although its traffic flows", async () => {
    const fault = "The flannel network has no ready pod of kube-network-policies there.";
    const onMaster = pod("kube-network-policies", "m1");
    assert.deepEqual(await verify({ network: "flannel" }, [...daemons, onMaster]), ["passed", fault]);
    const unready = pod("kube-network-policies", "w1", "False");
    assert.deepEqual(await verify({ network: "flannel" }, [...daemons, onMaster, unready]), ["passed", fault]);
  });

  it("need not include a controller that is turned off", async () => {
    assert.deepEqual(await verify({ network: "flannel", flannel: { network_policy: false } }, daemons), [
      "passed",
      "passed",
    ]);
  });

  it("include one that runs once, on the node that has it", async () => {
    const pods = [pod("calico-node", "m1"), pod("calico-node", "w1"), pod("calico-kube-controllers", "m1", "False")];
    const [master, worker] = await verify({ network: "calico" }, pods);
    assert.deepEqual([/calico-kube-controllers/.test(master), worker], [true, "passed"]);
  });
});

describe("a reset after Flannel, Calico or Cilium", () => {
  const box = new Sandbox();
  beforeEach(() => {
    for (const name of ["ip", "ipset", "nft", "ctr", "tc", "umount", "setpriv", "kubeadm"]) box.program(name, "");
    for (const name of ["iptables-save", "ip6tables-save"]) box.program(name, "exit 1");
  });
  const reset = (): string => box.run(withoutSys(resetScript));
  const left = (names: string[]): string[] => names.filter((name) => existsSync(box.path(name)));

  it("removes their packet filter rules, and no others", () => {
    const ours = [
      ...[":FLANNEL-FWD - [0:0]", '-A FORWARD -m comment --comment "flanneld forward" -j FLANNEL-FWD'],
      ...[
        ":cali-INPUT - [0:0]",
        '-A FORWARD -m comment --comment "cali:S93hcgKJrXEqnTfs" -m mark --mark 0x10000 -j ACCEPT',
      ],
      ...[":OLD_CILIUM_INPUT - [0:0]", '-A INPUT -m comment --comment "cilium-feeder: CILIUM_INPUT" -j CILIUM_INPUT'],
    ];
    const theirs = '-A INPUT -m comment --comment "california: no FLANNEL-shirts" -j ACCEPT\n';
    box.write("saved", `${ours.join("\n")}\n${theirs}`);
    box.program("iptables-save", "cat saved");
    box.program("iptables-restore", "cat >rules");
    reset();
    assert.equal(box.read("rules"), theirs);
  });

  it("removes their state, and unmounts the cgroups that they have mounted", () => {
    const state = [
      "run/flannel/subnet.env",
      "var/lib/calico/nodename",
      "run/calico/x",
      "run/cilium/x",
      "opt/cni/bin/cilium-cni",
    ];
    const pins = ["run/sys/fs/bpf/cilium/socketlb/link", "run/sys/fs/bpf/tc/globals/cilium_lb4"];
    const theirs = ["run/sys/fs/bpf/tc/globals/theirs", "opt/cni/bin/bridge"];
    for (const name of [...state, ...pins, ...theirs]) box.write(name, "");
    reset();
    assert.deepEqual(left([...state, ...pins, ...theirs]), theirs);
    const calls = box.calls(/^umount|^nft.*policies/).map((call) => call.replace(box.folder, ""));
    assert.deepEqual(calls, [
      "nft delete table inet kube-network-policies",
      "umount /run/calico/cgroup",
      "umount /run/cilium/cgroupv2",
    ]);
  });

  it("detaches Cilium's programs from the machine's interfaces, and leaves those of others", () => {
    box.write("run/cilium/x", "");
    const links = ["2: eth0: <UP>", "5: lxc0123456789ab@if4: <UP>", "6: lxcbr0: <UP>"];
    box.program("ip", `[ "$*" != "-o link show" ] || printf '%s\\n' '${links.join("' '")}'`);
    const filter = (pref: number, name: string) =>
      `echo filter protocol all pref ${pref} bpf chain 0 handle 0x1 ${name} direct-action`;
    box.program(
      "tc",
      `[ "$*" != "filter show dev eth0 ingress" ] || { ${filter(1, "cil_from_netdev-eth0")}; ${filter(2, "theirs")}; }`,
    );
    reset();
    assert.deepEqual(box.calls(/filter delete|delete lxc(?!_)/), [
      "tc filter delete dev eth0 ingress pref 1",
      "ip link delete lxc0123456789ab",
    ]);
  });

  it("leaves routes and rules alone on a machine that had none of them", () => {
    reset();
    assert.deepEqual(box.calls(/proto 80| table |^tc|^umount/), []);
  });
});
