import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { setDrift } from "../../plugin/kubernetes/applied/drift.js";
import type { Host } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { Deployment } from "../plugin/deployment.js";

const definition = (fields: string[]) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "offers.shop.test" },
  spec: { group: "shop.test", names: { kind: "Offer" }, fields },
});
const offer = (spec: object) => ({ apiVersion: "shop.test/v1", kind: "Offer", metadata: { name: "sale" }, spec });

describe("an add-on's drift", () => {
  it("does not hold a resource against the definition that is being replaced", async () => {
    const { cluster } = new Deployment({ master: 1, worker: 0 }).node("m1");
    Object.assign(cluster.ctx, { signal: new AbortController().signal });
    const list = (...items: object[]) => ({ code: 0, stdout: JSON.stringify({ kind: "List", items }), stderr: "" });
    const attempt = async (_step: string, { text }: Script) => {
      if (!text.includes("--dry-run")) return list(definition([]), offer({}));
      return text.includes("sale") ? { code: 1, stdout: "", stderr: "not in schema" } : list(definition(["price"]));
    };
    cluster.host = (address) => ({ address, attempt }) as Host;
    assert.deepEqual(await setDrift(cluster, { id: "a", objects: [definition(["price"]), offer({ price: 1 })] }), [
      "change CustomResourceDefinition offers.shop.test",
      "apply Offer sale under its new definition",
    ]);
  });
});
