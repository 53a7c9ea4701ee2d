import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { describe, it } from "mocha";
import type { Cluster } from "../../plugin/cluster/cluster.js";
import { historyIn, LABELS } from "../../plugin/helm/history.js";
import { isSatisfied, objectsOfRelease } from "../../plugin/helm/manifest.js";
import type { Release } from "../../plugin/helm/release.js";
import { applySet } from "../../plugin/kubernetes/applied/apply.js";
import { withControlledFields } from "../../plugin/kubernetes/applied/controlled-fields.js";
import { inventoryObject } from "../../plugin/kubernetes/applied/inventory.js";
import {
  differences,
  lostInRollback,
  planRemoval,
  readOwnHistory,
} from "../../plugin/kubernetes/applied/release-plan.js";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import type { Host } from "../../plugin/ssh/host.js";
import { Api, inState } from "../addons/api.js";

const ID = "addons-shop";
const release: Release = { name: "shop", namespace: "shop", chart: { path: "./shop" }, values: { db: { user: "a" } } };
const chart = { title: "shop 1.0.0", digest: "abc", asksCluster: false };
const MANIFEST = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
---
# Source: an empty template
---
{apiVersion: v1, kind: Secret, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: twice, name: reader}}`;

/** A Secret as Helm stores it. `madeAt` is the last revision that kubewright made. */
function revision(
  version: number,
  status: string,
  { madeAt = version, owner = ID, manifest = MANIFEST, ...info }: Record<string, unknown> = {},
) {
  const stored = {
    version,
    info: { status, last_deployed: new Date().toISOString(), ...info },
    chart: { metadata: { name: "shop", version: "1.0.0" } },
    config: release.values,
    manifest,
  };
  const labels = owner ? { [LABELS.set]: owner, [LABELS.chart]: "abc", [LABELS.revision]: String(madeAt) } : {};
  const data = { release: btoa(gzipSync(JSON.stringify(stored)).toString("base64")) };
  return { apiVersion: "v1", kind: "Secret", metadata: { name: `shop.v${version}`, labels }, data } as KubeObject;
}

function clusterWith(...items: KubeObject[]): Cluster {
  const cluster = new Api().cluster();
  const attempt = () => Promise.resolve({ code: 0, stdout: JSON.stringify({ items }), stderr: "" });
  cluster.host = (address) => ({ address, attempt }) as unknown as Host;
  return cluster;
}

describe("a release", () => {
  const check = (...secrets: KubeObject[]) => readOwnHistory(clusterWith(...secrets), ID, release);
  const deployed = (secret: KubeObject) => historyIn([secret], release).deployed!;

  it("differs by its chart and the paths of its values, and no value is named", () => {
    const ours = deployed(revision(1, "deployed"));
    assert.deepEqual(differences(ours, release, chart), []);
    assert.deepEqual(differences(ours, release, { ...chart, digest: "new" }), ["the chart's files have changed"]);
    assert.deepEqual(differences(ours, { ...release, values: { db: { user: "b" } } }, { ...chart, title: "shop 2" }), [
      "from shop 1.0.0 to shop 2",
      "new values at db.user",
    ]);
  });

  it("differs after an upgrade by hand, and not after a rollback to what is asked for", () => {
    const byHand = deployed(revision(2, "deployed", { madeAt: 1 }));
    const rolledBack = deployed(revision(3, "deployed", { madeAt: 1, description: "Rollback to 1" }));
    assert.deepEqual(differences(byHand, release, chart), ["someone else has made its revision 2"]);
    assert.deepEqual(differences(rolledBack, release, chart), []);
  });

  it("is refused if someone else or another add-on has made it, unless it was uninstalled", async () => {
    await assert.rejects(check(revision(1, "deployed", { owner: "" })), { code: "object-not-ours" });
    await assert.rejects(check(revision(1, "failed", { owner: "network" })), /which network has installed/);
    assert.deepEqual(await check(revision(4, "uninstalled", { owner: "" })), { next: 5 });
  });

  it("is left to someone else's Helm while that may still run, and not to an earlier run of ours", async () => {
    const first = revision(1, "deployed");
    await assert.rejects(check(first, revision(2, "pending-upgrade", { madeAt: 1 })), /Someone else has begun/);
    const interrupted = [
      [revision(2, "pending-upgrade")],
      [revision(2, "pending-upgrade", { madeAt: 1, last_deployed: "2020-01-01T00:00:00Z" })],
      [revision(2, "failed"), revision(3, "pending-rollback", { madeAt: 1, description: "Rollback to 1" })],
    ];
    for (const later of interrupted) assert.equal((await check(first, ...later)).deployed?.number, 1);
  });

  it("names what its removal deletes, and stays if it is someone else's", async () => {
    assert.deepEqual((await planRemoval(clusterWith(revision(1, "deployed")), ID, release)).losses, [
      "The Helm release shop/shop is uninstalled.",
      "PersistentVolumeClaim shop/data of the Helm release shop/shop is deleted, with its data.",
      "ClusterRole reader of the Helm release shop/shop is deleted.",
    ]);
    const foreign = await planRemoval(clusterWith(revision(1, "deployed", { owner: "" })), ID, release);
    assert.deepEqual([foreign.losses, /stays/.test(foreign.changes[0]!)], [[], true]);
  });

  it("loses in a rollback only what an unfinished revision has added, and what may hold data", () => {
    const manifest = `${MANIFEST}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: more}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}
---
{apiVersion: shop.test/v1, kind: Offer, metadata: {name: offer}}`;
    const lost = (status: string) =>
      lostInRollback(historyIn([revision(1, "deployed"), revision(2, status, { manifest })], release));
    assert.deepEqual(
      lost("failed").map(({ metadata }) => metadata.name),
      ["more", "db", "offer"],
    );
    assert.deepEqual(lost("deployed"), []);
  });

  for (const [when, context] of Object.entries({
    "under an engine that cannot ask": { asksFirst: undefined, instance: inState("deleting") },
    "in a heal": { workflow: "heal" },
  })) {
    it(`is not removed ${when}, and stays listed for a later update`, async () => {
      const api = new Api();
      api.add(inventoryObject(ID, [], [release]));
      const cluster = api.cluster(context);
      await cluster.change((record) => void (record.appliedSets = [ID]));
      api.broken = /secrets/;
      await applySet(cluster, { id: ID, objects: [] });
      assert.match(api.warnings.join(), /helm -n shop uninstall shop/);
      assert.deepEqual([api.objects.size, cluster.record.appliedSets], [1, [ID]]);
    });
  }
});

describe("a release's objects", () => {
  it("get its namespace and Helm's marks, as Helm gives them", () => {
    assert.deepEqual(objectsOfRelease(MANIFEST, release)[0]?.metadata, {
      name: "data",
      namespace: "shop",
      labels: { "app.kubernetes.io/managed-by": "Helm" },
      annotations: { "meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "shop" },
    });
  });

  it("keep the fields that a controller has taken over, and not those that were edited by hand", () => {
    const withSpec = (spec: object, metadata = {}) => ({
      apiVersion: "v1",
      kind: "A",
      metadata: { name: "a", ...metadata },
      spec,
    });
    const ports = (name: string) => [
      { port: 80, name },
      { port: 81, name },
    ];
    const managedFields = [
      { manager: "kube-controller-manager", fieldsV1: { "f:spec": { "f:replicas": {} } } },
      {
        manager: "mesh",
        fieldsV1: { "f:spec": { "f:ports": { 'k:{"port":81,"protocol":"TCP"}': { "f:name": {} } } } },
      },
      { manager: "kubectl-edit", fieldsV1: { "f:spec": { "f:paused": {} } } },
    ];
    const live = withSpec({ replicas: 9, paused: true, ports: ports("live") }, { managedFields });
    assert.deepEqual(withControlledFields(withSpec({ replicas: 1, paused: false, ports: ports("chart") }), live).spec, {
      replicas: 9,
      paused: false,
      ports: [
        { port: 80, name: "chart" },
        { port: 81, name: "live" },
      ],
    });
  });

  it("are not taken for edited where the server or a controller has filled something in", () => {
    const wanted = { rules: [], webhooks: [{ caBundle: "Cg==", path: "/" }], args: ["a"] };
    const live = { rules: [{}], webhooks: [{ caBundle: "Q0E=", path: "/", port: 443 }], args: ["a"], more: 1 };
    assert.ok(isSatisfied(wanted, live));
    for (const args of [["b"], ["a", "b"], undefined]) assert.ok(!isSatisfied(wanted, { ...live, args }));
  });
});
