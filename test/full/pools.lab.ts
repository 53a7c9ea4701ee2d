/** One inputs file with a pool and add-ons gives the same cluster on both engines. */
import assert from "node:assert/strict";
import { after, describe, it } from "mocha";
import { fails, Workplace } from "../cfy/cloudify.js";
import { addressOf, eventually, kubectl, nameOf, on, Site, useHosts } from "../lab/harness/index.js";

const [MASTER, DB] = [98, 99];

const object = (kind: string, name: string, apiVersion = "v1") => ({
  object: { apiVersion, kind, metadata: { name } },
});
const role = object("ClusterRole", "shop-reader", "rbac.authorization.k8s.io/v1");
const prices = { name: "prices", namespace: "shop", manifests: [object("ConfigMap", "prices"), role] };
const stock = { name: "stock", namespace: "shop", manifests: [object("ConfigMap", "stock")] };
const db = {
  hosts: [{ address: addressOf(DB), labels: { rack: "r2" }, taints: ["own=yes:NoSchedule"] }],
  labels: { disk: "ssd", rack: "r1" },
  taints: ["db=only:NoSchedule"],
  kubelet_args: { "max-pods": 50 },
  ingress: true,
};
const INPUTS = { master_count: undefined, worker_count: undefined, worker_pools: { db }, addons: [prices, stock] };

const node = (path: string) => kubectl(MASTER, "get", "node", nameOf(DB), `-o=jsonpath=${path}`);
const configMaps = () =>
  kubectl(
    MASTER,
    "get",
    "configmaps",
    "-n",
    "shop",
    "--field-selector=metadata.name!=kube-root-ca.crt",
    "-o=jsonpath={.items[*].metadata.name}",
  );
const taints = async () => (await node("{.spec.taints[*].key}")).split(" ").sort();

async function checkCluster(): Promise<void> {
  assert.equal(await node("{.metadata.labels.disk} {.metadata.labels.rack} {.status.capacity.pods}"), "ssd r2 50");
  assert.deepEqual(await taints(), ["db", "own"]);
  assert.equal(await configMaps(), "prices stock");
  await kubectl(MASTER, "get", "clusterrole", "shop-reader");
  await kubectl(MASTER, "get", "ingressclass", "traefik-db");
  await eventually(async () =>
    assert.match(await on(MASTER, `curl -s http://${addressOf(DB)}/`), /404 page not found/),
  );
}

describe("pools and add-ons in the inputs", () => {
  useHosts([MASTER, DB]);

  describe("under real Cloudify", () => {
    const site = new Site({ masters: [MASTER], workers: [] }, INPUTS);
    const place = new Workplace();
    after(() => Promise.all([place.close(), site.dispose()]));

    it("are refused with a blueprint that was not rendered for them", async () => {
      const counts = JSON.stringify({ master_count: 1, worker_count: 0 });
      const install = place.start([
        "install",
        "blueprints/cluster.yaml",
        "-b",
        "plain",
        "-i",
        site.inputsFile,
        "-i",
        counts,
      ]);
      assert.match(await fails(install), /pool db[^]*blueprints render/);
    });

    it("are installed from the rendered blueprint", async () => {
      const blueprint = site.write("lab.yaml", (await site.run("blueprints", "render", "-i", site.inputsFile)).stdout);
      await place.cfy("install", blueprint, "-b", "lab", "-i", site.inputsFile);
      await checkCluster();
      await place.cfy("uninstall", "-b", "lab");
    });
  });

  describe("on the embedded engine", () => {
    const site = new Site({ masters: [MASTER], workers: [] }, INPUTS);
    const plan = () => site.run("plan", "blueprints/cluster.yaml", "-d", "lab", "-i", site.inputsFile);
    after(() => site.dispose());

    it("are installed from the shipped blueprint, and leave nothing to do", async () => {
      await site.install();
      await checkCluster();
      await plan();
    });

    it("follow an update that drops an add-on, and a host's own labels and taints", async () => {
      site.setInputs({ worker_pools: { db: { ...db, hosts: [addressOf(DB)] } }, addons: [stock] });
      await site.run("deployments", "update", "-i", site.inputsFile, "--yes");
      assert.deepEqual(
        [await node("{.metadata.labels.rack}"), await taints(), await configMaps()],
        ["r1", ["db"], "stock"],
      );
      assert.equal(await kubectl(MASTER, "get", "clusterrole", "shop-reader", "--ignore-not-found"), "");
      await plan();
    });
  });
});
