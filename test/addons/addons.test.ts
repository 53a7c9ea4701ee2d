import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { addonOf } from "../../plugin/addons/addon-node.js";
import { type IngressService, publicationsDue } from "../../plugin/addons/addresses.js";
import { droppedFrom, entriesIn, entriesOf, inventoryObject } from "../../plugin/kubernetes/applied/inventory.js";
import { wouldChange } from "../../plugin/kubernetes/applied/inventory.js";
import { traefikObjects } from "../../plugin/addons/traefik.js";
import { type KubeObject, parseObjects } from "../../plugin/kubernetes/objects.js";
import type { Member } from "../../plugin/cluster/record.js";
import { nodeWith } from "../plugin/deployment.js";
import { automaticSets } from "../../plugin/addons/addons.js";
import type { Cluster } from "../../plugin/cluster/cluster.js";

const object = (kind: string, name: string, namespace?: string, apiVersion = "v1"): KubeObject => ({
  apiVersion,
  kind,
  metadata: { name, ...(namespace && { namespace }) },
});

describe("an add-on's manifests", () => {
  const read = (properties: object) =>
    addonOf({} as Cluster, {
      id: "My_Apps",
      typeHierarchy: [],
      properties: { enabled: true, builtin: "", manifests: [], ...properties },
    });
  const map = object("ConfigMap", "a");

  it("become one set, with lists taken apart", async () => {
    const list = { apiVersion: "v1", kind: "List", items: [map, object("Secret", "a")] };
    assert.deepEqual(await read({ manifests: [{ object: list }] }), {
      id: "addon-my-apps",
      namespace: "",
      objects: list.items,
      ours: false,
      pruneUnasked: false,
    });
  });

  it("are not read while it is off", async () => {
    assert.deepEqual((await read({ enabled: "no", manifests: [{ file: "gone.yaml" }] })).objects, []);
  });

  it("are refused if they are ambiguous or incomplete", async () => {
    const twice = [{ object: map }, { object: object("ConfigMap", "a", "default") }];
    await assert.rejects(read({ manifests: twice }), { code: "bad-manifest", message: /defined twice/ });
    await assert.rejects(read({ manifests: [{ object: { kind: "Pod" } }] }), { code: "bad-manifest" });
    await assert.rejects(read({ manifests: [{ object: map, file: "a" }] }), /exactly one of/);
    await assert.rejects(read({ manifests: [{ object: { kind: "List", items: [] } }] }), /holds no objects/);
    await assert.rejects(read({ builtin: "dashboard" }), /must be headlamp/);
  });
});

describe("pruning", () => {
  const set = (...objects: KubeObject[]) => ({ id: "test", objects });
  const dropped = (before: KubeObject[], now: KubeObject[]) =>
    droppedFrom(entriesIn(inventoryObject("test", entriesOf(set(...before)))), set(...now));

  it("takes a new version, or a namespace that is now spelt out, for the same object", () => {
    const before = [object("Widget", "a", "x", "shop.test/v1beta1"), object("Service", "b")];
    assert.deepEqual(
      dropped(before, [object("Widget", "a", "x", "shop.test/v1"), object("Service", "b", "default")]),
      [],
    );
  });

  it("drops an object that has moved to another namespace or group", () => {
    const before = [object("Service", "a", "x"), object("Widget", "b", "x", "old.test/v1")];
    const now = [object("Service", "a", "y"), object("Widget", "b", "x", "new.test/v1")];
    assert.deepEqual(dropped(before, now), entriesOf(set(...before)));
  });
});

describe("drift of an object", () => {
  it("leaves out what the server keeps up itself", () => {
    const live = { ...object("Service", "a"), spec: { port: 80 }, status: { ready: 1 } };
    const tried = { ...live, status: {}, metadata: { name: "a", resourceVersion: "2" } };
    assert.equal(wouldChange(live, tried), false);
    assert.equal(wouldChange(live, { ...tried, spec: { port: 81 } }), true);
  });
});

describe("built-in add-ons", () => {
  it("give two pools controllers that share no object, each on its own nodes", () => {
    const workers = { id: "a", objects: traefikObjects("workers", "traefik", []) };
    const gpu = { id: "b", objects: traefikObjects("gpu", "traefik", [{ key: "costly", effect: "NoSchedule" }]) };
    assert.equal(droppedFrom(entriesOf(workers), gpu).length, workers.objects.length);
    assert.match(JSON.stringify(gpu), /"nodeSelector":{"kubewright.io\/pool":"gpu"}.*"key":"costly"/);
    assert.match(JSON.stringify(gpu), /is-default-class":"false"/);
  });

  it("give Ingresses the addresses of the pool's nodes, the external one where there is one", () => {
    const node = (pool: string, addresses: Record<string, string>) => {
      const made = nodeWith({ metadata: { labels: { "kubewright.io/pool": pool } } });
      made.status.addresses = Object.entries(addresses).map(([type, address]) => ({ type, address }));
      return made;
    };
    const nodes = [
      node("masters", { InternalIP: "10.0.0.1" }),
      node("workers", { InternalIP: "10.0.0.2", ExternalIP: "192.0.2.2" }),
      node("workers", { InternalIP: "10.0.0.3" }),
    ];
    const service = traefikObjects("workers", "traefik", []).find(({ kind }) => kind === "Service") as IngressService;
    const due = (...ips: string[]) =>
      publicationsDue([{ ...service, status: { loadBalancer: { ingress: ips.map((ip) => ({ ip })) } } }], nodes);
    assert.deepEqual(due("10.0.0.9")[0]?.addresses, ["10.0.0.3", "192.0.2.2"]);
    assert.deepEqual(due("10.0.0.3", "192.0.2.2"), []);
  });

  it("run the device plugin only for the GPU of a machine that was not adopted", () => {
    const count = (member: Partial<Member>): number =>
      automaticSets({ record: { machines: { host: member } } } as unknown as Cluster).find(({ id }) => id === "gpu")!
        .objects.length;
    assert.deepEqual([{ gpus: 2 }, { gpus: 0 }, { gpus: 2, adopted: true }].map(count), [1, 0, 0]);
  });
});

describe("a manifest's scalars", () => {
  it("are read as kubectl reads them", () => {
    const spec = "[0400, 0o400, 0x10, -7, 0, 1.5, yes, Off, 'yes', 12:30, 2026-01-01, {<<: {a: 1}}]";
    const [read] = parseObjects(`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: ${spec}}`, "a.yaml");
    assert.deepEqual(read?.spec, [256, 256, 16, -7, 0, 1.5, true, false, "yes", "12:30", "2026-01-01", { a: 1 }]);
    const [more] = parseObjects(
      "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: [y, N, 1e3, -.5, 08, 1.2.3, 5m]}",
      "a.yaml",
    );
    assert.deepEqual(more?.spec, [true, false, 1000, -0.5, 8, "1.2.3", "5m"]);
  });
});
