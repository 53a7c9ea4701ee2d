/** How the scheduled backups stand: for `status` from the masters' notes, and for `verify` from the bucket itself. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { isKubewrightError, unlessFails } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { BACKUP_NOTES, BACKUP_TIMER, printLateness } from "../kubeadm/timers.js";
import type { BackupStatus, Proof } from "../report.js";
import { redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import { keysOf, sendsBackups } from "./backup-timer.js";
import { bucketOf } from "./bucket.js";
import { defineTimeOf } from "./program.js";
import { withS3 } from "./s3-shell.js";

/** Ages are in seconds, by the master's own clock. */
export interface Notes {
  address: string;
  last?: { age: number; name: string };
  /** Undefined if its systemd cannot tell. */
  overdue?: boolean;
  failures: { age: number; cause: string }[];
}

async function readNotes({ cluster, host }: ClusterNode): Promise<Notes> {
  const script = sh`now=$(date +%s)
    since=$(stat -c %Y ${BACKUP_TIMER.timerFile} 2>/dev/null) || since=0
    for note in last failure unpruned; do
      [ -s ${BACKUP_NOTES}/$note ] || continue
      read -r time text <${BACKUP_NOTES}/$note
      printf '%s %s %s\n' "$note" $((now - time)) "$text"
      [ "$note" != last ] || since=$time
    done
    ${printLateness(cluster.settings.backups.schedule)} | sed 's/^/schedule /'`;
  const answers = new Answers(await host.run("look at the backups", script));
  const entries = (...keys: string[]): { age: number; text: string }[] =>
    keys
      .flatMap((key) => answers.all(key))
      .map((line) => ({ age: Math.max(0, parseInt(line)), text: redact(line.replace(/^\S+ ?/, "")) }));
  const [last] = entries("last");
  return {
    address: host.address,
    last: last && { age: last.age, name: last.text },
    overdue: answers.has("schedule") ? answers.text("schedule") === "overdue" : undefined,
    failures: entries("failure", "unpruned").map(({ age, text }) => ({ age, cause: text })),
  };
}

/** The master that knows of the newest archive decides. A new master, which knows of none, must not hide a gap. */
export function judgeBackups(all: Notes[]): BackupStatus | undefined {
  if (all.length === 0) return undefined;
  const [best] = all.filter(({ last }) => last).sort((a, b) => a.last!.age - b.last!.age);
  const ageSeconds = best?.last?.age;
  const failures = all.flatMap(({ address, failures }) =>
    failures.filter(({ age }) => age <= (ageSeconds ?? Infinity)).map(({ cause }) => `${address}: ${cause}`),
  );
  const overdue = best ? best.overdue === true : all.some((notes) => notes.overdue);
  return { name: best?.last?.name, ageSeconds, overdue, failures };
}

/** Nothing, if no backups are scheduled or none of these masters can be asked. */
export async function backupStatus(cluster: Cluster, masters: ClusterNode[]): Promise<BackupStatus | undefined> {
  if (!sendsBackups(cluster) || !cluster.record.initialised) return undefined;
  const notes = await Promise.all(masters.map((master) => unlessFails(readNotes(master))));
  return judgeBackups(notes.filter((each) => each !== undefined));
}

/** Proves from each master that it can use the bucket, and that the bucket has a current archive under the passphrase. */
export async function verifyBackups(cluster: Cluster): Promise<Proof> {
  const [bucket, { seal_id }] = await Promise.all([bucketOf(cluster), keysOf(cluster)]);
  const script = sh`systemctl -q is-active ${`${BACKUP_TIMER.name}.timer`} || fail 'Its backup timer does not run.'
    s3_prove
    s3_archives >"$work/archives"
    name=$(cut -d ' ' -f 1 "$work/archives" | grep -F -- ${`-${seal_id}.`} | tail -n 1)
    [ -n "$name" ] || fail "$s3_label has no archive of this cluster under the present passphrase."
    ${defineTimeOf}
    since=$(time_of "$name") now=$(date +%s)
    ${printLateness(cluster.settings.backups.schedule)} >"$work/lateness"
    [ "$(cat "$work/lateness")" != overdue ] || fail "The backup is overdue: the newest archive is $name."
    echo "$name"`;
  const outcomes = await Promise.all(
    cluster
      .nodes("master")
      .filter(({ member }) => member.joined)
      .map(async ({ host }): Promise<{ name?: string; fault?: string }> => {
        // The check of the nodes reports a master that is down.
        if (await host.probe()) return {};
        try {
          return { name: (await withS3(cluster, bucket, host, "check the backups", script)).trim() };
        } catch (error) {
          if (!isKubewrightError(error)) throw error;
          return { fault: `${host.address}: ${error.problem.message}` };
        }
      }),
  );
  const faults = outcomes.flatMap(({ fault }) => fault ?? []);
  if (faults.length > 0) return { result: "failed", detail: faults.join("\n") };
  const name = outcomes.find((outcome) => outcome.name)?.name;
  if (!name) return { result: "unknown", detail: "No master answers." };
  return { result: "passed", detail: `the masters can use ${bucket.label}, which has ${name}` };
}
