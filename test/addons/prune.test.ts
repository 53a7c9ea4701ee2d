import assert from "node:assert/strict";
import { beforeEach, describe, it } from "mocha";
import { applySet } from "../../plugin/kubernetes/applied/apply.js";
import { planSet } from "../../plugin/kubernetes/applied/drift.js";
import type { AppliedSet } from "../../plugin/kubernetes/applied/inventory.js";
import { addonLosses } from "../../plugin/addons/losses.js";
import { traefikObjects } from "../../plugin/addons/traefik.js";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import type { Context } from "../../plugin/context.js";
import { Api, inState, object } from "./api.js";

const [web, login] = [object("Service", "web", "shop"), object("Secret", "login", "shop")];
const shop = (...objects: KubeObject[]): AppliedSet => ({ id: "addon-shop", objects });

describe("pruning users' objects", () => {
  let api: Api;
  const apply = (set: AppliedSet, context?: Partial<Context>) => applySet(api.cluster(context), set);
  const losses = async (set: AppliedSet) => (await planSet(api.cluster(), set)).losses;
  beforeEach(async () => {
    api = new Api();
    await apply(shop(web, login));
  });

  it("names what an update deletes, and then deletes just that", async () => {
    api.add(object("Secret", "other", "shop"));
    assert.deepEqual(await losses(shop(web)), ["Secret shop/login of addon-shop is deleted."]);
    await apply(shop(web));
    assert.deepEqual(api.names, ["Secret shop/other", "Service shop/web"]);
    assert.deepEqual(await planSet(api.cluster(), shop(web)), { changes: [], losses: [] });
  });

  for (const [who, context] of Object.entries({
    install: { workflow: "install" },
    "the start of a node that an update adds": { workflow: "scale", instance: inState("starting") },
    heal: { workflow: "heal" },
    "an operation that is run by itself": { workflow: "execute_operation" },
    "an engine that cannot ask": { asksFirst: undefined },
  })) {
    it(`is left by ${who} to an update that asks`, async () => {
      await apply(shop(web), context);
      await apply(shop(), context);
      assert.equal(api.names.length, 2);
      assert.match(api.warnings.join("\n"), /kubectl delete -n shop Secret\/login/);
      await apply(shop());
      assert.equal(api.objects.size, 0);
    });
  }

  it("is done by an engine that cannot ask if the user has agreed in advance, but still not in a heal", async () => {
    await apply({ ...shop(web), pruneUnasked: true }, { asksFirst: undefined, workflow: "heal" });
    assert.equal(api.names.length, 2);
    await apply({ ...shop(web), pruneUnasked: true }, { asksFirst: undefined });
    assert.deepEqual(api.names, ["Service shop/web"]);
  });

  it("names the objects of an Addon node that goes, and then deletes them", async () => {
    const nodes = [{ id: "shop", typeHierarchy: ["cloudify.nodes.kubeadm.Addon"], properties: {} }];
    const instances = [inState("started")];
    const cluster = api.cluster({ deployment: async () => ({ nodes, instances }) });
    assert.deepEqual(await addonLosses(cluster, ["worker_1"]), []);
    assert.match(String(await addonLosses(cluster, ["shop_1"])), /Service shop\/web .*Secret shop\/login/);
    await apply(shop(), { workflow: "scale", instance: inState("deleting") });
    assert.equal(api.objects.size, 0);
  });

  it("never deletes an object that was there before, and names it before it overwrites it", async () => {
    api.add(object("ConfigMap", "coredns", "kube-system", { data: { Corefile: "theirs" } }));
    const patch = object("ConfigMap", "coredns", "kube-system", { data: { Corefile: "mine" } });
    assert.match(String(await losses(shop(web, login, patch))), /coredns, which kubewright did not create, is overw/);
    await apply(shop(web, login, patch));
    await apply(shop(web, login, patch));
    assert.deepEqual(await losses(shop(web, login)), []);
    await apply(shop());
    assert.deepEqual(api.names, ["ConfigMap kube-system/coredns"]);
  });

  it("leaves an object that another add-on has taken, or that someone has made anew", async () => {
    await apply({ id: "addon-next", objects: [web] });
    api.add(login);
    assert.deepEqual(await losses(shop()), []);
    await apply(shop());
    assert.equal(api.names.length, 2);
  });

  it("keeps namespaces, volumes and definitions", async () => {
    const kinds = ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"];
    await apply(shop(...kinds.map((kind) => object(kind, "a"))));
    await apply(shop());
    assert.deepEqual(
      api.names.map((name) => name.split(" ")[0]),
      kinds.sort(),
    );
  });

  it("keeps a cluster-wide object whose manifest loses its namespace", async () => {
    await apply(shop(object("ClusterRole", "reader", "shop")));
    await apply(shop(object("ClusterRole", "reader")));
    assert.deepEqual(api.names, ["ClusterRole reader"]);
  });

  it("is finished by the next run after a failure", async () => {
    api.broken = /kubectl delete/;
    await assert.rejects(apply(shop(web)), { code: "kubectl-failed" });
    api.broken = undefined;
    await apply(shop(web));
    assert.deepEqual(api.names, ["Service shop/web"]);
  });
});

describe("turning ingress off", () => {
  const namespace = "traefik-workers";
  const on = { id: "ingress", objects: traefikObjects("workers", "traefik", []), ours: true };
  const off = { ...on, objects: [] };
  let api: Api;
  beforeEach(() => void (api = new Api()));

  it("deletes its namespace if only Kubernetes has put something there", async () => {
    await applySet(api.cluster(), on);
    const pod = object("Pod", "traefik-x", namespace);
    Object.assign(pod.metadata, { ownerReferences: [{ kind: "DaemonSet" }] });
    api.add(pod, object("ServiceAccount", "default", namespace), object("Endpoints", namespace, namespace));
    await applySet(api.cluster(), off);
    assert.ok(!api.names.includes(`Namespace ${namespace}`));
  });

  it("keeps the namespace for a user's object, and can use it again", async () => {
    await applySet(api.cluster(), on);
    api.add(object("Secret", "tls", namespace));
    assert.doesNotMatch(String((await planSet(api.cluster(), off)).losses), /Namespace/);
    await applySet(api.cluster(), off);
    assert.deepEqual(api.names, [`Namespace ${namespace}`, `Secret ${namespace}/tls`]);
    assert.match(String(api.warnings), /it holds Secret traefik-workers\/tls/);
    await applySet(api.cluster(), on);
    assert.equal(api.names.length, on.objects.length + 1);
  });

  it("keeps the namespace if it cannot look into it", async () => {
    await applySet(api.cluster(), on);
    api.broken = /api-resources/;
    await applySet(api.cluster(), off);
    assert.deepEqual(api.names, [`Namespace ${namespace}`]);
  });

  it("never comes to that for someone else's objects, which it refuses to take", async () => {
    api.add(object("Namespace", namespace));
    await assert.rejects(applySet(api.cluster(), on), {
      code: "object-not-ours",
      message: /Namespace traefik-workers/,
    });
    assert.equal(api.objects.size, 1);
  });
});
