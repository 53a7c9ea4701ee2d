import type { Cluster } from "../cluster/cluster.js";
import type { NodeInfo } from "../context.js";
import { KubewrightError } from "../errors.js";
import { addonOf } from "./addon-node.js";
import { ingressOf } from "./ingress.js";
import { readInputs } from "../kinds/inputs.js";
import { ADDONS } from "./addons.js";
import { downloadInputs } from "../settings/downloads.js";
import { validateServices } from "./services.js";

/** Ingress and add-ons come last in an install, so the Cluster checks their settings before anything changes. */
export async function validateAddons(cluster: Cluster): Promise<void> {
  readInputs(downloadInputs, cluster.settings);
  for (const { inputs = {} } of ADDONS) readInputs(inputs, cluster.settings);
  const { nodes } = await cluster.ctx.deployment();
  const ofType = (type: string): NodeInfo[] =>
    nodes.filter((node) => node.typeHierarchy.includes(`cloudify.nodes.kubeadm.${type}`));
  const ingresses = ofType("Ingress").map((node) => ingressOf(cluster, node));
  const pools = ingresses.filter(({ objects }) => objects.length > 0).map(({ pool }) => pool);
  const shared = pools.find((pool, index) => pools.indexOf(pool) < index);
  if (shared) {
    throw new KubewrightError({
      code: "bad-setting",
      message: `Two Ingress nodes want ports 80 and 443 of the pool ${shared}.`,
      advice: "Enable one for each pool.",
    });
  }
  await Promise.all([validateServices(cluster), ...ofType("Addon").map((node) => addonOf(cluster, node))]);
}
