/** Reads, merges and compares a chart's values. They are merged here, so that Helm gets them on its standard input. */
import { isDeepStrictEqual } from "node:util";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { readDocuments } from "../kubernetes/objects.js";
import { isMapping } from "../settings/kubeadm-documents.js";
import { redact } from "../ssh/redact.js";
import type { Release, Values } from "./release.js";

const SHORTEST_SECRET = 4;

const own = (values: Values, key: string): unknown => (Object.hasOwn(values, key) ? values[key] : undefined);
const keysOf = (...all: Values[]): string[] => [...new Set(all.flatMap((values) => Object.keys(values)))];

/** As Helm merges the files of --values: mappings key by key, while any other value replaces the one below it. */
export function mergeValues(base: Values, over: Values): Values {
  const merged = keysOf(base, over).map((key) => {
    const [below, above] = [own(base, key), own(over, key)];
    if (above === undefined) return [key, below];
    return [key, isMapping(below) && isMapping(above) ? mergeValues(below, above) : above];
  });
  return Object.fromEntries(merged) as Values;
}

export function parseValues(text: string, source: string): Values {
  const refusal = (message: string): KubewrightError =>
    new KubewrightError({
      code: "bad-setting",
      message,
      advice: "Write it as a chart's values.yaml. To use all of its text as one value, give that value's path.",
    });
  // That is what a failed export leaves behind, and it would put the chart's defaults in place of the values.
  if (!text.trim()) throw refusal(`${source}: it is empty.`);
  let documents: unknown[];
  try {
    documents = readDocuments(text, source, { lastKeyWins: true });
  } catch (error) {
    throw isKubewrightError(error, "bad-manifest") ? refusal(error.problem.message) : error;
  }
  if (documents.every(isMapping)) return documents.reduce(mergeValues, {});
  throw refusal(`${source}: it does not hold a mapping of values.`);
}

/** `path` has dots between its keys. As in Helm's --set, a backslash makes a dot part of a key. */
export function valuesWith(path: string, value: string): Values {
  const keys = path.split(/(?<!\\)\./).map((key) => key.replaceAll("\\.", "."));
  return keys.reduceRight<unknown>((inner, key) => ({ [key]: inner }), value) as Values;
}

/** The paths at which they differ. It names no value, since any may be a password. */
export function changedPaths(before: Values, after: Values, prefix = ""): string[] {
  return keysOf(before, after).flatMap((key) => {
    const [was, is] = [own(before, key), own(after, key)];
    if (isMapping(was) && isMapping(is)) return changedPaths(was, is, `${prefix}${key}.`);
    return isDeepStrictEqual(was, is) ? [] : prefix + key;
  });
}

export function scalarsIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(scalarsIn) : [];
}

/** Helm and the API server quote values in their errors, and those of a Secret in base64. */
export function hideSecrets(text: string, { values, secrets = [] }: Pick<Release, "values" | "secrets">): string {
  const isLong = (form: string): boolean => form.length >= SHORTEST_SECRET;
  const plain = secrets.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), ...secret.split("\n")]);
  const encoded = [...secrets, ...scalarsIn(values)].filter(isLong).map((each) => Buffer.from(each).toString("base64"));
  const forms = [...plain.map((form) => form.trim()).filter(isLong), ...encoded].sort((a, b) => b.length - a.length);
  return redact(forms.reduce((hidden, form) => hidden.replaceAll(form, "[secret]"), text));
}
