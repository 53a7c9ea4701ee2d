/** Reads a release's revisions from the Secrets in which Helm keeps them. This needs neither Helm nor a tunnel. */
import { gunzipSync, gzipSync } from "node:zlib";
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { type ControlOptions, listItems, onMaster, printJson } from "../kubernetes/kubectl.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { MiB } from "../settings/sources.js";
import { sh } from "../ssh/shell.js";
import { objectsOfRelease } from "./manifest.js";
import { describeRelease, type ReleaseName, type Values } from "./release.js";

/** Helm copies a revision's labels to the next, also when someone else runs it. So `revision` tells which are ours. */
export const LABELS = { set: "kubewright.io/set", chart: "kubewright.io/chart", revision: "kubewright.io/revision" };

interface Stored {
  info: { status: string; description?: string; last_deployed?: string };
  chart?: { metadata?: { name?: string; version?: string } };
  config?: Values | null;
  manifest?: string;
  hooks?: { manifest: string }[];
  version: number;
  apply_method?: string;
}

export interface Revision {
  number: number;
  /** Such as deployed, failed, pending-upgrade or uninstalling. */
  status: string;
  startedAt: number;
  /** The chart's name and version. */
  title: string;
  digest?: string;
  /** The label of the applied set that manages the release. */
  owner?: string;
  /** Whether kubewright ran Helm for this revision. */
  isOurs: boolean;
  isRollback: boolean;
  /** Helm 4 applies a new release on the server's side, and Helm 3 never does. */
  isServerSide: boolean;
  values: Values;
  objects: KubeObject[];
  hooks: KubeObject[];
  secret: KubeObject;
}

export interface History {
  /** The number of the next revision. */
  next: number;
  /** Absent if there is no release. */
  last?: Revision;
  /** The last that succeeded. */
  deployed?: Revision;
}

export const ownerLabel = (id: string): string => id.slice(0, 63).replace(/-$/, "");
export const isPending = ({ status }: Revision): boolean => status.startsWith("pending-");

function decode(secret: KubeObject): Stored {
  try {
    const text = Buffer.from((secret.data as { release: string }).release, "base64").toString();
    return JSON.parse(gunzipSync(Buffer.from(text, "base64"), { maxOutputLength: 256 * MiB }).toString()) as Stored;
  } catch {
    throw new KubewrightError({
      code: "helm-failed",
      message: `The Secret ${secret.metadata.namespace}/${secret.metadata.name} holds no revision of a Helm release.`,
      advice: "Delete it, or remove its label owner=helm.",
    });
  }
}

function revisionIn(secret: KubeObject, release: ReleaseName): Revision {
  const { info, chart, config, manifest = "", hooks = [], version, apply_method } = decode(secret);
  const labels = secret.metadata.labels ?? {};
  let objects: KubeObject[] | undefined;
  return {
    number: version,
    status: info.status,
    startedAt: Date.parse(info.last_deployed ?? ""),
    title: `${chart?.metadata?.name} ${chart?.metadata?.version}`,
    digest: labels[LABELS.chart],
    owner: labels[LABELS.set],
    isOurs: labels[LABELS.revision] === String(version),
    isRollback: /^Rollback\b/.test(info.description ?? ""),
    isServerSide: apply_method === "ssa",
    values: config ?? {},
    get objects() {
      return (objects ??= objectsOfRelease(manifest, release));
    },
    get hooks() {
      return hooks.flatMap((hook) => objectsOfRelease(hook.manifest, release));
    },
    secret,
  };
}

export function historyIn(secrets: KubeObject[], release: ReleaseName): History {
  const [last, ...earlier] = secrets.map((secret) => revisionIn(secret, release)).sort((a, b) => b.number - a.number);
  const next = (last?.number ?? 0) + 1;
  // That is what `helm uninstall --keep-history` leaves.
  if (!last || last.status === "uninstalled") return { next };
  // `helm rollback` takes no labels. One that follows a revision of ours which did not succeed is ours too.
  const before = earlier.find(({ number }) => number === last.number - 1);
  if (last.isRollback && before?.isOurs && before.status !== "deployed") last.isOurs = true;
  return { next, last, deployed: [last, ...earlier].find(({ status }) => status === "deployed") };
}

export async function readHistory(cluster: Cluster, release: ReleaseName, options?: ControlOptions): Promise<History> {
  const selector = encodeURIComponent(`owner=helm,name=${release.name},status!=superseded`);
  const path = `/api/v1/namespaces/${release.namespace}/secrets?labelSelector=${selector}`;
  return historyIn(
    await listItems<KubeObject>(cluster, `read the ${describeRelease(release)}`, path, options),
    release,
  );
}

/** Helm refuses to go on from a pending revision, and has no command that ends one. */
export async function markFailed(cluster: Cluster, { secret, number }: Revision): Promise<void> {
  const stored = decode(secret);
  const info = { ...stored.info, status: "failed", description: "Interrupted" };
  const release = Buffer.from(gzipSync(JSON.stringify({ ...stored, info })).toString("base64")).toString("base64");
  const labels = { ...secret.metadata.labels, status: "failed", [LABELS.revision]: String(number) };
  // It keeps its resourceVersion, so this fails if a Helm has written to it in the meantime.
  const changed = {
    ...secret,
    apiVersion: "v1",
    kind: "Secret",
    metadata: { ...secret.metadata, labels },
    data: { release },
  };
  const script = sh`${printJson(changed)} | kubectl replace --validate=false -f -`;
  await onMaster(cluster, "end an interrupted revision", script);
}
