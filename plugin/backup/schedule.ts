/** Checks, sets and removes the timers of `snapshots` and `backups`. No part of Kubernetes restarts for them. */
import { Batching } from "../async/sharing.js";
import { allFinished } from "../async/wait.js";
import { type Cluster, type ClusterNode, endsRestore } from "../cluster/cluster.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { provideNeeds } from "../host/software.js";
import { Answers } from "../host/system/answers.js";
import { diffFiles, type ManagedFile, syncFiles, writeFile } from "../host/system/files.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { recordText } from "../kubeadm/snapshot-manifest.js";
import { snapshotTimerFiles, takesSnapshots } from "../kubeadm/snapshot-timer.js";
import * as timers from "../kubeadm/timers.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { backupTimerFiles, sendsBackups } from "./backup-timer.js";
import { backupFailed, badBackups, bucketOf } from "./bucket.js";
import type { BackupMode } from "./program.js";
import { causeIn, withS3 } from "./s3-shell.js";

const { BACKUP_CONFIG, BACKUP_NOTES, BACKUP_TIMER, RECORD_COPY, SNAPSHOT_TIMER } = timers;
const LAST = `${BACKUP_NOTES}/last`;
const SEND_SECONDS = 4 * 3600;

interface Wanted {
  title: string;
  timer: timers.Timer;
  /** None, if the timer is off. */
  files: ManagedFile[];
}

/** If a secret is missing and that may pass, the backup timer is left as it is. */
async function wantedTimers(cluster: Cluster, onFault: OnFault): Promise<Wanted[]> {
  const files = await handle(cluster, onFault, backupTimerFiles(cluster));
  return [
    { title: "snapshot", timer: SNAPSHOT_TIMER, files: snapshotTimerFiles(cluster) },
    ...(files ? [{ title: "backup", timer: BACKUP_TIMER, files }] : []),
  ];
}

/** Only systemd knows its calendar times, so a master is asked. Changes nothing. */
export async function checkSchedules({ cluster, host }: ClusterNode): Promise<void> {
  const { snapshots, backups } = cluster.settings;
  const schedules = { snapshots: snapshots.schedule, backups: sendsBackups(cluster) ? backups.schedule : "" };
  for (const [input, schedule] of Object.entries(schedules).filter(([, given]) => given)) {
    // The masters tell by this option whether a period has its archive, and status whether one is overdue.
    const script = sh`LC_ALL=C systemd-analyze calendar ${input === "backups" && sh`--base-time=now`} -- ${schedule}`;
    const { code, stdout, stderr } = await host.attempt("check a schedule", script);
    if (code !== 0 && stderr.includes("--base-time"))
      throw badBackups(
        "backups",
        `needs systemd 244 or later on the masters, and ${host.address} has an older one.`,
        "Upgrade its system, or set backups.schedule to never and run `kubewright backup --file` on a schedule.",
      );
    const isOver = input === "backups" && /Next elapse: never/.test(stdout);
    if (code === 0 && !isOver) continue;
    throw new KubewrightError({
      code: "bad-setting",
      message: `${input}.schedule: ${isOver ? `"${schedule}" never comes` : `systemd does not know the calendar time "${schedule}"`}.`,
      advice: 'Use one such as daily, hourly or "*-*-* 03:00". `systemd-analyze calendar` tries it out.',
      input,
    });
  }
}

/** `list` writes nothing. A machine that has yet to get curl passes, and is checked when its timer is set. */
async function checkBucketFrom({ cluster, host }: ClusterNode, depth: "list" | "write"): Promise<void> {
  const script = sh`command -v curl >/dev/null || exit 0
    ${depth === "list" ? sh`s3_archives >/dev/null` : sh`s3_prove`}`;
  await withS3(cluster, await bucketOf(cluster), host, "check the bucket", script);
}

/** The checks of a first install, and of its plan. */
export async function checkTimers(cluster: Cluster, depth: "list" | "write"): Promise<void> {
  const masters = cluster.nodes("master");
  if (masters[0]) await checkSchedules(masters[0]);
  if (sendsBackups(cluster)) await allFinished(masters.map((master) => checkBucketFrom(master, depth)));
}

function printDrift({ title, timer, files }: Wanted): Script {
  const unit = `${timer.name}.timer`;
  if (files.length === 0) return sh`[ ! -e ${timer.timerFile} ] || echo ${title} present`;
  return sh`{
  ${diffFiles(files)}
  systemctl -q is-active ${unit} && systemctl -q is-enabled ${unit} && [ -s ${RECORD_COPY} ] || echo changed state
} | sed ${`s/^changed/${title}/`}`;
}

async function readDrift({ host }: ClusterNode, wanted: Wanted[]): Promise<Answers> {
  const script = lines([
    ...wanted.map(printDrift),
    sh`[ -s ${LAST} ] || echo unproved yes
      for name in curl openssl; do command -v "$name" >/dev/null || echo "lacks $name"; done`,
  ]);
  return new Answers(await host.run("look at the timers", script));
}

/** What `syncTimers` and `catchUp` would change, in words. It refuses new settings with which the bucket cannot be listed. */
export async function timerDrift(node: ClusterNode): Promise<string[]> {
  const wanted = await wantedTimers(node.cluster, "fail");
  const drift = await readDrift(node, wanted);
  const changes = wanted
    .filter(({ title }) => drift.has(title))
    .map(({ title, files }) => `${files.length > 0 ? "set" : "remove"} the ${title} timer`);
  if (!sendsBackups(node.cluster)) return changes;
  const isNew = drift.all("backup").includes(BACKUP_CONFIG);
  if (isNew) await checkBucketFrom(node, "list");
  return [
    ...drift.all("lacks").map((name) => `install ${name}`),
    ...changes,
    ...(isNew || drift.has("unproved") ? ["send a backup, unless the bucket has a current one"] : []),
  ];
}

/**
 * `fail` is for an install or an update, which have been asked for backups. A heal, a scale or a restore must get the
 * cluster running although the storage is down, and `status` then shows the fault.
 */
export type OnFault = "fail" | "warn";

export const onFaultIn = (cluster: Cluster): OnFault =>
  cluster.ctx.workflow === "install" && !endsRestore(cluster) ? "fail" : "warn";

function handle<T>({ ctx }: Cluster, onFault: OnFault, work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (onFault === "fail" || !isKubewrightError(error)) throw error;
    ctx.logger.warn(`Backups do not work. ${error.message}`);
    return undefined;
  });
}

const writeRecord = (cluster: Cluster): Script =>
  writeFile({ path: RECORD_COPY, content: recordText(cluster), mode: "0600" });

/** New settings are proved first, so that they do not replace ones that work. */
async function prepareBackups(node: ClusterNode, wanted: Wanted[], onFault: OnFault): Promise<Script | false> {
  const { cluster, host, pool } = node;
  const drift = await readDrift(node, wanted);
  if (drift.has("lacks")) await handle(cluster, onFault, provideNeeds(cluster.ctx, host, hostSpec(cluster, pool)));
  if (!drift.all("backup").includes(BACKUP_CONFIG)) return false;
  if (onFault === "fail") await checkBucketFrom(node, "write");
  return sh`rm -f ${BACKUP_NOTES}/*`;
}

export async function syncTimers(node: ClusterNode, onFault: OnFault): Promise<void> {
  const { cluster, host } = node;
  const wanted = await wantedTimers(cluster, onFault);
  await checkSchedules(node);
  const script = lines([
    sendsBackups(cluster) && (await prepareBackups(node, wanted, onFault)),
    sendsBackups(cluster) || takesSnapshots(cluster) ? writeRecord(cluster) : sh`rm -f ${RECORD_COPY}`,
    ...wanted.map(({ timer, files }) =>
      files.length > 0
        ? lines([syncFiles(files), sh`systemctl enable -q --now ${`${timer.name}.timer`}`])
        : timers.removeTimer(timer),
    ),
  ]);
  await host.run("set the timers", script);
}

/** Returns the file name of the archive, if one was sent. */
export async function sendBackup({ host }: ClusterNode, mode: BackupMode): Promise<string | undefined> {
  const script = sh`[ -x ${BACKUP_TIMER.program} ] || { echo 'error: This master has no backup timer.' >&2; exit 1; }
    ${BACKUP_TIMER.program} ${mode}`;
  const { code, stdout, stderr } = await host.attempt("send a backup", script, { timeoutSeconds: SEND_SECONDS });
  if (code !== 0) throw backupFailed(causeIn(stderr), host.address);
  if (/^error: /m.test(stdout)) host.logger.warn(`Old archives stay. ${causeIn(stdout)}`);
  return /^Sent (\S+)$/m.exec(stdout)?.[1];
}

/** Sees to it that the bucket has an archive of this period, and that each of these masters knows so. */
export async function catchUp(cluster: Cluster, masters: ClusterNode[], onFault: OnFault): Promise<void> {
  if (!sendsBackups(cluster)) return;
  const run = async (master: ClusterNode): Promise<void> => {
    const sent = await sendBackup(master, "missing");
    if (sent) cluster.ctx.logger.info(`${master.member.address} has sent the backup ${sent}`);
  };
  await allFinished(masters.map((master) => handle(cluster, onFault, run(master))));
}

const servingMasters = (cluster: Cluster): ClusterNode[] =>
  cluster.nodes("master").filter(({ member }) => member.joined);

const shares = new Batching<undefined, void>();

/** Gives the masters the record as it is now, for the manifests that they write. One that is down keeps an older copy. */
export async function shareRecord(cluster: Cluster): Promise<void> {
  if (!sendsBackups(cluster) && !takesSnapshots(cluster)) return;
  // Each worker of a large scale-out asks for this.
  await shares.ask(cluster.ctx.executionId, undefined, () => copyRecord(cluster));
}

async function copyRecord(cluster: Cluster): Promise<void> {
  await cluster.refresh();
  const script = sh`[ -e ${RECORD_COPY} ] || exit 0
    ${writeRecord(cluster)}`;
  const share = async ({ host }: ClusterNode): Promise<void> => {
    if (!(await host.probe())) await host.run("copy the record for backups", script);
  };
  await allFinished(servingMasters(cluster).map((master) => handle(cluster, "warn", share(master))));
}

/** Ends an install or a restore, after which there is a whole cluster to back up. */
export async function startBackups(cluster: Cluster): Promise<void> {
  await shareRecord(cluster);
  const masters = servingMasters(cluster).filter(({ member }) => !member.maintenance);
  await catchUp(cluster, masters, onFaultIn(cluster));
}

/** For a node that has been started. An install and a restore leave most of it to `startBackups`. */
export async function startTimers(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  const isMaster = member.role === "master";
  if (isMaster) await syncTimers(node, onFaultIn(cluster));
  if (["install", "restore"].includes(cluster.ctx.workflow)) return;
  await shareRecord(cluster);
  if (isMaster) await catchUp(cluster, [node], "warn");
}

export async function updateTimers(node: ClusterNode): Promise<void> {
  await syncTimers(node, "fail");
  await catchUp(node.cluster, [node], "fail");
}
