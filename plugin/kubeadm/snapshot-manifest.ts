/** The manifest of an etcd snapshot: all else that a restore needs. A master writes it, whoever has asked for the snapshot. */
import type { Cluster } from "../cluster/cluster.js";
import type { ClusterRecord } from "../cluster/record.js";
import { KEY_LOST, keyIsOnDisk } from "../hardening/encryption.js";
import { stateFolder } from "../host/system/files.js";
import { type Script, sh } from "../ssh/shell.js";
import { printMasterFiles, printVersion } from "./master-files.js";

/** The manifests of the snapshots that stay on a master. They hold keys, so they are kept apart from the snapshots. */
export const SNAPSHOT_MANIFESTS = `${stateFolder}/snapshot-manifests`;

/** A copy of the record without locks, turns and other state of running workflows. */
export function withoutExecutionState(record: ClusterRecord): ClusterRecord {
  const lasting = { ...structuredClone(record), turns: {}, lock: { revisions: [] } };
  for (const key of ["refusal", "upgrading", "tokenChecked", "restore"] as const) delete lasting[key];
  return lasting;
}

/** The part of a manifest that a master cannot find out by itself. */
export function recordText({ ctx, record }: Cluster): string {
  return JSON.stringify({ deployment: ctx.deploymentId, record: withoutExecutionState(record) });
}

/**
 * Defines `with_keys COMMAND`, which runs a command that takes a snapshot, and sets `$keys` to the files that go with
 * it. A key rotation changes those while the cluster runs, and then the command runs again. Without the key to
 * its Secrets a snapshot is refused, since it would push those that can be restored out of the retention.
 * `manifest SNAPSHOT RECORD_TEXT` prints the manifest, as one line of JSON.
 */
export const defineManifest: Script = sh`master_files() {
${printMasterFiles}
}
with_keys() {
  for _ in 1 2 3; do
    ${keyIsOnDisk} || { echo error: ${KEY_LOST} >&2; return 1; }
    keys=$(master_files)
    "$@" || return 1
    [ "$keys" != "$(master_files)" ] || return 0
  done
  echo "error: The master's keys kept changing during the snapshot." >&2; return 1
}
manifest() {
  printf '{"takenAt":%s,"version":"%s","snapshot":{"bytes":%s,"sha256":"%s"},"files":{%s},%s\n' \
    "$(stat -L -c %Y "$1")" "$(${printVersion} | cut -d ' ' -f 2)" "$(stat -L -c %s "$1")" "$(sha256sum <"$1" | cut -c1-64)" \
    "$(printf '%s\n' "$keys" | sed -nE 's/[\\"]/\\&/g; s/^file ([^:]*):(.*)/"\2":"\1"/p' | paste -sd , -)" "\${2#?}"
}`;
