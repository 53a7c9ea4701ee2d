import assert from "node:assert/strict";
import type { Context } from "../../plugin/context.js";
import { applySet } from "../../plugin/kubernetes/applied/apply.js";
import { applySteps } from "../../plugin/update/drift.js";
import { orphanSteps } from "../../plugin/update/orphans.js";
import { Api, object } from "../addons/api.js";

describe("an add-on that the cluster has and no node of the blueprint owns", () => {
  let api: Api;
  const nodes = [{ id: "Kept", typeHierarchy: ["cloudify.nodes.kubeadm.Addon"], properties: {} }];
  const steps = (context: Partial<Context> = {}) =>
    orphanSteps(
      api.cluster({ parameters: {}, deployment: () => Promise.resolve({ nodes, instances: [] }), ...context }),
    );

  beforeEach(async () => {
    api = new Api();
    await api.cluster().change((record) => void (record.initialised = true));
    for (const id of ["addon-kept", "addon-gone", "network"]) {
      await applySet(api.cluster(), { id, objects: [object("Secret", id, "shop")] });
    }
  });

  it("is named as a loss, and then deleted alone", async () => {
    const found = await steps();
    assert.deepEqual(
      found.flatMap(({ losses }) => losses),
      ["Secret shop/addon-gone of addon-gone is deleted."],
    );
    await applySteps(found);
    assert.deepEqual([api.names, await steps()], [["Secret shop/addon-kept", "Secret shop/network"], []]);
  });

  it("stays if nobody can be asked, or if the update skips uninstalls", async () => {
    assert.deepEqual(
      [await steps({ asksFirst: undefined }), await steps({ parameters: { skip_uninstall: true } })],
      [[], []],
    );
  });
});
