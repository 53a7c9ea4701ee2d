import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { CLI, ROOT, succeeds, Workplace } from "./cloudify.js";

const corpus = process.env.KUBEWRIGHT_CORPUS;
const shipped = readdirSync(join(ROOT, "blueprints"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".yaml"))
  .map((file) => join("blueprints", file))
  .filter((file) => /^node_templates:/m.test(readFileSync(join(ROOT, file), "utf8")));

describe("Cloudify's own engine", () => {
  let place: Workplace;
  before(() => void (place = new Workplace()));
  after(() => place.close());

  it("accepts every shipped blueprint", async () => {
    assert.ok(shipped.includes("blueprints/cluster.yaml"));
    for (const file of shipped) await place.cfy("blueprints", "validate", file);
  });

  it("makes the same instances of a rendered blueprint as the inputs ask for", async () => {
    const [inputs, blueprint] = [join(place.folder, "pools.yaml"), join(place.folder, "rendered.yaml")];
    const worker_pools = {
      db: { hosts: ["c", "d", "e"], count: 2, labels: { disk: "ssd" } },
      edge: { hosts: "f", ingress: true },
    };
    const addons = [{ name: "shop", namespace: "shop", manifests: [{ file: "shop.yaml" }] }];
    writeFileSync(inputs, JSON.stringify({ master_hosts: ["a"], worker_hosts: ["b"], worker_pools, addons }));
    writeFileSync(blueprint, await succeeds(place.run(process.execPath, [CLI, "blueprints", "render", "-i", inputs])));
    await place.cfy("init", blueprint, "-b", "pools", "-i", inputs);
    const listed = await place.cfy("node-instances", "-b", "pools");
    const count = (id: string) => listed.split(`"node_id": "${id}"`).length - 1;
    assert.deepEqual(["master", "worker", "db_worker", "edge_worker", "addon_shop"].map(count), [1, 1, 2, 1, 1]);
  });

  it("accepts them with its stock types too", async function () {
    if (!corpus) this.skip();
    const copy = join(place.folder, "stock");
    cpSync(join(corpus, "types.yaml"), join(copy, "cloudify/types/types.yaml"));
    for (const path of ["blueprints", "plugin.yaml"]) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    for (const file of shipped) {
      await succeeds(place.run("sh", ["-c", 'cd "$1" && exec cfy blueprints validate "$2"', "sh", copy, file]));
    }
  });

  it("runs a blueprint's operations in the same order as the embedded engine", async () => {
    const blueprint = place.fixture("order");
    const [theirs, ours] = [join(place.folder, "theirs"), join(place.folder, "ours")];
    const cfy = (...args: string[]) => succeeds(place.start([...args, "-b", "order"], { TRACE_FILE: theirs }));
    const kubewright = (...args: string[]) =>
      succeeds(place.run(process.execPath, [CLI, ...args], { TRACE_FILE: ours }));

    await cfy("install", blueprint);
    await kubewright("install", blueprint, "-d", "order");
    await cfy("executions", "start", "restart");
    await kubewright("executions", "start", "restart", "-d", "order", "--yes");
    await cfy("uninstall");
    await kubewright("uninstall", "order", "--yes");

    // The three nodes form a chain, so nothing runs in parallel and the order is total.
    const trace = readFileSync(theirs, "utf8");
    assert.match(trace, /^install host validation_create\n[^]*restart[^]*uninstall host postdelete\n$/);
    assert.equal(readFileSync(ours, "utf8"), trace);
  });
});
