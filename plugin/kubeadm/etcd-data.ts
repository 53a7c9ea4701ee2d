/** Scripts for the data of a stopped etcd member. They learn its folder, name and image from its static pod. */
import { defineFindEtcd } from "./etcd.js";
import { type Script, sh } from "../ssh/shell.js";
import { MANIFESTS } from "./master-files.js";
import type { RestorePlan } from "../cluster/record.js";
import { stateFolder } from "../host/system/files.js";

/** Where the seed holds an archive's content until it has been restored. */
export const STAGE = `${stateFolder}/restore`;

export const REPLACED = `${stateFolder}/replaced`;

export const keptFolder = ({ id }: RestorePlan): string => `${REPLACED}/${id}`;

const POD = `${MANIFESTS}/etcd.yaml`;

/** Sets `$data` and `$image`. */
export const findData: Script = sh`etcd_flag() { sed -n "s/^ *- --$1=//p" ${POD} 2>/dev/null || true; }
data=$(etcd_flag data-dir); data=\${data:-/var/lib/etcd}
image=$(sed -n 's/^ *image: //p' ${POD} 2>/dev/null || true)`;

/** Images of etcd 3.5 may lack etcdutl, but there etcdctl has the same commands. */
const defineEtcdutl = sh`etcdutl() (
  root=${STAGE}/image
  release() { ctr -n k8s.io images unmount --rm "$root" >/dev/null 2>&1 || true; rmdir "$root" 2>/dev/null || true; }
  release; mkdir -p "$root"; trap release EXIT
  ctr -n k8s.io images mount "$image" "$root" >/dev/null || exit 1
  for name in etcdutl etcdctl; do for folder in usr/local/bin usr/bin bin; do
    if [ -x "$root/$folder/$name" ]; then "$root/$folder/$name" "$@"; exit; fi
  done; done
  echo "error: the image $image has neither etcdutl nor etcdctl" >&2; exit 1
)`;

/** Prints `revision N`, unless the member's database is unsound. A running etcd locks it, so a copy is read. */
export const printRevision: Script = sh`${findData}
${defineEtcdutl}
umask 077; mkdir -p ${STAGE}; trap ${`rm -f ${STAGE}/probe.db`} EXIT
cp "$data/member/snap/db" ${STAGE}/probe.db
etcdutl snapshot status ${STAGE}/probe.db -w json | sed -n 's/.*"revision":\([0-9]*\).*/revision \1/p'`;

/** etcd goes last and gently, so that it writes out what it has applied. Other pods keep running. */
export const stopControlPlane = sh`systemctl stop kubelet 2>/dev/null || true
tasks_of() {
  for task in $(ctr -n k8s.io containers ls -q "labels.\"io.kubernetes.container.name\"==$1,labels.\"io.kubernetes.pod.namespace\"==kube-system" 2>/dev/null); do
    ctr -n k8s.io tasks ls | awk -v task="$task" '$1 == task && $3 == "RUNNING" { print $1 }'
  done
}
end_tasks() {
  for task in $(tasks_of "$1"); do ctr -n k8s.io tasks kill -s "$2" "$task" 2>/dev/null || true; done
  for _ in $(seq 100); do [ -n "$(tasks_of "$1")" ] || return 0; sleep 0.2; done
  return 1
}
for name in kube-apiserver kube-controller-manager kube-scheduler; do end_tasks "$name" KILL; done
end_tasks etcd TERM || end_tasks etcd KILL
${defineFindEtcd}
if find_etcd >/dev/null; then
  systemctl start kubelet; echo 'error: etcd could not be stopped' >&2; exit 1
fi`;

/** Stops the control plane, and copies its data and /etc/kubernetes, once. If that fails, it starts again. */
export function keepData(plan: RestorePlan): Script {
  return sh`${findData}
kept=${keptFolder(plan)}
systemctl start containerd
${stopControlPlane}
if [ -d "$data/member" ] && [ ! -d "$kept" ]; then
  rm -rf "$kept.part"; (umask 077; mkdir -p "$kept.part/etcd")
  cp -a "$data/member" "$kept.part/etcd/" && cp -a /etc/kubernetes "$kept.part/" && sync -f "$kept.part" ||
    { rm -rf "$kept.part"; systemctl start kubelet; echo "error: the data could not be copied to $kept" >&2; exit 1; }
  mv "$kept.part" "$kept"
fi`;
}

/**
 * Makes this member a cluster of its own from a database. The revision jumps ahead and counts as compacted, so that
 * every watcher lists again in place of trusting its cache.
 */
export function restoreData(plan: RestorePlan, database: string): Script {
  return sh`${findData}
${defineEtcdutl}
peer=$(etcd_flag initial-advertise-peer-urls); name=$(etcd_flag name)
(umask 077; mkdir -p "$data"); rm -rf "$data/.restored" "$data/.old"
etcdutl snapshot restore ${database} --data-dir "$data/.restored" --name "$name" --initial-cluster "$name=$peer" \
  --initial-advertise-peer-urls "$peer" --initial-cluster-token ${plan.id} \
  --bump-revision ${plan.revisionBump} --mark-compacted ${plan.source === "survivor" && "--skip-hash-check"}
if [ -d "$data/member" ]; then mv "$data/member" "$data/.old"; fi
mv "$data/.restored/member" "$data/member"
rm -rf "$data/.restored" "$data/.old"; sync -f "$data"`;
}
