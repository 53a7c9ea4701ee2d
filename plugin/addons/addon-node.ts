/** What an Addon node asks for. */
import * as z from "zod";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Cluster } from "../cluster/cluster.js";
import type { NodeInfo } from "../context.js";
import { type ManifestReader, readManifest, requireObjects } from "../kubernetes/applied/source.js";
import { parseSettings } from "../settings/parse.js";
import { flag } from "../settings/values.js";
import { NODE_ADDONS } from "./addons.js";
import { type AppliedSet, asName, checkObjects } from "../kubernetes/applied/inventory.js";
import { addonProperties } from "../settings/addon.js";
import type { Release, ReleaseName } from "../helm/release.js";
import { chartFaults } from "../settings/chart.js";
import { releaseOf } from "./chart.js";

const builtins = NODE_ADDONS.map(({ name }) => name);

const schema = z
  .object({
    ...addonProperties,
    builtin: z.enum(["", ...builtins], { error: `must be ${builtins.join(", ")}, or empty` }),
  })
  .check(({ value, issues }) => {
    for (const [key, message] of Object.entries(issues.length === 0 && value.enabled ? chartFaults(value) : {}))
      if (message) issues.push({ code: "custom", path: [key], message, input: value });
  });

/** The set without objects, which removes the add-on. It reads no manifest, as those may be gone by then. */
export function withoutAddon(node: NodeInfo): AppliedSet {
  const { name, builtin, manifests, chart, prune_unasked } = node.properties;
  const unasked = flag.safeParse(prune_unasked).data;
  // A built-in add-on can be made again, so it goes under Cloudify too.
  const builtinOnly = Boolean(builtin) && !chart && Array.isArray(manifests) && manifests.length === 0;
  const id = name && typeof name === "string" ? `addons-${asName(name)}` : `addon-${asName(node.id)}`;
  return { id, objects: [], pruneUnasked: Boolean(unasked) || builtinOnly };
}

/** The API server drops the namespace of any other object that is cluster-wide. */
function inNamespace(object: KubeObject, namespace: string): KubeObject {
  const isExempt = object.metadata.namespace || ["Namespace", "CustomResourceDefinition"].includes(object.kind);
  return !namespace || isExempt ? object : { ...object, metadata: { ...object.metadata, namespace } };
}

const inputsOf =
  ({ id, properties: { name } }: NodeInfo) =>
  (key: string): string =>
    `${name && typeof name === "string" ? `addons.${name}` : id}.${key}`;

/** The release is named after the add-on. Helm takes 53 characters. */
export function releaseNameOf(node: NodeInfo): ReleaseName | undefined {
  if (!node.properties.chart) return undefined;
  const { enabled, chart, name, namespace } = parseSettings(schema, node.properties, inputsOf(node));
  if (!enabled || !chart) return undefined;
  return { name: asName(asName(name || node.id).slice(0, 53)), namespace: namespace || "default" };
}

/** What the user has given an add-on that is on: objects, a chart, or the name of a built-in one. */
export async function readAddon(
  ctx: ManifestReader,
  node: NodeInfo,
): Promise<{ objects: KubeObject[]; release?: Release; builtin?: string; namespace?: string }> {
  const inputOf = inputsOf(node);
  const settings = parseSettings(schema, node.properties, inputOf);
  const { enabled, builtin, manifests, namespace } = settings;
  if (!enabled) return { objects: [] };
  const input = inputOf("manifests");
  const read = async ({ object, ...source }: (typeof manifests)[number]): Promise<KubeObject[]> =>
    object ? requireObjects(JSON.stringify(object), input) : readManifest(ctx, input, source);
  const objects = (await Promise.all(manifests.map(read))).flat().map((object) => inNamespace(object, namespace));
  const name = releaseNameOf(node);
  return { objects, builtin, namespace, release: name && (await releaseOf(ctx, name, settings, inputOf)) };
}

export async function addonOf(cluster: Cluster, node: NodeInfo = cluster.ctx.node): Promise<AppliedSet> {
  const { objects: given, release, builtin, namespace } = await readAddon(cluster.ctx, node);
  const own = (await NODE_ADDONS.find(({ name }) => name === builtin)?.objects(cluster)) ?? [];
  const objects = [...own, ...given];
  checkObjects(objects, inputsOf(node)("manifests"));
  const ours = Boolean(builtin) && given.length === 0 && !release;
  return { ...withoutAddon(node), objects, namespace, ours, ...(release && { release }) };
}
