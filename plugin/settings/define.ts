/** How an input is defined. `npm run generate` derives plugin.yaml's properties, the blueprints and the docs from it. */
import type * as z from "zod";

export interface Definition {
  description: string;
  /** Also the value of a deployment that was stored before the input existed. Without one, the input is required. */
  default?: unknown;
  /** For an input without a default: what kubewright uses if it is omitted, in a few words. */
  derived?: string;
  /** It is fixed at install, and an update refuses another value. Only for text, a number or a switch. */
  frozen?: true;
  /** The shipped blueprints that take it. The default is those that make a cluster, and so not workers.yaml. */
  blueprints?: "all" | "workers" | "none";
  /** Its type in Cloudify's DSL, if that does not follow from the schema. */
  type?: "textarea" | "any";
}

export type Setting<T = unknown, D extends Definition = Definition> = z.ZodType<T> & { definition: D };
export type Shape = Record<string, Setting>;

export function setting<T, const D extends Definition>(schema: z.ZodType<T>, definition: D): Setting<T, D> {
  const filled = definition.default === undefined ? schema : schema.prefault(() => structuredClone(definition.default));
  return Object.assign(filled.describe(definition.description), { definition });
}

/** The same setting with a part of its definition changed. */
export function variantOf<T>(base: Setting<T>, changes: Partial<Definition>): Setting<T> {
  return setting(base, { ...base.definition, ...changes });
}
