/** The systemd timer behind the `snapshots` setting. */
import type { ClusterNode } from "../cluster/cluster.js";
import { hasStackedEtcd, localEtcdctl } from "./etcd.js";
import { KubewrightError } from "../errors.js";
import { changedPaths, diffFiles, type ManagedFile, syncFiles } from "../host/system/files.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { saveSnapshot } from "./snapshot.js";

const TIMER = "kubewright-snapshot.timer";
const PROGRAM = "/usr/local/sbin/kubewright-snapshot";
const SERVICE_FILE = "/etc/systemd/system/kubewright-snapshot.service";
const TIMER_FILE = `/etc/systemd/system/${TIMER}`;

/** The snapshots stay. */
export const removeTimer: Script = sh`if [ -e ${TIMER_FILE} ]; then
  systemctl disable -q --now ${TIMER} || true
  rm -f ${[PROGRAM, SERVICE_FILE, TIMER_FILE]}
  systemctl daemon-reload
fi`;

function timerFiles({ cluster }: ClusterNode): ManagedFile[] {
  const { schedule, keep } = cluster.settings.snapshots;
  if (!schedule || !hasStackedEtcd(cluster)) return [];
  const program = lines([localEtcdctl, saveSnapshot("timer", keep)]).text;
  const service = `[Unit]
Description=Snapshot of this master's etcd member
After=kubelet.service

[Service]
Type=oneshot
ExecStart=${PROGRAM}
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
    { path: PROGRAM, content: `#!/bin/sh\n# Written by kubewright.\nset -eu\n${program}\n`, mode: "0755" },
    { path: SERVICE_FILE, content: service },
    { path: TIMER_FILE, content: timer, restart: TIMER },
  ];
}

/** Only systemd knows its calendar times, so a master is asked. Changes nothing. */
export async function checkSchedule({ cluster, host }: ClusterNode): Promise<void> {
  const { schedule } = cluster.settings.snapshots;
  if (!schedule) return;
  const { code } = await host.attempt("check the snapshot schedule", sh`systemd-analyze calendar -- ${schedule}`);
  if (code === 0) return;
  throw new KubewrightError({
    code: "bad-setting",
    message: `snapshots.schedule: systemd does not know the calendar time "${schedule}".`,
    advice: 'Use one such as daily, hourly or "*-*-* 03:00". `systemd-analyze calendar` tries it out.',
    input: "snapshots",
  });
}

/** Whether a run of the timer that was due over 15 minutes ago has left no snapshot. Undefined if it cannot be told. */
export async function isSnapshotOverdue(node: ClusterNode, ageSeconds?: number): Promise<boolean | undefined> {
  if (timerFiles(node).length === 0) return undefined;
  const script = sh`since=$(stat -c %Y ${TIMER_FILE}) || { echo overdue; exit 0; }
    now=$(date +%s)
    age=${ageSeconds ?? sh`$now`}
    newest=$((now - age))
    [ "$newest" -le "$since" ] || since=$newest
    due=$(LC_ALL=C systemd-analyze calendar --base-time="@$since" -- ${node.cluster.settings.snapshots.schedule} |
      awk '/Next elapse: [A-Z]/ { print $4, $5 }')
    [ -n "$due" ] || exit 0
    if [ $(($(date -d "$due" +%s) + 900)) -lt "$now" ]; then echo overdue; else echo current; fi`;
  const answer = (await node.host.attempt("check the snapshot timer", script)).stdout.trim();
  return answer === "" ? undefined : answer === "overdue";
}

/** Installs, changes or removes this master's timer. No part of Kubernetes restarts. */
export async function syncTimer(node: ClusterNode): Promise<void> {
  const files = timerFiles(node);
  await checkSchedule(node);
  const script = files.length > 0 ? lines([syncFiles(files), sh`systemctl enable -q --now ${TIMER}`]) : removeTimer;
  await node.host.run("set the snapshot timer", script);
}

/** What `syncTimer` would change, in words. */
export async function timerDrift(node: ClusterNode): Promise<string[]> {
  const files = timerFiles(node);
  const script =
    files.length > 0
      ? lines([
          diffFiles(files),
          sh`systemctl -q is-active ${TIMER} && systemctl -q is-enabled ${TIMER} || echo changed state`,
        ])
      : sh`[ ! -e ${TIMER_FILE} ] || echo changed state`;
  if (changedPaths(await node.host.run("look at the snapshot timer", script)).length === 0) return [];
  return [`${files.length > 0 ? "set" : "remove"} the snapshot timer`];
}
