/** Any other network, from the manifest that `network_manifest` names. */
import { checkObjects } from "../kubernetes/applied/inventory.js";
import { readManifest } from "../kubernetes/applied/source.js";
import type { Network } from "./network.js";
import { checkPodRange } from "./pod-range.js";
import { readInputs } from "../kinds/inputs.js";
import { setting } from "../settings/define.js";
import { manifestSource } from "../settings/addon.js";

const inputs = {
  network_manifest: setting(manifestSource, {
    default: {},
    description: "What the manifest network applies. Give one of file, url, url_secret and secret.",
  }),
};

export const manifest: Network = {
  name: "manifest",
  suppliedByUser: true,
  inputs,
  faults(settings) {
    const { file, url, url_secret, secret } = readInputs(inputs, settings).network_manifest;
    const sources = [file, url, url_secret, secret].filter(Boolean);
    return { network_manifest: sources.length !== 1 && "needs exactly one of file, url, url_secret and secret" };
  },
  async objects({ ctx, settings, record }) {
    const objects = await readManifest(ctx, "network_manifest", readInputs(inputs, settings).network_manifest);
    checkObjects(objects, "network_manifest");
    checkPodRange(objects, settings.pod_cidr, { running: Boolean(record.networkApplied) });
    return objects;
  },
  cleanUp: { links: ["flannel.1"] },
};
