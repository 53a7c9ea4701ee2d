import { load } from "js-yaml";
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { describe, it } from "mocha";
import { parseBlueprint } from "../../orchestrator/dsl/parse.js";
import { preparePlan } from "../../orchestrator/dsl/prepare.js";
import { addonOf } from "../../plugin/addons/addon-node.js";
import { blueprintFor, poolsIn } from "../../plugin/blueprint/for-inputs.js";
import { readPools } from "../../plugin/cluster/pools.js";
import type { Context, Properties } from "../../plugin/context.js";
import { wantedLabelsAndTaints } from "../../plugin/kubernetes/labels.js";
import { checkRendered } from "../../plugin/settings/lists.js";
import { parseMachines } from "../../plugin/settings/machine.js";
import { Sandbox } from "../host/fixture.js";
import { Deployment } from "../plugin/deployment.js";
import { settingsWith } from "../plugin/settings.js";

const configMap = (name: string, namespace?: string) => ({
  object: { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace } },
});
const db = {
  hosts: ["d1", "d2", "d3"],
  count: 2,
  labels: { disk: "ssd" },
  taints: ["db=only:NoSchedule"],
  kubelet_args: { v: 2 },
};
const INPUTS = {
  master_hosts: ["m1"],
  worker_hosts: "w1, w2",
  worker_pools: { db, edge: { hosts: "e1 e2", ingress: true, labels: null }, empty: {} },
  addons: [
    { name: "shop", manifests: [configMap("a"), configMap("b", "other")], namespace: "shop" },
    { name: "dashboard", manifests: [configMap("hunter2")] },
  ],
};

describe("the blueprint for a set of inputs", () => {
  const box = new Sandbox();
  async function prepared(inputs: Properties, base?: string, renderedFor = inputs) {
    writeFileSync(box.path("rendered.yaml"), blueprintFor(renderedFor, base));
    const { plan } = preparePlan(await parseBlueprint(box.path("rendered.yaml")), inputs);
    const node = (id: string) => plan.nodes.find((each) => each.id === id)!;
    const after = (id: string) => node(id).relationships.map(({ target_id }) => target_id);
    const counts = Object.entries(plan.scaling_groups).map(([name, { properties }]) => [
      name,
      properties.default_instances,
    ]);
    return { node, after, counts: Object.fromEntries(counts) as Properties };
  }

  it("gives each pool its count, or else all its hosts", async () => {
    assert.deepEqual((await prepared(INPUTS)).counts, { masters: 1, workers: 2, db: 2, edge: 2, empty: 0 });
    const given = {
      master_hosts: ["a", "b", "c"],
      worker_hosts: ["d"],
      worker_count: 0,
      worker_pools: { db: { ...db, count: "1" } },
    };
    assert.deepEqual((await prepared(given)).counts, { masters: 3, workers: 0, db: 1 });
    assert.deepEqual(
      poolsIn(given).map(({ input, role, machines, count }) => [input, role, machines.length, count]),
      [
        ["master_hosts", "master", 3, 3],
        ["worker_hosts", "worker", 1, 0],
        ["worker_pools.db.hosts", "worker", 3, 1],
      ],
    );
  });

  it("gives each pool its own settings, and the defaults for the rest", async () => {
    const { node } = await prepared(INPUTS);
    const { hosts, count: _, ...own } = db;
    assert.deepEqual(
      [node("db_host").properties.machines, node("db_worker").properties],
      [hosts, { ...own, user_kubeconfig: false, use_external_resource: false }],
    );
    assert.deepEqual(node("edge_worker").properties.labels, {});
    assert.deepEqual(
      ["ingress", "db_ingress", "edge_ingress"].map((id) => node(id).properties.enabled),
      [false, false, true],
    );
  });

  it("applies add-ons in order, after all pools, also beside a GPU pool", async () => {
    const { after } = await prepared({ ...INPUTS, gpu_hosts: ["g1"] }, "gpu-pool.yaml");
    for (const id of ["worker", "gpu_worker", "db_worker", "edge_worker"]) assert.ok(after("ready").includes(id), id);
    assert.ok(after("addon_shop").includes("ready"));
    assert.deepEqual(after("addon_dashboard"), ["cluster", "addon_shop"]);
  });

  it("puts an add-on's objects into its namespace, unless they name one", async () => {
    const { node } = await prepared(INPUTS);
    const { cluster } = new Deployment({ master: 1, worker: 0 }).node("m1");
    const setOf = (id: string) => addonOf(cluster, { id, typeHierarchy: [], properties: node(id).properties });
    const { namespace, objects } = await setOf("addon_shop");
    assert.deepEqual([namespace, ...objects.map(({ metadata }) => metadata.namespace)], ["shop", "shop", "other"]);
    assert.notEqual((await setOf("addon_dashboard")).id, (await setOf("dashboard")).id);
  });

  it("holds none of the inputs' values", () => assert.doesNotMatch(blueprintFor(INPUTS), /hunter2|ssd|\bd1\b/));

  it("is refused with inputs of another outline, and taken with other values", async () => {
    const check = async (inputs: Properties, renderedFor: Properties) =>
      checkRendered((await prepared(inputs, undefined, renderedFor)).node("cluster").properties);
    await check({ ...INPUTS, worker_pools: { ...INPUTS.worker_pools, db: { ...db, labels: "a=b" } } }, INPUTS);
    const outdated = { code: "bad-blueprint", message: /blueprints render/ };
    await assert.rejects(check(INPUTS, { master_hosts: ["m1"] }), outdated);
    const [a, b] = ["a", "b"].map((name) => ({ name, manifests: [] }));
    await assert.rejects(check({ ...INPUTS, addons: [b, a] }, { ...INPUTS, addons: [a, b] }), outdated);
  });

  const REFUSED: [Properties, RegExp][] = [
    [{ master_hosts: [] }, /master_hosts: is empty/],
    [{ worker_hosts: { get_secret: "hosts" } }, /worker_count: is needed/],
    [{ worker_pools: { DB: db } }, /worker_pools\.DB: must be a short name/],
    [{ worker_pools: { db: { host: ["a"] } } }, /worker_pools\.db: host is not a setting \(did you mean hosts/],
    [{ worker_pools: { db: ["a"] } }, /worker_pools\.db: /],
    [{ worker_pools: { db: { count: -1 } } }, /worker_pools\.db\.count/],
    [{ worker_pools: { db: { count: "" } } }, /worker_pools\.db\.count/],
    [{ worker_pools: { db: { count: true } } }, /worker_pools\.db\.count/],
    [{ worker_pools: { workers: db } }, /taken[^]*worker_hosts/],
    [{ worker_pools: { master: db } }, /taken[^]*master_hosts/],
    [{ worker_pools: { ingress: db } }, /taken[^]*ingress-nodes/],
    [{ worker_pools: { a_b: db, "a-b": db } }, /worker_pools\.a_b: that name is taken/],
    [{ addons: [{ manifests: [] }] }, /addons\.0\.name/],
    [{ addons: [{ name: "a" }, { name: "a" }] }, /a is used twice/],
  ];
  for (const [given, message] of REFUSED)
    it(`refuses ${JSON.stringify(given).slice(0, 70)}`, () =>
      assert.throws(() => blueprintFor({ master_hosts: ["m1"], ...given }), { code: "bad-setting", message }));

  it("keeps a name that YAML would read as a number or a switch", () => {
    const { groups } = load(blueprintFor({ worker_pools: { no: {}, "010": {} } })) as { groups: object };
    assert.deepEqual(Object.keys(groups), ["masters", "workers", "no", "010"]);
  });
});

describe("a pool", () => {
  function poolOf(pool: string, type: string, properties = {}, inputs = {}, isEmpty = false) {
    const node = (id: string, own: object) => ({
      id,
      hostId: "Host",
      typeHierarchy: [`cloudify.nodes.kubeadm.${id}`],
      properties: own,
    });
    const nodes = [node("Host", { pool, machines: ["a"] }), node(type, properties)];
    const instances = isEmpty ? [] : nodes.map(({ id }) => ({ id, nodeId: id, hostId: "Host" }));
    const ctx = { deployment: () => Promise.resolve({ nodes, instances }) } as Context;
    return readPools(ctx, settingsWith(inputs)).then(([first]) => first!);
  }

  it("has the role of its node's type, whatever its name", async () =>
    assert.deepEqual(
      [(await poolOf("control", "Master")).role, (await poolOf("masters", "Worker")).role],
      ["master", "worker"],
    ));

  it("has that role without any instance", async () =>
    assert.equal((await poolOf("control", "Master", {}, {}, true)).role, "master"));

  it("is named in errors as the inputs have it", () =>
    assert.rejects(
      poolOf("dbs", "Worker", { labels: ["?"] }, { worker_pools: { dbs: {} } }),
      /worker_pools\.dbs\.labels: "\?"/,
    ));
});

describe("a host's own labels and taints", () => {
  it("are laid over its pool's, on that node alone", () => {
    const deployment = new Deployment(
      { master: 0, worker: 2 },
      {},
      { labels: "rack=r1 disk=ssd", taints: "a=1:NoSchedule" },
    );
    const [first, second] = [deployment.node("w1"), deployment.node("w2")];
    const own = { address: first.member.address, labels: { rack: "r2" }, taints: "a=2:NoSchedule b:NoExecute" };
    first.pool.machines = parseMachines([own, second.member.address], {}, "worker_hosts");
    const labels = { rack: "r1", disk: "ssd", "kubewright.io/pool": "workers" };
    const taint = { key: "a", value: "1", effect: "NoSchedule" };
    assert.deepEqual([first, second].map(wantedLabelsAndTaints), [
      {
        labels: { ...labels, rack: "r2" },
        taints: [
          { ...taint, value: "2" },
          { key: "b", effect: "NoExecute" },
        ],
      },
      { labels, taints: [taint] },
    ]);
  });

  it("are refused if malformed, in any form", () => {
    for (const labels of ["oops", ["oops"], { "a b": "c" }])
      assert.throws(
        () => parseMachines([{ address: "a", labels }], {}, "worker_hosts"),
        /entry 1: labels .* is not of the form/,
      );
  });
});
