/** Gets a chart as an archive, wherever it is, and tells what is in it. */
import { existsSync } from "node:fs";
import { mkdtemp, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import yaml from "js-yaml";
import { bundleOf, type Downloader, readDownload, sha256Of, writeAtomically } from "../bundle/pinned.js";
import type { Context } from "../context.js";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome, stateHome } from "../home.js";
import { isMapping } from "../settings/kubeadm-documents.js";
import { MiB, readBytes, readSource } from "../settings/sources.js";
import { unpack } from "./archive.js";
import { describeRelease, type LocalChart, type Release, type RemoteChart } from "./release.js";
import { causeOf, type Helm, type HelmFiles } from "./run.js";
import { hideSecrets } from "./values.js";

/** A Cluster is one. */
export interface ChartReader extends Downloader {
  ctx: Pick<Context, "signal" | "secrets">;
}

export interface Chart {
  /** The archive, in Helm's folder. */
  file: string;
  /** Such as "shop 1.2.0". */
  title: string;
  /** Of its files, so that it stays the same when the chart is packed again. It fits in a label. */
  digest: string;
  /** Whether its templates ask what the cluster has, so that they may fail without one. */
  asksCluster: boolean;
}

/** Helm's own limit. */
const CHART_BYTES = 100 * MiB;

export const badChart = (release: Release, why: string, advice: string): KubewrightError =>
  new KubewrightError({ code: "bad-chart", message: `${describeRelease(release)}: ${why}`, advice });

/** Names a remote chart in a bundle and in the cache. */
export function chartKey({ repo = "", reference, version = "" }: RemoteChart): string {
  return sha256Of(JSON.stringify([repo, reference, version]));
}

/** Runs a command of Helm that writes one archive. */
async function archiveFrom(helm: Helm, run: (folder: string) => Promise<void>): Promise<Buffer> {
  const folder = await mkdtemp(join(helm.folder, "out-"));
  await run(folder);
  const [name = ""] = await readdir(folder);
  return readFile(join(folder, name));
}

async function readLocal(reader: ChartReader, helm: Helm, release: Release, { path }: LocalChart): Promise<Buffer> {
  const absolute = resolve(expandHome(path));
  const isFolder = (await stat(absolute).catch(() => undefined))?.isDirectory();
  if (!isFolder) return readBytes(reader.ctx, describeRelease(release), { file: absolute }, CHART_BYTES);
  if (!existsSync(join(absolute, "Chart.yaml")))
    throw badChart(release, `${absolute} has no Chart.yaml.`, "Name the folder that holds that file.");
  return archiveFrom(helm, async (folder) => {
    const outcome = await helm.run(["package", absolute, "--destination", folder]);
    if (outcome.ok) return;
    const lacksDependencies = outcome.stderr.includes("missing in charts/");
    const advice = lacksDependencies ? `Run \`helm dependency build ${absolute}\`.` : "Correct the chart.";
    throw badChart(release, causeOf(outcome), advice);
  });
}

async function pull({ ctx }: ChartReader, helm: Helm, release: Release, chart: RemoteChart): Promise<Buffer> {
  const { reference, repo, version, login, plainHttp } = chart;
  const input = describeRelease(release);
  const username = login?.username;
  // A secret that was read from a file often ends in a line break.
  const password = login && (await readSource(ctx, input, { secret: login.passwordSecret })).replace(/\r?\n$/, "");
  const caFile = chart.caFile && join(helm.folder, "ca.crt");
  if (caFile) await writeFile(caFile, await readBytes(ctx, input, { file: chart.caFile }));
  const pair = login && `${username}:${password}`;
  const files: HelmFiles = {};
  if (repo) {
    const repositories = [{ name: "repo", url: repo, username, password, caFile }];
    files.HELM_REPOSITORY_CONFIG = JSON.stringify({ repositories });
  } else if (pair) {
    const host = reference.split("/")[2]!.replace(/^(registry-1\.)?docker\.io$/, "https://index.docker.io/v1/");
    files.HELM_REGISTRY_CONFIG = JSON.stringify({ auths: { [host]: { auth: Buffer.from(pair).toString("base64") } } });
  }
  const run = async (args: string[]): Promise<void> => {
    const outcome = await helm.run(args, { files });
    if (outcome.ok) return;
    // `repo update` prints the cause with its progress.
    const cause = /^\t(.+)/m.exec(outcome.stdout)?.[1] ?? causeOf(outcome);
    const secrets = [password ?? "", pair ?? ""];
    throw new KubewrightError({
      code: "source-missing",
      message: `${input}: the chart cannot be fetched: ${hideSecrets(cause, { values: {}, secrets })}`,
      advice: "Check chart, repo and version. A private one needs username and password_secret, and perhaps ca_file.",
    });
  };
  if (repo) await run(["repo", "update", "repo", ...(helm.program.major < 4 ? ["--fail-on-repo-update-fail"] : [])]);
  const flags = [version && `--version=${version}`, caFile && `--ca-file=${caFile}`, plainHttp && "--plain-http"];
  const words = ["pull", repo ? `repo/${reference}` : reference, ...flags.flatMap((flag) => flag || [])];
  return archiveFrom(helm, (folder) => run([...words, "--destination", folder]));
}

/** A published version does not change, so it is fetched once. What a bare URL leads to may change. */
async function readRemote(reader: ChartReader, helm: Helm, release: Release, chart: RemoteChart): Promise<Buffer> {
  const key = chartKey(chart);
  const bundle = await bundleOf(reader);
  const member = bundle?.members.find((each) => each.chart === key);
  const file = join(stateHome(), "cache", `chart-${key}`);
  const isFixed = Boolean(chart.version) || Boolean(chart.sha256) || chart.reference.startsWith("oci://");
  const cached = isFixed ? await readFile(file).catch(() => undefined) : undefined;
  const expected = chart.sha256 ?? member?.sha256;
  if (cached && (!expected || sha256Of(cached) === expected)) return cached;
  const archive = await (bundle && member ? buffer(bundle.stream(member.name)) : pull(reader, helm, release, chart));
  // What is no chart, such as a proxy's login page, must not be kept. The caller reports it.
  const keep = (): Promise<void> => writeAtomically(file, archive);
  if (isFixed)
    await describeArchive(archive)
      .then(keep)
      .catch(() => undefined);
  return archive;
}

export async function readArchive(reader: ChartReader, helm: Helm, release: Release): Promise<Buffer> {
  const { chart } = release;
  if ("url" in chart) return readDownload(reader, chart);
  const archive = await ("path" in chart
    ? readLocal(reader, helm, release, chart)
    : readRemote(reader, helm, release, chart));
  if (!chart.sha256 || sha256Of(archive) === chart.sha256) return archive;
  const why = `the chart's archive has the SHA-256 ${sha256Of(archive)}, not ${chart.sha256}.`;
  throw badChart(release, why, "Find out why it changed before you update the checksum. A folder has none.");
}

export async function describeArchive(archive: Buffer): Promise<Omit<Chart, "file">> {
  const files = [...(await unpack(archive, CHART_BYTES))]
    .map(([path, content]) => ({ path: path.slice(path.indexOf("/") + 1), content }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  const definition = files.find(({ path }) => path === "Chart.yaml")?.content.toString();
  if (definition === undefined) throw new Error("it has no Chart.yaml");
  const metadata = yaml.load(definition, { schema: yaml.FAILSAFE_SCHEMA, json: true });
  const { name, version } = isMapping(metadata) ? metadata : {};
  if (typeof name !== "string" || typeof version !== "string")
    throw new Error("its Chart.yaml lacks a name or a version");
  return {
    title: `${name} ${version}`,
    digest: sha256Of(JSON.stringify(files.map(({ path, content }) => [path, sha256Of(content)]))).slice(0, 40),
    asksCluster: files.some(
      ({ path, content }) =>
        path.endsWith(".tgz") ||
        (path.includes("templates/") && /Capabilities\.APIVersions|\blookup\s+["$.(]/.test(content.toString())),
    ),
  };
}

export async function loadChart(reader: ChartReader, helm: Helm, release: Release): Promise<Chart> {
  const archive = await readArchive(reader, helm, release);
  const file = join(helm.folder, `${sha256Of(archive)}.tgz`);
  await writeFile(file, archive);
  try {
    return { file, ...(await describeArchive(archive)) };
  } catch (error) {
    const why = `the chart's archive cannot be read: ${messageOf(error).split("\n")[0]}.`;
    throw badChart(release, why, "Name a chart's folder, or the .tgz that `helm package` makes of it.");
  }
}
