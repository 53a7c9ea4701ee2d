/** etcd snapshots that stay on a master. */
import type { Place } from "../cluster/cluster.js";
import { localEtcdctl } from "../cluster/etcd.js";
import { stateFolder } from "../host/files.js";
import { type Script, sh } from "../ssh/shell.js";

export const SNAPSHOTS = `${stateFolder}/snapshots`;

/**
 * Saves LABEL-TIME-RANDOM.db with `etcdctl`, prints its path, and keeps the newest `keep` of that label. The new one
 * always stays, even if a clock that was set back makes it look old.
 */
export function saveSnapshot(label: string, keep: number, folder = SNAPSHOTS): Script {
  return sh`umask 077; mkdir -p ${folder}; cd ${folder}
exec 8>.lock; flock 8
rm -f .draft.*
draft=$(mktemp .draft.XXXXXX)
name=${label}-$(date -u +%Y%m%dT%H%M%SZ)-\${draft##*.}.db
etcdctl --endpoints https://127.0.0.1:2379 --command-timeout 20m snapshot save "$draft" >&2 || { rm -f .draft.*; exit 1; }
mv "$draft" "$name"
find . -maxdepth 1 -name ${`${label}-????????T??????Z-??????.db`} ! -name "$name" -printf '%T@ %f\n' |
  sort -rn | tail -n +${keep} | while read -r _ old; do rm -f "./$old"; done
echo ${folder}/"$name"`;
}

/** Takes a snapshot from this master's own member, and returns its path on the master. */
export async function takeSnapshot(
  { cluster, host }: Place,
  label: string,
  keep = cluster.settings.snapshots.keep,
): Promise<string> {
  const script = sh`${localEtcdctl}
    ${saveSnapshot(label.replace(/[^\w.-]/g, "_"), keep)}`;
  return (await host.run("take an etcd snapshot", script)).trim();
}
