import type { BackupList } from "../plugin/report.js";
import { readGoal } from "./apply-goal.js";
import type { Session } from "./session.js";
import { duration, table } from "./text.js";

/** With `-i`, it needs no deployment, as on a new machine after a disaster. */
export async function listBackups(session: Session): Promise<void> {
  const goal = session.flags.inputs && readGoal(session);
  const draft = goal && { blueprintFile: goal.file, inputs: goal.inputs };
  const id = goal?.id ?? session.deploymentId();
  const list = (await session.manager.inspect(id, "kubeadm.list_backups", {}, { draft })) as BackupList;
  session.result(list, () => describeBackups(list));
}

/** Turns "the newest" into a name, so that the restore takes the one that the user agrees to, although another arrives. */
export async function chosenBackup({ flags, manager }: Session, id: string): Promise<Record<string, string>> {
  const [parameter, wanted] =
    flags.fromS3 === undefined ? ["from_snapshot", flags.fromSnapshot] : ["from_s3", flags.fromS3];
  if (wanted === undefined) return {};
  if (wanted !== true && wanted !== "newest") return { [parameter]: wanted };
  const { backups } = (await manager.inspect(id, "kubeadm.list_backups", { [parameter]: "newest" })) as BackupList;
  return { [parameter]: backups[0]!.name };
}

function describeBackups({ bucket, own, backups }: BackupList): string {
  if (backups.length === 0) return `There is no backup ${bucket ? `in ${bucket} or ` : ""}on the masters that answer.`;
  const rows = backups.map(({ name, series, takenAt, bytes, machine }) => [
    name,
    takenAt.replace(".000", ""),
    duration(Math.max(0, Date.now() - Date.parse(takenAt)) / 1000),
    `${(bytes / 1e6).toFixed(1)} MB`,
    machine ?? bucket,
    own.length === 0 || own.includes(series) ? "" : "another cluster's",
  ]);
  return table(["NAME", "TAKEN", "AGE", "SIZE", "WHERE", "NOTE"], rows);
}
