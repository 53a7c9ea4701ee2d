/** What an Addon node asks for. */
import * as z from "zod";
import { type KubeObject, parseObjects } from "../cluster/objects.js";
import type { Context, NodeInfo } from "../context.js";
import { KubewrightError } from "../errors.js";
import { readManifest } from "../network/manifest.js";
import { parseSettings } from "../settings/parse.js";
import { flag } from "../settings/values.js";
import { headlampObjects } from "./headlamp.js";
import { type AppliedSet, asName, describe, entryOf, sameObject } from "./inventory.js";

const manifest = z
  .strictObject({
    file: z.string().min(1).optional(),
    url: z.url({ protocol: /^https?$/ }).optional(),
    sha256: z
      .string()
      .regex(/^[0-9a-f]{64}$/i, "must be 64 hexadecimal digits")
      .optional(),
    object: z.looseObject({}).optional(),
  })
  .refine(
    ({ file, url, object }) => [file, url, object].filter(Boolean).length === 1,
    "needs exactly one of file, url and object",
  );

const schema = z.object({
  enabled: flag,
  builtin: z.enum(["", "headlamp"], { error: "must be headlamp, or empty" }),
  manifests: z.array(manifest),
});

/** The set without objects, which removes the add-on. It reads no manifest, as those may be gone by then. */
export function withoutAddon(node: NodeInfo): AppliedSet {
  return { id: `addon-${asName(node.id)}`, objects: [] };
}

export async function addonOf(ctx: Context, node: NodeInfo = ctx.node): Promise<AppliedSet> {
  const { enabled, builtin, manifests } = parseSettings(schema, node.properties, (key) => `${node.id}.${key}`);
  if (!enabled) return withoutAddon(node);
  const input = `${node.id}.manifests`;
  const read = async ({ object, ...source }: z.output<typeof manifest>): Promise<KubeObject[]> =>
    object ? parseObjects(JSON.stringify(object), input) : readManifest(ctx, input, source);
  const objects = [...(builtin ? headlampObjects : []), ...(await Promise.all(manifests.map(read))).flat()];
  const entries = objects.map(entryOf);
  const twice = entries.find((entry, index) => entries.findIndex((other) => sameObject(entry, other)) < index);
  if (twice) {
    throw new KubewrightError({
      code: "bad-manifest",
      message: `${input}: ${describe(twice)} is defined twice.`,
      advice: "Keep one of the two.",
    });
  }
  return { ...withoutAddon(node), objects, ours: manifests.length === 0 };
}
