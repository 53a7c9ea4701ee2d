/** What an Addon node asks for. */
import * as z from "zod";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Cluster } from "../cluster/cluster.js";
import type { NodeInfo } from "../context.js";
import { readManifest, requireObjects } from "../kubernetes/applied/source.js";
import { parseSettings } from "../settings/parse.js";
import { flag } from "../settings/values.js";
import { NODE_ADDONS } from "./addons.js";
import { type AppliedSet, asName, checkObjects } from "../kubernetes/applied/inventory.js";
import { addonProperties } from "../settings/addon.js";

const builtins = NODE_ADDONS.map(({ name }) => name);

const schema = z.object({
  ...addonProperties,
  builtin: z.enum(["", ...builtins], { error: `must be ${builtins.join(", ")}, or empty` }),
});

/** The set without objects, which removes the add-on. It reads no manifest, as those may be gone by then. */
export function withoutAddon(node: NodeInfo): AppliedSet {
  const { name, builtin, manifests, prune_unasked } = node.properties;
  const unasked = flag.safeParse(prune_unasked).data;
  // A built-in add-on can be made again, so it goes under Cloudify too.
  const builtinOnly = Boolean(builtin) && Array.isArray(manifests) && manifests.length === 0;
  const id = name && typeof name === "string" ? `addons-${asName(name)}` : `addon-${asName(node.id)}`;
  return { id, objects: [], pruneUnasked: Boolean(unasked) || builtinOnly };
}

/** The API server drops the namespace of any other object that is cluster-wide. */
function inNamespace(object: KubeObject, namespace: string): KubeObject {
  const isExempt = object.metadata.namespace || ["Namespace", "CustomResourceDefinition"].includes(object.kind);
  return !namespace || isExempt ? object : { ...object, metadata: { ...object.metadata, namespace } };
}

export async function addonOf(cluster: Cluster, node: NodeInfo = cluster.ctx.node): Promise<AppliedSet> {
  const { name } = node.properties;
  const inputOf = (key: string): string => `${name && typeof name === "string" ? `addons.${name}` : node.id}.${key}`;
  const { enabled, builtin, manifests, namespace } = parseSettings(schema, node.properties, inputOf);
  if (!enabled) return withoutAddon(node);
  const input = inputOf("manifests");
  const read = async ({ object, ...source }: (typeof manifests)[number]): Promise<KubeObject[]> =>
    object ? requireObjects(JSON.stringify(object), input) : readManifest(cluster.ctx, input, source);
  const own = (await NODE_ADDONS.find(({ name }) => name === builtin)?.objects(cluster)) ?? [];
  const given = (await Promise.all(manifests.map(read))).flat();
  const objects = [...own, ...given.map((object) => inNamespace(object, namespace))];
  checkObjects(objects, input);
  return { ...withoutAddon(node), objects, namespace, ours: builtin !== "" && manifests.length === 0 };
}
