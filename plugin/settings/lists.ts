/** The inputs that add nodes to a blueprint, which therefore has to be rendered for them. */
import * as z from "zod";
import type { Properties } from "../context.js";
import { KubewrightError } from "../errors.js";
import { addonProperties } from "./addon.js";
import { setting, variantOf } from "./define.js";
import { isMapping } from "./kubeadm-documents.js";
import { countOf, hostProperties, poolName, workerProperties } from "./node.js";
import { flag } from "./values.js";

export const poolKeys = {
  hosts: hostProperties.machines,
  count: countOf(0).optional().describe("How many of the pool's machines to use. The default is all."),
  ...workerProperties,
  ingress: setting(flag, {
    default: false,
    description: "Whether the pool runs a Traefik of its own, with the class traefik-NAME.",
  }),
};

const { builtin: _, name, ...ownProperties } = addonProperties;
export const addonKeys = {
  name: poolName.describe(name.definition.description),
  ...ownProperties,
  manifests: variantOf(ownProperties.manifests, { type: undefined }),
};

export const worker_pools = setting(z.record(poolName, z.strictObject(poolKeys)), {
  default: {},
  description: "More pools of workers, by name, beside the pool workers that worker_hosts gives.",
});

export const addons = setting(z.array(z.strictObject(addonKeys)), {
  default: [],
  description: "Add-ons of your own. They are applied in this order, once the nodes of all pools are Ready.",
});

export const rendered_for = setting(z.string(), {
  default: "",
  blueprints: "none",
  description: "The pools and add-ons, with their keys, that `kubewright blueprints render` made this blueprint for.",
});

/** The keys of a pool or an add-on that have a value. */
export const givenKeys = (entry: unknown): string[] =>
  Object.entries(isMapping(entry) ? entry : {}).flatMap(([key, value]) =>
    value === null || value === undefined ? [] : key,
  );

/** All that a blueprint's nodes and wiring depend on. Other changes to the two inputs need no new blueprint. */
export function outlineOf({ worker_pools, addons }: Properties): string {
  const keys = (entry: unknown): string => givenKeys(entry).sort().join(" ");
  const pools = Object.entries(isMapping(worker_pools) ? worker_pools : {}).map(
    ([pool, entry]) => `pool ${pool} (${keys(entry)})`,
  );
  const listed = (Array.isArray(addons) ? (addons as Properties[]) : []).map(
    (entry) => `add-on ${String(entry?.name)} (${keys(entry)})`,
  );
  return [...pools.sort(), ...listed].join(", ");
}

/** Real Cloudify does not render. With an outdated blueprint it would ignore a pool, or mix up two add-ons. */
export function checkRendered(properties: Properties): void {
  const [wanted, rendered] = [outlineOf(properties), rendered_for.parse(properties.rendered_for)];
  if (wanted === rendered) return;
  throw new KubewrightError({
    code: "bad-blueprint",
    message: `The inputs have ${wanted || "no worker_pools or addons"}, but the blueprint was rendered for ${rendered || "none"}.`,
    advice: "Use the blueprint that `kubewright blueprints render -i INPUTS` prints. No machine was changed.",
  });
}
