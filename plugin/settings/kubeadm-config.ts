/** Reads `kubeadm_config` in each of its forms: documents, YAML text, and files or secrets that hold such text. */
import yaml from "js-yaml";
import * as z from "zod";
import type { Context } from "../context.js";
import { messageOf } from "../errors.js";
import { AS_TYPED } from "../yaml-scalars.js";
import { isMapping } from "./kubeadm-documents.js";
import { toV1beta4 } from "./kubeadm-v1beta3.js";
import { withDeclaredTypes } from "./kubeadm-types.js";
import { MiB, readSource } from "./sources.js";

const KINDS = [
  "InitConfiguration",
  "JoinConfiguration",
  "ClusterConfiguration",
  "KubeletConfiguration",
  "KubeProxyConfiguration",
] as const;
const TEXT = { type: "string" };
const MAX_VALUES = 20_000;
const MAX_DEPTH = 20;

/** YAML aliases can expand a short text without end, so its size is checked before anything else reads it. */
function checkExtent(documents: unknown[]): void {
  let count = 0;
  const walk = (value: unknown, depth: number): void => {
    if (++count > MAX_VALUES) throw new Error(`has more than the limit of ${MAX_VALUES} values`);
    if (depth > MAX_DEPTH) throw new Error(`is nested deeper than the limit of ${MAX_DEPTH} levels`);
    if (typeof value === "object" && value !== null) for (const inner of Object.values(value)) walk(inner, depth + 1);
  };
  walk(documents, 0);
}

/** The message leaves out js-yaml's excerpt, which may show a token. */
function loadDocuments(text: string): unknown[] {
  if (text.length > MiB) throw new Error("is larger than the limit of 1 MiB");
  if (text.includes("\0")) throw new Error("is not UTF-8 text. Save it as UTF-8");
  // Web pages put these in, and YAML takes them for letters.
  const pasted = text.split("\n").findIndex((line) => /^[^#"']*\u00a0/.test(line));
  if (pasted >= 0) throw new Error(`has a non-breaking space at line ${pasted + 1} of its text. Use a plain space`);
  try {
    return yaml.loadAll(text, undefined, { schema: AS_TYPED }).filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    throw new Error(`is not valid YAML at line ${error.mark.line + 1} of its text: ${error.reason}`);
  }
}

function documentsIn(item: unknown): unknown[] {
  if (typeof item !== "string") return [item];
  const documents = loadDocuments(item).flat();
  if (documents.length === 0) throw new Error("has a text or a file that holds no document");
  if (documents.every(isMapping)) return documents;
  throw new Error("must hold YAML documents. To name a file, write {file: PATH}");
}

const itemsOf = (given: unknown): unknown[] => (Array.isArray(given) ? given : given === "" ? [] : [given]);

const FORMS = [{ type: "object", properties: { kind: { enum: KINDS }, file: TEXT, secret: TEXT } }, TEXT];

export const kubeadmDocuments = z
  .unknown()
  .transform((given, { issues }) => {
    try {
      const documents = itemsOf(given).flatMap(documentsIn);
      checkExtent(documents);
      return withDeclaredTypes(documents);
    } catch (error) {
      issues.push({ code: "custom", input: "", message: messageOf(error) });
      return z.NEVER;
    }
  })
  .pipe(z.array(z.looseObject({ kind: z.enum(KINDS, `must be one of ${KINDS.join(", ")}`) })))
  .transform(toV1beta4)
  .meta({ anyOf: [{ type: "array", items: { anyOf: FORMS } }, ...FORMS] });

const source = z.union([z.strictObject({ file: z.string() }), z.strictObject({ secret: z.string() })]);

/** Replaces each item that names a file or a secret by its text. */
export function readKubeadmSources(ctx: Pick<Context, "secrets">, given: unknown): Promise<unknown[]> {
  return Promise.all(
    itemsOf(given).map(async (item) => {
      const { data } = source.safeParse(item);
      return data ? await readSource(ctx, "kubeadm_config", data) : item;
    }),
  );
}
