/** The program that sends a backup from a master. It needs a POSIX shell, coreutils, gzip, curl and openssl. */
import type { RestorePlan } from "../cluster/record.js";
import { localEtcdctl } from "../kubeadm/etcd.js";
import { PKI, SHARED_PKI } from "../kubeadm/pki.js";
import { defineManifest } from "../kubeadm/snapshot-manifest.js";
import { BACKUP_CONFIG, BACKUP_NOTES, defineNextRun, RECORD_COPY } from "../kubeadm/timers.js";
import { type Script, sh } from "../ssh/shell.js";
import { defineSeal } from "./master-encryption.js";
import { defineS3, startWork } from "./s3-shell.js";

/**
 * `scheduled` sends an archive unless the bucket has one of this period, and then prunes. `now` does so in any case.
 * `missing` is like `scheduled`, but deletes nothing: after a restore, any of the old archives may yet be needed.
 */
export type BackupMode = "scheduled" | "now" | "missing";

const LOCK = "/kubewright/backup";
const RESTORED = "/kubewright/restored";

/**
 * Notes the time of a restore in the restored data. A master from before it may come back with a quorum of its own.
 * The next run puts that time into the bucket, and from then on such a master neither sends nor prunes.
 */
export function markRestored({ id }: RestorePlan): Script {
  return sh`${localEtcdctl}
    etcdctl --command-timeout 60s put ${RESTORED} ${id.split("-")[0]}`;
}

/** Defines `time_of NAME`, which prints the Unix time in an archive's name. */
export const defineTimeOf: Script = sh`time_of() {
  date -u -d "$(printf %s "$1" | sed -E 's/^(........)T(..)(..)(..)Z.*/\1 \2:\3:\4/')" +%s
}`;

/**
 * The snapshot and the archive are files without a name, so not even a power cut leaves them behind. etcdctl writes to
 * PATH.part and renames that, and a link leads it there.
 */
const defineSteps = sh`note() { printf '%s\n' "$2" >"$notes/.$1.$$"; mv -f "$notes/.$1.$$" "$notes/$1"; }
take_snapshot() {
  rm -f "$work/snapshot"; ln -s "/proc/$$/fd/8" "$work/snapshot.part"
  etcdctl --command-timeout 20m snapshot save "$work/snapshot" >"$work/etcd" 2>&1 ||
    fail "etcd gave no snapshot: $(tail -n 1 "$work/etcd")"
  [ "$(head -c -32 "$work/snapshot" | sha256)" = "$(tail -c 32 "$work/snapshot" | hex)" ] ||
    fail "The snapshot does not match etcd's own checksum."
}
content() { cat "$work/manifest" "$work/snapshot"; }
send() {
  for key in ${SHARED_PKI}; do
    [ -s ${PKI}/"$key" ] || fail "A restore would need "${PKI}"/$key, which this master lacks."
  done
  record=$(cat ${RECORD_COPY})
  exec 8>"$notes/.snapshot.$$" 9>"$notes/.archive.$$"; rm "$notes/.snapshot.$$" "$notes/.archive.$$"
  archive=/proc/$$/fd/9
  with_keys take_snapshot
  manifest "$work/snapshot" "$record" >"$work/manifest"
  seal content "$archive"
  exec 8>&-
  s3 PUT "$s3_folder$1" '' "$archive"
  s3_archives >"$work/archives"
  grep -qxF "$1 $(stat -L -c %s "$archive")" "$work/archives" || fail "$s3_label took $1, but does not list it whole."
}
prune() {
  for old in $(cut -d ' ' -f 1 "$work/archives" | grep -vxF "$1" | sort -r | tail -n "+$keep"); do
    s3 DELETE "$s3_folder$old" '' || return 1
    echo "Deleted $old"
  done
}
check_restores() {
  ours=$(etcdctl --command-timeout 30s get ${RESTORED} --print-value-only)
  s3_list restored- 'restored-[0-9]{8}T[0-9]{6}Z' >"$work/restores"
  known=$(tail -n 1 "$work/restores" | cut -d ' ' -f 1)
  [ "$(printf '%s\n' "$known" "restored-$ours" | sort | tail -n 1)" = "restored-$ours" ] ||
    fail "This master has the data from before a restore, as the object $s3_folder$known shows."
  [ -n "$ours" ] && [ "$known" != "restored-$ours" ] || return 0
  echo "The cluster was restored at $ours." >"$work/restored"
  s3 PUT "\${s3_folder}restored-$ours" '' "$work/restored"
}
back_up() {
  check_restores
  s3_archives >"$work/archives"
  name=$(cut -d ' ' -f 1 "$work/archives" | grep -F -- "-$seal_id." | tail -n 1)
  due=
  if [ -n "$name" ] && [ "$1" != now ]; then due=$(next_run "$schedule" "$(time_of "$name")"); fi
  if [ -n "$due" ] && [ "$due" -gt "$(date +%s)" ]; then
    note last "$(time_of "$name") $name"
    echo "The bucket has this period's backup: $name"
    return
  fi
  name=$(date -u +%Y%m%dT%H%M%SZ)-$seal_id.kwb
  send "$name"
  note last "$(time_of "$name") $name"
  rm -f "$notes/unpruned"
  echo "Sent $name"
  if [ "$1" != missing ] && ! prune "$name" 2>"$work/unpruned"; then
    cat "$work/unpruned" >&2
    note unpruned "$(date +%s) Old archives stay. $(sed -n 's/^error: //p' "$work/unpruned")"
  fi
}`;

/**
 * Every master runs it at the same time. They take turns under a lock in etcd, which a master that dies gives up
 * within its lease, and the first to succeed leaves nothing to do for the others. A member that is cut off from the
 * quorum gets no turn, so its stale data is never sent.
 */
export const backupProgram: Script = sh`${startWork}
. ${BACKUP_CONFIG}
notes=${BACKUP_NOTES}; mkdir -p "$notes"
${localEtcdctl}
${defineS3}
${defineSeal}
${defineManifest}
${defineNextRun}
${defineTimeOf}
${defineSteps}
case \${1:-} in
  locked) back_up "$2"; exit ;;
  scheduled | now | missing) ;;
  *) fail "Usage: $0 scheduled|now|missing" ;;
esac
if ! said=$(etcdctl --command-timeout 30s get ${LOCK} 2>&1); then
  said="error: etcd does not answer: $(printf '%s\n' "$said" | tail -n 1)"
elif said=$(etcdctl lock --ttl 30 ${LOCK} "$0" locked "$1" 2>&1); then
  rm -f "$notes/failure"
  printf '%s\n' "$said"
  exit
fi
printf '%s\n' "$said" >&2
cause=$(printf '%s\n' "$said" | sed -n 's/^error: //p' | tail -n 1)
note failure "$(date +%s) \${cause:-$(printf '%s\n' "$said" | tail -n 2 | tr '\n' ' ')}"
exit 1`;
