import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { findMembers, type ClusterFacts, type MemberList } from "../../plugin/adopt/members.js";
import type { ReachableMachine, ListedMachine } from "../../plugin/adopt/inspect.js";
import type { KubeNode } from "../../plugin/kubernetes/nodes.js";
import type { Marker } from "../../plugin/host/system/marker.js";

const at = (n: number): string => `10.0.0.${n}`;
const marker: Marker = {
  format: 1,
  cluster: "c1",
  deployment: "d",
  role: "worker",
  pool: "workers",
  network: "routed",
};
const listed = (n: number) => ({ machine: { address: at(n) }, pool: "workers", role: "worker" as const });
const silent = (n: number): ListedMachine => ({ ...listed(n), unreachable: "No route to host." });

function ours(n: number, changes: Partial<ReachableMachine> = {}): ReachableMachine {
  const identity = { address: at(n), name: `n${n}`, nodeAddress: at(n), interface: "eth0", machineId: `m${n}` };
  return {
    ...listed(n),
    identity: { ...identity, arch: "amd64", gpus: 0, iptablesBackend: "nft" },
    interfaces: [{ name: "eth1", address: "192.168.0.9", prefix: 24 }],
    marker,
    membership: "member",
    caHash: "ca",
    prepared: true,
    stopped: false,
    virtualIps: [],
    ...changes,
  };
}
const byHand = (n: number, changes: Partial<ReachableMachine> = {}): ReachableMachine =>
  ours(n, { marker: undefined, membership: "half-joined", prepared: false, ...changes });
const blank = (n: number): ReachableMachine => byHand(n, { membership: "outside", caHash: undefined });
const master = (port = 6443) => ({ pool: "masters", role: "master" as const, api: { address: at(1), port } });

function node(
  n: number,
  { ready = "True", address = at(n), label = "kubewright.io/pool", runtime = "containerd://2" } = {},
): KubeNode {
  return {
    metadata: { name: `n${n}`, resourceVersion: "1", labels: { [label]: "" } },
    spec: {},
    status: {
      addresses: [{ type: "InternalIP", address }],
      conditions: [{ type: "Ready", status: ready }],
      nodeInfo: { kubeletVersion: "v1.34.3", containerRuntimeVersion: runtime },
    },
  };
}

const find = (entries: ListedMachine[], nodes?: KubeNode[], more: Partial<ClusterFacts> = {}): MemberList =>
  findMembers(entries, { clusterId: "c1", caHashes: ["ca"], nodes, replaced: [], previous: [], ...more });

describe("the members of an adopted cluster", () => {
  it("have the second address that their Node has, on a dual-stack cluster alone", () => {
    const dual = node(1);
    dual.status.addresses!.push({ type: "InternalIP", address: "fd77::1" });
    const found = ours(2, { identity: { ...ours(2).identity, secondAddress: "fd77::2" } });
    const seconds = (dualStack: boolean) =>
      find([ours(1), found], [dual, node(2)], { dualStack }).members.map(({ secondAddress }) => secondAddress);
    assert.deepEqual(seconds(true), ["fd77::1", undefined]);
    assert.deepEqual(seconds(false), [undefined, undefined]);
  });

  it("has the machines that have joined, wherever they are in the list, and leaves the rest as spares", () => {
    const { members, problems } = find([blank(1), ours(2), byHand(3), silent(4)], [node(2), node(3)]);
    assert.deepEqual(problems, []);
    assert.deepEqual(
      members.map(({ name, joined, adopted }) => [name, joined, adopted]),
      [
        ["n2", true, undefined],
        ["n3", true, true],
      ],
    );
  });

  it("takes the address that the Node has, not the one that SSH uses", () => {
    const [member] = find([byHand(1)], [node(1, { address: "192.168.0.9" })]).members;
    assert.deepEqual([member?.address, member?.nodeAddress, member?.interface], [at(1), "192.168.0.9", "eth1"]);
  });

  it("keeps dead, rebuilt and stopped members, and one whose Node was deleted", () => {
    const down = [1, 2, 3].map((n) => node(n, { ready: "Unknown" }));
    const { members, problems } = find([silent(1), blank(2), ours(3, { stopped: true }), ours(4)], down);
    assert.deepEqual(problems, []);
    assert.deepEqual(
      members.map(({ maintenance }) => maintenance),
      [undefined, undefined, "stopped", undefined],
    );
  });

  it("has an interrupted join done again if it got as far as a Node, and otherwise sees a spare", () => {
    const halves = [1, 2].map((n) => ours(n, { membership: "half-joined" }));
    assert.deepEqual(
      find(halves, [node(1)]).members.map(({ name, joined }) => [name, joined]),
      [["n1", false]],
    );
  });

  it("does not take back a machine that was replaced", () => {
    const replaced = find([ours(1)], [node(1)]).members;
    assert.deepEqual(find([ours(1)], [], { replaced }), { members: [], problems: [], warnings: [] });
  });

  it("refuses a replaced machine under another address, unless its Node shows it to be a successor", () => {
    const replaced = find([ours(1)], [node(1)]).members;
    const renamed = ours(1, { machine: { address: "n1.example.org" } });
    const { members, problems } = find([renamed], [], { replaced });
    assert.deepEqual(members, []);
    assert.match(problems.join(), /n1\.example\.org: It was set aside as 10\.0\.0\.1/);
    assert.equal(find([renamed], [node(1)], { replaced }).members.length, 1);
  });

  it("leaves an unlisted worker alone, and refuses an unlisted master", () => {
    const { problems, warnings } = find([], [node(1, { label: "node-role.kubernetes.io/control-plane" }), node(2)]);
    assert.deepEqual(problems, ["The Node n1 (10.0.0.1) is a master: add it to master_hosts."]);
    assert.match(warnings.join(), /n2 .* leaves it alone/);
  });

  const refusals: [string, ListedMachine, KubeNode, RegExp][] = [
    ["another cluster's marker", ours(1, { marker: { ...marker, cluster: "c2" } }), node(1), /another cluster \(c2/],
    ["another cluster's CA", byHand(1, { caHash: "other" }), node(1), /CA of another cluster/],
    ["another pool's marker", ours(1, { marker: { ...marker, pool: "gpus" } }), node(1), /list it in gpu_hosts/],
    ["a control plane among the workers", byHand(1, { api: master().api }), node(1), /list it in master_hosts/],
    ["another runtime", byHand(1), node(1, { runtime: "cri-o://1.34" }), /cri-o/],
    ["another API port", byHand(1, master(8443)), node(1), /port 8443/],
    ["two addresses", byHand(1, master()), node(1, { address: "10.0.2.15" }), /--node-ip=10\.0\.0\.1/],
    ["a Ready Node that SSH does not reach", silent(1), node(1), /No route to host.* is Ready/],
    ["a dead Node that was never ours", silent(1), node(1, { ready: "Unknown", label: "x" }), /Bring it back/],
  ];
  for (const [what, entry, itsNode, pattern] of refusals) {
    it(`refuses, by its address, a machine with ${what}`, () => {
      const { members, problems } = find([entry], [itsNode]);
      assert.deepEqual([members, problems.length, problems[0]?.split(":")[0]], [[], 1, at(1)]);
      assert.match(problems[0] ?? "", pattern);
    });
  }

  it("refuses one machine under two addresses", () => {
    assert.match(find([ours(1), ours(1, listed(2))], [node(1)]).problems.join(), /10\.0\.0\.2: .*List it once/);
  });

  it("goes by the machines alone where it cannot list the Nodes, and then needs every answer", () => {
    const { members, problems } = find([ours(1), blank(2), silent(3)]);
    assert.deepEqual([members.map(({ name }) => name), problems], [["n1"], ["10.0.0.3: No route to host."]]);
  });
});
