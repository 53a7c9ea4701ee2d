import type { Cluster } from "../cluster/cluster.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import type { Addon } from "./addon.js";
import { gpu } from "./gpu.js";
import { headlamp } from "./headlamp.js";
import { applySet } from "../kubernetes/applied/apply.js";
import { KubewrightError } from "../errors.js";

export const ADDONS: Addon[] = [gpu, headlamp];

/** The sets of the add-ons that need no Addon node. One that the cluster does not need has no objects. */
export function automaticSets(cluster: Cluster): AppliedSet[] {
  return ADDONS.filter((addon) => addon.isNeeded !== undefined).map((addon) => ({
    id: addon.name,
    objects: addon.isNeeded?.(cluster) ? addon.objects(cluster) : [],
    ours: true,
  }));
}

export async function applyAutomaticAddons(cluster: Cluster): Promise<void> {
  for (const set of automaticSets(cluster)) await applySet(cluster, set);
}

export function addonImages(name: string): string[] {
  const addon = ADDONS.find((each) => each.name === name);
  if (addon) return addon.images;
  const advice = `Choose one of ${ADDONS.map((each) => each.name).join(", ")}.`;
  throw new KubewrightError({ code: "bundle-option-invalid", message: `There is no add-on "${name}".`, advice });
}
