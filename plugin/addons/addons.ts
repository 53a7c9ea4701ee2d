import type { Cluster } from "../cluster/cluster.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import type { Addon } from "./addon.js";
import { gpu } from "./gpu.js";
import { headlamp } from "./headlamp.js";
import { applySet } from "../kubernetes/applied/apply.js";
import { KubewrightError } from "../errors.js";
import { localPath } from "./local-path.js";
import { metalLb } from "./metallb.js";
import { metricsServer } from "./metrics-server.js";

/** Cluster services are applied in this order, and removed in the reverse. */
export const ADDONS: Addon[] = [gpu, headlamp, localPath, metalLb, metricsServer];

export const NODE_ADDONS = ADDONS.filter((addon) => "switch" in addon);
export const SERVICES = ADDONS.filter((addon) => "isOn" in addon);

/** The sets of the add-ons that follow the machines. One that the cluster does not need has no objects. */
export function automaticSets(cluster: Cluster): AppliedSet[] {
  return ADDONS.filter((addon) => "isNeeded" in addon).map((addon) => ({
    id: addon.name,
    objects: addon.isNeeded(cluster) ? addon.objects(cluster) : [],
    ours: true,
  }));
}

export async function applyAutomaticAddons(cluster: Cluster): Promise<void> {
  for (const set of automaticSets(cluster)) await applySet(cluster, set);
}

export function addonNamed(name: string): Addon {
  const addon = ADDONS.find((each) => each.name === name);
  if (addon) return addon;
  const advice = `Choose one of ${ADDONS.map((each) => each.name).join(", ")}.`;
  throw new KubewrightError({ code: "bundle-option-invalid", message: `There is no add-on "${name}".`, advice });
}
