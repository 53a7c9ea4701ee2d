import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { frozenOf } from "../../plugin/cluster/record.js";
import { identify } from "../../plugin/host/checks/identity.js";
import { judgeMachines } from "../../plugin/host/preflight.js";
import { clusterConfiguration, masterSans } from "../../plugin/kubeadm/config.js";
import { hostSpec } from "../../plugin/kubeadm/host-spec.js";
import { checkInputs } from "../../plugin/kubeadm/input-faults.js";
import { kubeletFiles } from "../../plugin/kubeadm/node-files.js";
import { ipv6NodeMask } from "../../plugin/kubeadm/node-masks.js";
import { checkPodRange } from "../../plugin/networks/pod-range.js";
import { networkObjects } from "../../plugin/networks/setup.js";
import { valueAt } from "../../plugin/settings/kubeadm-documents.js";
import type { Machine } from "../../plugin/settings/machine.js";
import { checkFrozenUnchanged } from "../../plugin/update/cluster.js";
import { judgeSecondFamily } from "../../plugin/verify/second-family.js";
import { factsOf, specWith } from "../host/fixture.js";
import { Deployment } from "./deployment.js";
import { settingsWith } from "./settings.js";

const PODS = "10.32.0.0/12,fd00:32::/56";
const SERVICES = "10.152.183.0/24,fd00:152:183::/112";
const DUAL = { network: "routed", pod_cidr: PODS.split(",") };
const clusterFile = (fields: object) => ({ kubeadm_config: [{ kind: "ClusterConfiguration", ...fields }] });

function master(inputs: object, record = {}) {
  const deployment = new Deployment({ master: 1, worker: 1 }, { ...inputs });
  Object.assign(deployment.record, record);
  const node = deployment.node("m1");
  Object.assign(node.cluster.ctx, { logger: { warn: () => undefined } });
  return node;
}

describe("two ranges", () => {
  it("are a list or text, and give service_cidr two as well, in the same order", () => {
    for (const given of [PODS.split(","), PODS, "10.32.0.1/12, FD00:0032:0::/56"]) {
      const { pod_cidr, service_cidr } = settingsWith({ pod_cidr: given });
      assert.deepEqual([pod_cidr, service_cidr], [PODS, SERVICES]);
    }
    const reversed = settingsWith({ pod_cidr: PODS.split(",").toReversed() });
    assert.equal(reversed.service_cidr, SERVICES.split(",").toReversed().join());
  });

  it("leave a single range as records hold it", () => {
    for (const given of ["10.32.0.1/12", ["10.32.0.1/12"]])
      assert.equal(settingsWith({ pod_cidr: given }).pod_cidr, "10.32.0.1/12");
  });

  it("are read again as themselves, or refused by name, whatever is typed", () => {
    const pieces = ["10.0.0.0/8", "fd00::/56", "::/0", "fd00::", "1.2.3.4/33", ",", " ", "/", "%eth0", "f", "1"];
    let seed = 7;
    const next = (below: number): number => (seed = (seed * 48_271) % 2_147_483_647) % below;
    let accepted = 0;
    for (let round = 0; round < 400; round++) {
      const words = Array.from({ length: 1 + next(3) }, () => pieces[next(pieces.length)]!);
      const given = next(2) ? words : words.join("");
      let read: string;
      try {
        read = settingsWith({ pod_cidr: given }).pod_cidr;
      } catch (error) {
        assert.match(String(error), /pod_cidr: (must be a range|takes at most)/, JSON.stringify(given));
        continue;
      }
      accepted++;
      assert.equal(settingsWith({ pod_cidr: read }).pod_cidr, read);
    }
    assert.ok(accepted > 20);
  });

  const REFUSED: [object, RegExp][] = [
    [{ pod_cidr: ["10.0.0.0/16", "10.1.0.0/16"] }, /pod_cidr: takes at most one IPv4 and one IPv6/],
    [{ service_cidr: ["10.96.0.0/16", "fd00:96::/64"] }, /service_cidr: is too large/],
    [{ service_cidr: "10.96.0.0/16" }, /service_cidr: It has IPv4, but pod_cidr has IPv4 and IPv6/],
    [{ service_cidr: ["fd00:96::/112", "10.96.0.0/16"] }, /same order/],
    [{ pod_cidr: "10.32.0.0/12", service_cidr: SERVICES }, /but pod_cidr has IPv4\./],
    [{ pod_cidr: ["10.32.0.0/12", "fe80::/56"] }, /cannot be routed/],
    [{ pod_cidr: ["10.32.0.0/12", "fd00::/120"] }, /room for 1 nodes .* has 2/],
    [{ controller_manager_args: "node-cidr-mask-size=25" }, /one family only/],
    [{ controller_manager_args: "node-cidr-mask-size-ipv6=80" }, /from 56 to 72/],
  ];
  for (const [inputs, message] of REFUSED) {
    it(`are refused with ${JSON.stringify(inputs)}`, () =>
      assert.throws(() => checkInputs(master({ ...DUAL, ...inputs }).cluster), { code: "bad-setting", message }));
  }

  it("are refused by Weave, and taken by the routed network", async () => {
    await assert.rejects(networkObjects(master({ ...DUAL, network: "weave" }).cluster), /must be IPv4 for the weave/);
    assert.notDeepEqual(await networkObjects(master(DUAL).cluster), []);
  });

  it("are each held against a manifest's range of that family", () => {
    const check = (config: object) => () => {
      const data = { "net-conf.json": JSON.stringify({ Network: "10.32.0.0/12", ...config }) };
      checkPodRange([{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "f" }, data }], PODS, { running: false });
    };
    assert.doesNotThrow(check({ EnableIPv6: true, IPv6Network: "fd00:32::/56" }));
    assert.throws(check({ EnableIPv6: true, IPv6Network: "fd00:99::/56" }), /IPv6Network .* is fd00:99::\/56/);
    assert.throws(check({}), /lacks EnableIPv6/);
  });
});

describe("a dual-stack cluster's configuration", () => {
  it("gives each node a part of the IPv6 range that the controller manager accepts", () => {
    const mask = (prefix: number) => ipv6NodeMask(settingsWith({ pod_cidr: ["10.32.0.0/12", `fd00::/${prefix}`] }));
    assert.deepEqual([32, 48, 56, 64, 104, 112].map(mask), [48, 64, 64, 80, 120, 120]);
    const flags = (inputs: object) =>
      JSON.stringify(valueAt(clusterConfiguration(master(inputs).cluster), "controllerManager.extraArgs"));
    assert.match(flags(DUAL), /"node-cidr-mask-size-ipv6","value":"64"/);
    assert.doesNotMatch(flags({}), /node-cidr-mask/);
  });

  it("names both of a node's addresses to the kubelet, in the API certificate and past the proxy", () => {
    const node = master(DUAL);
    node.member.secondAddress = "fd77::11";
    assert.ok(kubeletFiles(node)[0]!.content.includes(`--node-ip=${node.member.nodeAddress},fd77::11 `));
    assert.ok(masterSans(node).includes("fd77::11"));
    assert.ok(hostSpec(node.cluster, node.pool).clusterAddresses.includes("fd77::11"));
  });

  const file = { network: "routed", ...clusterFile({ networking: { podSubnet: PODS, serviceSubnet: SERVICES } }) };

  it("may come from kubeadm_config", () => {
    const { cluster } = master(file);
    checkInputs(cluster);
    assert.deepEqual([cluster.settings.pod_cidr, cluster.settings.service_cidr], [PODS, SERVICES]);
  });

  it("stays as it was built where an earlier release did not follow kubeadm_config", () => {
    const { cluster } = master(file, { initialised: true, frozen: frozenOf(settingsWith({ network: "routed" })) });
    checkInputs(cluster);
    checkFrozenUnchanged(cluster);
    assert.equal(cluster.settings.pod_cidr, "10.32.0.0/12");
    assert.equal(valueAt(clusterConfiguration(cluster), "networking.podSubnet"), PODS);
  });
});

describe("a machine's second address", () => {
  const spec = specWith({ podCidr: PODS, serviceCidr: SERVICES });
  const machine = (more: Partial<Machine> = {}): Machine => ({ address: "192.0.2.1", ssh: {}, ...more });
  const having = (...addresses: string[]) =>
    factsOf(1, ...["eth0 inet 192.0.2.1/24", ...addresses].map((each) => `address 2: ${each}`));
  const second = (...addresses: string[]) => identify(machine(), having(...addresses), spec).secondAddress;
  const said = (facts: ReturnType<typeof having>, more = {}, given = spec): string =>
    judgeMachines([{ machine: machine(more), facts, spec: given }], [])
      .map(({ message, advice }) => `${message} ${advice}`)
      .join("\n");

  it("is the one beside the node address, a fixed one before a leased one, and never a passing one", () => {
    assert.equal(second("eth1 inet6 fd01::1/64", "eth0 inet6 fd02::1/64"), "fd02::1");
    assert.equal(second("eth0 inet6 2001:db8::5/64 scope global dynamic", "eth0 inet6 fd02::1/64"), "fd02::1");
    const passing = ["temporary", "deprecated", "dadfailed"].map((flag) => `eth0 inet6 fd03::1/64 global ${flag}`);
    assert.equal(second(...passing, "cni0 inet6 fd04::1/64", "eth1 inet6 fd01::1/64"), "fd01::1");
  });

  it("is the one that is given, however it is written", () => {
    const facts = having("eth0 inet6 fd02::1/64", "eth1 inet6 fd01::1/64");
    assert.equal(identify(machine({ secondAddress: "FD01:0::1" }), facts, spec).secondAddress, "fd01::1");
  });

  it("is IPv4 where IPv6 comes first, and absent on a cluster of one family", () => {
    const facts = having("eth0 inet6 fd02::1/64");
    const reversed = specWith({ podCidr: "fd00:32::/56,10.32.0.0/12", serviceCidr: "fd00:96::/112,10.96.0.0/24" });
    const { nodeAddress, secondAddress } = identify(machine(), facts, reversed);
    assert.deepEqual([nodeAddress, secondAddress], ["fd02::1", "192.0.2.1"]);
    assert.ok(!("secondAddress" in identify(machine(), facts, specWith())));
  });

  it("is checked in preflight", () => {
    const good = having("eth0 inet6 fd02::1/64");
    assert.equal(said(good), "");
    assert.match(said(having()), /no IPv6 address/);
    assert.match(said(having("eth1 inet6 fd01::1/64", "eth2 inet6 fd02::1/64")), /not clear.*fd01::1 on eth1/);
    assert.match(said(good, { secondAddress: "192.0.2.1" }), /not one of the machine's IPv6 addresses/);
    assert.match(said(good, { nodeAddress: "fd02::1" }), /not of the family of the first range/);
    assert.match(said(good, { secondAddress: "fd02::1" }, specWith()), /not dual stack/);
    assert.match(said({ ...good, ufwLacksIpv6: true }), /IPV6=yes/);
    const routes = [{ destination: "fd00:32::/32", interface: "eth1" }];
    assert.match(said({ ...good, routes }), /pod_cidr fd00:32::\/56 overlaps the route .* such as fd6b:77:32::\/56/);
  });

  it("may be on another interface than the first, except under Flannel", () => {
    const apart = having("eth1 inet6 fd01::1/64");
    const flannel = specWith({ network: "flannel", podCidr: PODS, serviceCidr: SERVICES });
    assert.equal(said(apart), "");
    assert.match(said(apart, {}, flannel), /192.0.2.1 on eth0 and fd01::1 on eth1, but the flannel network needs/);
    assert.doesNotMatch(said(having("eth0 inet6 fd01::1/64"), {}, flannel), /one interface/);
  });
});

describe("verify over the second family", () => {
  const first = { result: "passed" as const, detail: "A pod started." };
  const targets = { peer: { address: "fd00::2", port: 1, node: "w1" }, service: { address: "fd01::9", port: 53 } };

  it("passes only if both the pod and the Service answer", () => {
    const judge = (...reached: string[]) => judgeSecondFamily(first, "IPv6", reached, targets);
    assert.equal(judge("fd00::2", "fd01::9").detail, "A pod started. Over IPv6 it reached a Service and a pod on w1.");
    assert.deepEqual([judge("fd00::2").result, judge("fd01::9").result], ["failed", "failed"]);
    assert.match(judge().detail, /over IPv6: fd00::2 on w1.\n.*IPv6 Service at fd01::9/);
  });
});
