/** The Helm release that an Addon node asks for. */
import type { Context } from "../context.js";
import type { Release, Values } from "../helm/release.js";
import { mergeValues, parseValues, scalarsIn, valuesWith } from "../helm/values.js";
import { decodeText } from "../kubernetes/applied/source.js";
import { type ChartSettings, chartKind } from "../settings/chart.js";
import { readBytes } from "../settings/sources.js";

function chartOf(settings: ChartSettings): Release["chart"] {
  const { chart, repo, version, username, password_secret, ca_file, plain_http } = settings;
  const sha256 = settings.sha256.toLowerCase() || undefined;
  if (chartKind(settings) === "local") return { path: chart, sha256 };
  return {
    ...(repo.startsWith("oci://") ? { reference: `${repo}/${chart}` } : { reference: chart, repo: repo || undefined }),
    version: version || undefined,
    sha256,
    login: username ? { username, passwordSecret: password_secret } : undefined,
    caFile: ca_file || undefined,
    plainHttp: plain_http,
  };
}

export async function releaseOf(
  ctx: Pick<Context, "secrets">,
  { name, namespace }: Pick<Release, "name" | "namespace">,
  settings: ChartSettings,
  inputOf: (key: string) => string,
): Promise<Release> {
  const layers: Values[] = [];
  const secrets: string[] = [];
  for (const { path, ...source } of settings.values_from) {
    const what = source.file ?? `the secret ${source.secret}`;
    const text = decodeText(await readBytes(ctx, inputOf("values_from"), source), what);
    const layer = path ? valuesWith(path, text) : parseValues(text, what);
    layers.push(layer);
    if (source.secret) secrets.push(...scalarsIn(layer));
  }
  const values = [...layers, settings.values].reduce(mergeValues, {});
  const { wait, timeout: timeoutSeconds } = settings;
  return { name, namespace, chart: chartOf(settings), values, secrets, wait, timeoutSeconds };
}
