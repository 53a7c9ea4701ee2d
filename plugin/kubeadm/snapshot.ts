/** etcd snapshots on a master. */
import { randomUUID } from "node:crypto";
import type { ClusterNode } from "../cluster/cluster.js";
import { localEtcdctl } from "./etcd.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { SNAPSHOTS } from "../host/system/snapshots.js";
import { defineManifest, recordText, SNAPSHOT_MANIFESTS } from "./snapshot-manifest.js";

/** A little longer than a download may take. */
const HOLD_SECONDS = 5 * 3600;

const saveDraft = sh`${defineManifest}
with_keys etcdctl --command-timeout 20m snapshot save "$draft" >&2 || { rm -f .draft.*; exit 1; }`;

/**
 * Saves LABEL-TIME-RANDOM.db with `etcdctl`, prints its path, and keeps the newest `keep` of that label. The new one
 * always stays, even if a clock that was set back makes it look old. `record` is a shell word with `recordText`.
 */
export function saveSnapshot(
  label: string,
  keep: number,
  record: Script,
  { folder = SNAPSHOTS, manifests = SNAPSHOT_MANIFESTS } = {},
): Script {
  return sh`umask 077; mkdir -p ${folder} ${manifests}; cd ${folder}
exec 8>.lock; flock 8
rm -f .draft.*
draft=$(mktemp .draft.XXXXXX)
name=${label}-$(date -u +%Y%m%dT%H%M%SZ)-\${draft##*.}.db
${saveDraft}
manifest "$draft" ${record} >${manifests}/"$name.json" || { rm -f .draft.*; exit 1; }
mv "$draft" "$name"
find . -maxdepth 1 -name ${`${label}-????????T??????Z-??????.db`} ! -name "$name" -printf '%T@ %f\n' |
  sort -rn | tail -n +${keep} | while read -r _ old; do rm -f "./$old"; done
for file in ${manifests}/*.json; do [ -e "$(basename "$file" .json)" ] || rm -f "$file"; done
echo ${folder}/"$name"`;
}

/**
 * Saves a snapshot that has no name, and prints a path at which root can read it, and then its manifest. Only the
 * standard input of a systemd unit holds it, so it is gone once that unit is stopped, runs out of time or the machine
 * restarts.
 */
export function holdSnapshot(unit: string, record: Script, folder = SNAPSHOTS): Script {
  return sh`systemctl stop ${unit} 2>/dev/null || true
umask 077; mkdir -p ${folder}; cd ${folder}
exec 8>.lock; flock 8
rm -f .draft.* backup-????????T??????Z-??????.db
trap 'rm -f .draft.*' EXIT; trap 'exit 1' HUP INT PIPE TERM
draft=$(mktemp .draft.XXXXXX)
${saveDraft}
systemd-run --quiet --collect --unit ${unit} --property Type=exec --property RuntimeMaxSec=${HOLD_SECONDS} \
  --property "StandardInput=file:$PWD/$draft" sleep infinity
echo "/proc/$(systemctl show --value -p MainPID ${unit})/fd/0"
manifest "$draft" ${record}`;
}

/** Lends `use` the path of a new snapshot on the master, and its manifest. However that ends, no file is left. */
export async function withSnapshot<T>(
  { cluster, host }: ClusterNode,
  use: (path: string, manifest: string) => Promise<T>,
): Promise<T> {
  const unit = `kubewright-backup-${randomUUID()}`;
  try {
    const script = lines([localEtcdctl, holdSnapshot(unit, sh`${recordText(cluster)}`)]);
    const [path = "", manifest = ""] = (await host.run("take an etcd snapshot", script)).trim().split("\n");
    return await use(path, manifest);
  } finally {
    // A master that has gone silent must not hide the outcome. The unit ends by itself.
    await host.attempt("drop the snapshot", sh`systemctl stop ${unit}`).catch(() => undefined);
  }
}

/** Takes a snapshot from this master's own member, and returns its path on the master. */
export async function takeSnapshot({ cluster, host }: ClusterNode, label: string): Promise<string> {
  const script = sh`${localEtcdctl}
    ${saveSnapshot(label.replace(/[^\w.-]/g, "_"), cluster.settings.snapshots.keep, sh`${recordText(cluster)}`)}`;
  return (await host.run("take an etcd snapshot", script)).trim();
}
