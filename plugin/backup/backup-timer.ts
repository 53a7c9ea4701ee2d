/** The files on a master behind the `backups` setting. */
import { type Cluster, endsRestore } from "../cluster/cluster.js";
import type { ManagedFile } from "../host/system/files.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { BACKUP_CONFIG, BACKUP_TIMER, programFile } from "../kubeadm/timers.js";
import { NEVER } from "../settings/backups.js";
import { lines } from "../ssh/shell.js";
import { badBackups, bucketOf, seriesOf } from "./bucket.js";
import { checkPassphrase, readPassphrase } from "./inputs.js";
import { sealingKeys } from "./master-encryption.js";
import { backupProgram } from "./program.js";
import { assignments, s3Variables } from "./s3-shell.js";

export function sendsBackups(cluster: Cluster): boolean {
  const { s3, schedule } = cluster.settings.backups;
  return s3 !== undefined && schedule !== NEVER && hasStackedEtcd(cluster);
}

function passphraseOf({ ctx, settings }: Cluster): Promise<string> {
  return readPassphrase(ctx, "backups.passphrase_secret", { secret: settings.backups.passphrase_secret });
}

export async function keysOf(cluster: Cluster): ReturnType<typeof sealingKeys> {
  return sealingKeys(await passphraseOf(cluster), seriesOf(cluster.record));
}

/** Refuses what can be told without a machine. A restore from elsewhere must not depend on these secrets. */
export async function validateBackups(cluster: Cluster): Promise<void> {
  if (!cluster.settings.backups.s3 || cluster.ctx.workflow === "restore" || endsRestore(cluster)) return;
  if (!hasStackedEtcd(cluster))
    throw badBackups(
      "backups",
      "needs etcd to run on this deployment's masters.",
      "Back that etcd up with its own tools.",
    );
  await bucketOf(cluster);
  if (!sendsBackups(cluster)) return;
  const passphrase = await passphraseOf(cluster);
  checkPassphrase(passphrase);
  // After a disaster the passphrase is entered anew, and nobody would know of the space.
  if (passphrase !== passphrase.trim())
    throw badBackups("backups.passphrase_secret", "the passphrase begins or ends with a space.", "Store it without.");
}

export async function backupTimerFiles(cluster: Cluster): Promise<ManagedFile[]> {
  if (!sendsBackups(cluster)) return [];
  const { schedule, keep } = cluster.settings.backups;
  const { name, program, serviceFile, timerFile } = BACKUP_TIMER;
  const config = lines([
    await s3Variables(cluster, await bucketOf(cluster)),
    assignments({ schedule, keep, ...(await keysOf(cluster)) }),
  ]);
  const service = `[Unit]
Description=Backup of the cluster to S3
After=kubelet.service network-online.target

[Service]
Type=oneshot
ExecStart=${program} scheduled
TimeoutStartSec=4h
Restart=on-failure
RestartSec=5min
Nice=10
`;
  const timer = `[Unit]
Description=Backups of the cluster to S3

[Timer]
OnCalendar=${schedule}
AccuracySec=1s
Persistent=true

[Install]
WantedBy=timers.target
`;
  // The timer's file goes first: it is what tells that the credentials are there to be removed.
  return [
    { path: timerFile, content: timer, restart: `${name}.timer` },
    { path: serviceFile, content: service },
    { path: BACKUP_CONFIG, content: `# Written by kubewright.\n${config.text}\n`, mode: "0600" },
    programFile(BACKUP_TIMER, backupProgram),
  ];
}
