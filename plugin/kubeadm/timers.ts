/** The systemd timers on a master that take snapshots, send backups and renew certificates, and the files that they use. */
import { type ManagedFile, stateFolder } from "../host/system/files.js";
import { lines, type Script, sh } from "../ssh/shell.js";

export interface Timer {
  /** Of the program, the service and the timer. */
  name: string;
  program: string;
  serviceFile: string;
  timerFile: string;
  /** What else goes when the timer does. */
  belongings: string[];
}

function timerNamed(name: string, belongings: string[] = []): Timer {
  const unit = `/etc/systemd/system/${name}`;
  const program = `/usr/local/sbin/${name}`;
  return { name, program, serviceFile: `${unit}.service`, timerFile: `${unit}.timer`, belongings };
}

/** The Cluster's record, for the manifests. */
export const RECORD_COPY = "/etc/kubewright/record.json";
/** The bucket, its credentials, and the keys that seal an archive. */
export const BACKUP_CONFIG = "/etc/kubewright/backup.conf";
/** What the master knows of the last good backup, and of failures since. */
export const BACKUP_NOTES = `${stateFolder}/backup`;
/** What the renewal of certificates keeps between its runs. */
export const RENEWAL_NOTES = `${stateFolder}/renewal`;

export const SNAPSHOT_TIMER = timerNamed("kubewright-snapshot");
export const BACKUP_TIMER = timerNamed("kubewright-backup", [BACKUP_CONFIG, BACKUP_NOTES]);
export const RENEWAL_TIMER = timerNamed("kubewright-certificates", [RENEWAL_NOTES]);
export const APPROVER_TIMER = timerNamed("kubewright-approver");

/** Snapshots and archives stay. */
export function removeTimer({ name, program, serviceFile, timerFile, belongings }: Timer): Script {
  return sh`if [ -e ${timerFile} ]; then
  systemctl disable -q --now ${`${name}.timer`} || true
  systemctl stop ${`${name}.service`} || true
  systemctl reset-failed ${`${name}.service`} 2>/dev/null || true
  rm -f ${[program, serviceFile, timerFile, `/var/lib/systemd/timers/stamp-${name}.timer`]}
  systemctl daemon-reload
fi
rm -rf ${[program, ...belongings]}`;
}

export const removeTimers: Script = lines([
  ...[SNAPSHOT_TIMER, BACKUP_TIMER, RENEWAL_TIMER, APPROVER_TIMER].map(removeTimer),
  sh`rm -f ${RECORD_COPY}`,
]);

export function programFile({ program }: Timer, body: Script): ManagedFile {
  return { path: program, content: `#!/bin/sh\n# Written by kubewright.\nset -eu\n${body.text}\n`, mode: "0755" };
}

/** Defines `next_run SCHEDULE SINCE`, which prints the first Unix time after SINCE, or nothing if systemd cannot tell. */
export const defineNextRun: Script = sh`next_run() {
  next_run_at=$(LC_ALL=C systemd-analyze calendar --base-time="@$2" -- "$1" | awk '/Next elapse: [A-Z]/ { print $4, $5 }')
  [ -z "$next_run_at" ] || date -d "$next_run_at" +%s
}`;

/** Prints `overdue` if a run after `$since` was due over 15 minutes before `$now`, else `current`, or nothing. */
export function printLateness(schedule: string): Script {
  return sh`${defineNextRun}
due=$(next_run ${schedule} "$since")
if [ -z "$due" ]; then :; elif [ $((due + 900)) -lt "$now" ]; then echo overdue; else echo current; fi`;
}
