import { chooseBackup, listSnapshots, ownSeries } from "../../plugin/backup/catalog.js";
import { readRequest } from "../../plugin/backup/inputs.js";
import { openStorage } from "../../plugin/backup/storage.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import type { BackupList } from "../../plugin/report.js";

/** Lists the archives in the bucket and the snapshots on the masters, or only the one that a restore would choose. */
export default async function list(ctx: Context): Promise<BackupList> {
  const cluster = await clusterOf(ctx);
  const { from_s3, from_snapshot } = readRequest(cluster);
  const own = ownSeries(cluster);
  const [storage, snapshots] = await Promise.all([
    from_s3 || (!from_snapshot && cluster.settings.backups.s3) ? openStorage(cluster) : undefined,
    from_s3 ? [] : listSnapshots(cluster),
  ]);
  let backups = [...(storage?.archives ?? []), ...snapshots];
  if (from_s3 || from_snapshot)
    backups = [
      chooseBackup(backups, from_s3 || from_snapshot, own, storage ? `in ${storage.label}` : "on the masters"),
    ];
  if (ctx.workflow !== "inspect") {
    for (const { name, takenAt, machine } of backups)
      ctx.logger.info(`${takenAt} ${machine ?? storage?.label} ${name}`);
    if (backups.length === 0) ctx.logger.info("There are no backups.");
  }
  return { bucket: storage?.label, own, backups };
}
