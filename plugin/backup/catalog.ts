/** The backups that a restore can choose from: archives in the bucket, and snapshots on the masters. */
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError, unlessFails } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { parseMarker, printMarker } from "../host/system/marker.js";
import { OUR_SNAPSHOTS, SNAPSHOTS } from "../host/system/snapshots.js";
import type { StoredBackup } from "../report.js";
import { sh } from "../ssh/shell.js";
import { seriesOf } from "./bucket.js";
import { reachableMasters } from "./storage.js";

export const NEWEST = "newest";
const SHOWN = 10;

/** Newest first. A snapshot's series is the id of its master's cluster. */
export async function listSnapshots(cluster: Cluster): Promise<StoredBackup[]> {
  const script = sh`${printMarker}
    find ${SNAPSHOTS} -maxdepth 1 -type f -name ${OUR_SNAPSHOTS.text} -printf 'snapshot %Ts %s %f\n' 2>/dev/null || true`;
  const { initialised, id, replaced } = cluster.record;
  // An old master's snapshots may hold what it has served since a restore.
  const hosts = (await reachableMasters(cluster)).filter((host) =>
    replaced.every((old) => old.address !== host.address),
  );
  const found = await Promise.all(
    hosts.map(async (host): Promise<StoredBackup[]> => {
      const answers = new Answers((await unlessFails(host.run("look for snapshots", script))) ?? "");
      const series = parseMarker(answers.text("marker"))?.cluster;
      if (!series || (initialised && series !== id)) return [];
      return answers.all("snapshot").map((line) => {
        const [time, bytes, ...name] = line.split(" ");
        const takenAt = new Date(Number(time) * 1000).toISOString();
        return { name: name.join(" "), series, takenAt, bytes: Number(bytes), machine: host.address };
      });
    }),
  );
  return found.flat().sort((a, b) => b.takenAt.localeCompare(a.takenAt));
}

/** The series that are this deployment's, the preferred one first. A new deployment has none. */
export function ownSeries({ record }: Pick<Cluster, "record">): string[] {
  return record.initialised ? [...new Set([seriesOf(record), seriesOf({ id: record.id })])] : [];
}

function notFound(message: string, candidates: StoredBackup[]): KubewrightError {
  const names = candidates.slice(0, SHOWN).map(({ name }) => `\n  ${name}`);
  return new KubewrightError({
    code: "backup-not-found",
    message: message + names.join(""),
    advice: "Name one in full, as `kubewright backups list` shows it. No machine was changed.",
  });
}

/** `all` is newest first. Without a series of its own, a deployment never guesses between clusters. */
export function chooseBackup(all: StoredBackup[], wanted: string, own: string[], where: string): StoredBackup {
  if (all.length === 0) throw notFound(`There is no backup ${where}.`, []);
  if (wanted !== NEWEST) {
    const named = all.filter(({ name }) => name === wanted || name.endsWith(`/${wanted}`));
    if (named.length === 1) return named[0]!;
    if (named.length > 1) throw notFound(`Several backups ${where} are called ${wanted}:`, named);
    throw notFound(`There is no backup ${wanted} ${where}. The newest are:`, all);
  }
  const newest = all.filter((each, index) => all.findIndex(({ series }) => series === each.series) === index);
  const [ours] = own.flatMap((series) => newest.filter((each) => each.series === series));
  if (ours) return ours;
  if (own.length > 0) throw notFound(`No backup ${where} is of this cluster. The newest of the others are:`, newest);
  if (newest.length === 1) return newest[0]!;
  throw notFound(`The backups ${where} are of ${newest.length} clusters. The newest of each are:`, newest);
}
