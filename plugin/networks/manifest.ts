/** Any other network, from the manifest that `network_manifest` names. */
import { checkObjects } from "../kubernetes/applied/inventory.js";
import { readManifest } from "../kubernetes/applied/source.js";
import type { Network } from "./network.js";
import { checkPodRange } from "./pod-range.js";

export const manifest: Network = {
  name: "manifest",
  summary: "the network in network_manifest",
  suppliedByUser: true,
  async objects({ ctx, settings, record }) {
    const objects = await readManifest(ctx, "network_manifest", settings.network_manifest);
    checkObjects(objects, "network_manifest");
    checkPodRange(objects, settings.pod_cidr, { running: Boolean(record.networkApplied) });
    return objects;
  },
  cleanUp: { links: ["flannel.1"] },
};
