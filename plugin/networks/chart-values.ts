/** The values that kubewright gives to a maker's chart. */
import yaml from "js-yaml";
import { type Download, type Downloader, readDownload } from "../bundle/pinned.js";
import { isMapping, valueAt } from "../settings/kubeadm-documents.js";
import { cannotAdapt } from "./pinned-objects.js";

export type Values = Record<string, unknown>;

/** The dotted path of each value that is not itself a mapping. */
export function leavesOf(values: Values): string[] {
  return Object.entries(values).flatMap(([key, value]) =>
    isMapping(value) ? leavesOf(value).map((path) => `${key}.${path}`) : key,
  );
}

/** As Helm merges several files: mappings by key, and anything else is replaced. */
export function mergeValues(base: Values, over: Values): Values {
  const merged = Object.entries(over).map(([key, value]) => {
    const own = base[key];
    return [key, isMapping(own) && isMapping(value) ? mergeValues(own, value) : value] as const;
  });
  return { ...base, ...Object.fromEntries(merged) };
}

async function readDefaults(archive: Buffer): Promise<unknown> {
  const { Parser } = await import("tar");
  const chunks: Buffer[] = [];
  await new Promise((resolve, reject) => {
    const parser = new Parser({
      filter: (path) => /^[^/]+\/values\.yaml$/.test(path),
      onReadEntry: (entry) => entry.on("data", (chunk: Buffer) => chunks.push(chunk)),
    });
    parser.on("end", resolve).on("error", reject).end(archive);
  });
  return yaml.load(Buffer.concat(chunks).toString());
}

/** Helm ignores a value that the chart does not know, so each of ours must be among the chart's defaults. */
export async function checkValuesKnown(reader: Downloader, chart: Download, values: Values): Promise<void> {
  const defaults = await readDefaults(await readDownload(reader, chart));
  const unknown = leavesOf(values).filter((path) => valueAt(defaults, path) === undefined);
  if (unknown.length > 0) throw cannotAdapt(chart, `value ${unknown.join(" and no ")}`);
}
