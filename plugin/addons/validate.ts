import type { Cluster } from "../cluster/cluster.js";
import type { NodeInfo } from "../context.js";
import { KubewrightError } from "../errors.js";
import { addonOf } from "./addon-node.js";
import { ingressOf } from "./ingress.js";
import { readInputs } from "../kinds/inputs.js";
import { ADDONS } from "./addons.js";
import { downloadInputs } from "../settings/downloads.js";
import { describeRelease, isSameRelease } from "../helm/release.js";
import { checkReleases } from "../helm/render.js";
import { networkOf } from "../networks/networks.js";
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
  const sets = await Promise.all([validateServices(cluster), ...ofType("Addon").map((node) => addonOf(cluster, node))]);
  const { settings } = cluster;
  const ofNetwork = settings.existing ? undefined : await networkOf(settings).chart?.(cluster);
  const releases = [ofNetwork, ...sets.flat().map(({ release }) => release)].filter((each) => each !== undefined);
  const twice = releases.find((one, index) => releases.slice(0, index).some((other) => isSameRelease(one, other)));
  if (twice) {
    const message = `Two add-ons want the ${describeRelease(twice)}.`;
    throw new KubewrightError({ code: "bad-setting", message, advice: "Give one of them another name." });
  }
  await checkReleases(cluster, releases, ofNetwork);
}
