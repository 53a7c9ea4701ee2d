/** The systemd timer behind the `snapshots` setting. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { hasStackedEtcd, localEtcdctl } from "./etcd.js";
import type { ManagedFile } from "../host/system/files.js";
import { lines, sh } from "../ssh/shell.js";
import { saveSnapshot } from "./snapshot.js";
import { printLateness, programFile, RECORD_COPY, SNAPSHOT_TIMER } from "./timers.js";

export const takesSnapshots = (cluster: Cluster): boolean =>
  cluster.settings.snapshots.schedule !== "" && hasStackedEtcd(cluster);

export function snapshotTimerFiles(cluster: Cluster): ManagedFile[] {
  if (!takesSnapshots(cluster)) return [];
  const { schedule, keep } = cluster.settings.snapshots;
  const { name, program, serviceFile, timerFile } = SNAPSHOT_TIMER;
  const service = `[Unit]
Description=Snapshot of this master's etcd member
After=kubelet.service

[Service]
Type=oneshot
ExecStart=${program}
`;
  // Not Persistent: a run that is made up for at boot would come before etcd is back.
  const timer = `[Unit]
Description=Snapshots of this master's etcd member

[Timer]
OnCalendar=${schedule}
AccuracySec=1s

[Install]
WantedBy=timers.target
`;
  return [
    programFile(SNAPSHOT_TIMER, lines([localEtcdctl, saveSnapshot("timer", keep, sh`"$(cat ${RECORD_COPY})"`)])),
    { path: serviceFile, content: service },
    { path: timerFile, content: timer, restart: `${name}.timer` },
  ];
}

/** Whether a run of the timer that was due over 15 minutes ago has left no snapshot. Undefined if it cannot be told. */
export async function isSnapshotOverdue(node: ClusterNode, ageSeconds?: number): Promise<boolean | undefined> {
  if (!takesSnapshots(node.cluster)) return undefined;
  const script = sh`since=$(stat -c %Y ${SNAPSHOT_TIMER.timerFile}) || { echo overdue; exit 0; }
    now=$(date +%s)
    age=${ageSeconds ?? sh`$now`}
    newest=$((now - age))
    [ "$newest" -le "$since" ] || since=$newest
    ${printLateness(node.cluster.settings.snapshots.schedule)}`;
  const answer = (await node.host.attempt("check the snapshot timer", script)).stdout.trim();
  return answer === "" ? undefined : answer === "overdue";
}
