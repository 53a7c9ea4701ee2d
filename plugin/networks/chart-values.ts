/** The values that kubewright gives to a maker's chart. */
import { type Download, type Downloader, readDownload } from "../bundle/pinned.js";
import { unpack } from "../helm/archive.js";
import type { Values } from "../helm/release.js";
import { parseValues } from "../helm/values.js";
import { isMapping, valueAt } from "../settings/kubeadm-documents.js";
import { MiB } from "../settings/sources.js";
import { cannotAdapt } from "./pinned-objects.js";

/** The dotted path of each value that is not itself a mapping. */
export function leavesOf(values: Values): string[] {
  return Object.entries(values).flatMap(([key, value]) =>
    isMapping(value) ? leavesOf(value).map((path) => `${key}.${path}`) : key,
  );
}

/** Helm ignores a value that the chart does not know, so each of ours must be among the chart's defaults. */
export async function checkValuesKnown(reader: Downloader, chart: Download, values: Values): Promise<void> {
  const files = [...(await unpack(await readDownload(reader, chart), 64 * MiB))];
  const [, text = ""] = files.find(([path]) => /^[^/]+\/values\.yaml$/.test(path)) ?? [];
  const defaults = parseValues(text.toString(), chart.url);
  const unknown = leavesOf(values).filter((path) => valueAt(defaults, path) === undefined);
  if (unknown.length > 0) throw cannotAdapt(chart, `value ${unknown.join(" and no ")}`);
}
