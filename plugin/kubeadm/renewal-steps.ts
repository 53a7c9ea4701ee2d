/** The shell functions with which a master renews its certificates, by its timer or in a workflow. */
import type { ClusterNode } from "../cluster/cluster.js";
import { CRI_SOCKET } from "../host/runtime/containerd.js";
import { clusterConfiguration } from "./config.js";
import { PKI } from "./pki.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import { type Script, sh } from "../ssh/shell.js";
import { lifetimeOf } from "./renewal-lifetime.js";
import { RENEWAL_NOTES } from "./timers.js";

/** One line: `failed` or `deferred`, and why. */
export const OUTCOME = `${RENEWAL_NOTES}/outcome`;
/** From a renewal until the restart, it holds the expiry of the certificates that the programs still use. */
export const RESTART_DUE = `${RENEWAL_NOTES}/restart-due`;
/** The SSH users, who may be missing from /etc/passwd. */
export const USERS = `${RENEWAL_NOTES}/users`;

export const KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/**
 * `expiry_of FILE` prints the Unix time at which a certificate, or the one in a kubeconfig, expires. A machine may lack
 * openssl, and needs none: a certificate holds its two dates as plain digits, ahead of its key.
 */
export const defineExpiry: Script = sh`expiry_of() {
  case $1 in
    *.conf) sed -n 's/^ *client-certificate-data: *//p' "$1" | head -n 1 | base64 -d ;;
    *) cat "$1" ;;
  esac | awk '/BEGIN CERTIFICATE/ { inside = 1; next } /END CERTIFICATE/ { exit } inside' | base64 -di |
    LC_ALL=C tr -c '0-9Z' '\n' | grep -oE '^([0-9]{2})?[0-9]{12}Z' |
    sed -nE '2 { s/^.{13}$/20&/; s/(....)(..)(..)(..)(..)(..)Z/\1-\2-\3 \4:\5:\6/p }' |
    { read -r date && date -u -d "$date" +%s; }
}`;

const KUBECONFIGS = ["admin", "super-admin", "controller-manager", "scheduler"].map((name) => `${name}.conf`);

/** kubeadm's name for a certificate, its file, and its CA. */
const CERTIFICATES = [
  ...["apiserver", "apiserver-kubelet-client"].map((name) => `${name}:pki/${name}.crt:ca`),
  ...KUBECONFIGS.map((name) => `${name}:${name}:ca`),
  "front-proxy-client:pki/front-proxy-client.crt:front-proxy-ca",
  "apiserver-etcd-client:pki/apiserver-etcd-client.crt:etcd/ca",
  ...["server", "peer", "healthcheck-client"].map((name) => `etcd-${name}:pki/etcd/${name}.crt:etcd/ca`),
];

/**
 * `survey` sets `names` to the certificates that this master can renew, and `expiry` to the first of their ends. One
 * whose CA has no key here belongs to an external CA. A kubeconfig that holds no certificate is its owner's.
 */
export const defineSurvey: Script = sh`survey() {
  names= expiry=
  for entry in ${CERTIFICATES}; do
    file=\${entry#*:}; file=/etc/kubernetes/\${file%:*}
    [ -f "$file" ] && [ -f ${PKI}/"\${entry##*:}.key" ] || continue
    case $file in *.conf) grep -q client-certificate-data: "$file" || continue ;; esac
    ends=$(expiry_of "$file") || { unreadable=$file; return 1; }
    names="$names \${entry%%:*}"
    [ -n "$expiry" ] && [ "$expiry" -le "$ends" ] || expiry=$ends
  done
}`;

/**
 * `with_config WORDS` runs kubeadm with all that a renewal needs to know, so that it asks neither the cluster nor the
 * internet. The release is the machine's own, so an upgrade changes nothing here.
 */
export function defineWithConfig({ cluster, member }: ClusterNode): Script {
  const { apiVersion, kind, encryptionAlgorithm } = clusterConfiguration(cluster);
  const init = {
    apiVersion,
    kind: "InitConfiguration",
    localAPIEndpoint: { advertiseAddress: member.nodeAddress },
    nodeRegistration: { name: member.name, criSocket: CRI_SOCKET },
  };
  const certificateValidityPeriod = `${lifetimeOf(cluster).seconds}s`;
  return sh`with_config() {
  printf '%skubernetesVersion: %s\n' ${toYaml([init, { apiVersion, kind, encryptionAlgorithm, certificateValidityPeriod }])} \
    "$(kubeadm version -o short)" | kubeadm "$@" --config /dev/stdin
}`;
}

/**
 * A kubelet renews its own certificate, but not once that has expired. It then does not even start, and nor does the
 * control plane. It needs `expiry_of` and `with_config`.
 */
export function defineKubeletRenewal({ member }: ClusterNode): Script {
  return sh`kubelet_has_expired() {
  [ -f ${KUBELET_CERTIFICATE} ] && [ -f ${PKI}/ca.key ] && ends=$(expiry_of ${KUBELET_CERTIFICATE}) && [ "$ends" -le "$(date +%s)" ]
}
renew_kubelet() (
  umask 077
  issued=$(with_config kubeconfig user --org system:nodes --client-name ${`system:node:${member.name}`}) || exit
  file=$(dirname ${KUBELET_CERTIFICATE})/kubelet-client-$(date +%F-%H-%M-%S).pem
  for part in certificate key; do
    printf '%s\n' "$issued" | sed -n "s/^ *client-$part-data: *//p" | base64 -d || exit
  done >"$file"
  expiry_of "$file" >/dev/null && sync "$file" && ln -sf "$file" ${KUBELET_CERTIFICATE} || exit
  systemctl reset-failed kubelet 2>/dev/null || :
  systemctl restart kubelet
)`;
}

/**
 * `refresh_copies SUMS` replaces each `~/admin.conf` and `~/.kube/config` whose checksum is in the file SUMS, so only
 * those who had the former credentials get the new ones. A home folder may hold links, so it is used with its user's rights.
 */
export const defineRefreshCopies: Script = sh`refresh_copies() {
  { cat /etc/passwd; for user in $(cat ${USERS} 2>/dev/null); do getent passwd "$user" || :; done; } | sort -u |
    while IFS=: read -r _ _ uid gid _ home _; do
      for copy in "$home/admin.conf" "$home/.kube/config"; do
        sum=$({ as_owner '[ -f "$0" ] && [ -s "$0" ] && [ ! -L "$0" ] && head -c 100000 "$0"' </dev/null 2>/dev/null || echo none; } | sha256sum)
        grep -qxF "$sum" "$1" || continue
        as_owner 'umask 077; cat >"$0.new" && mv -f "$0.new" "$0"' </etc/kubernetes/admin.conf || echo "$copy was not refreshed."
      done
    done
}
as_owner() { timeout 20 setpriv --reuid "$uid" --regid "$gid" --clear-groups sh -c "$1" "$copy"; }`;

/** Sets `programs` to those of the control plane, and defines `running NAME`, which prints one's running containers. */
export const defineRunning = sh`running() {
  ctr -n k8s.io containers ls -q "labels.\"io.kubernetes.container.name\"==$1,labels.\"io.kubernetes.pod.name\"~=^$1-,labels.\"io.kubernetes.pod.namespace\"==kube-system" |
    while read -r id; do ctr -n k8s.io tasks ls | awk -v id="$id" '$1 == id && $3 == "RUNNING" { print id }'; done
}
programs=$(cd /etc/kubernetes/manifests; for name in kube-controller-manager kube-scheduler kube-apiserver etcd; do [ ! -e "$name.yaml" ] || echo "$name"; done)`;

/** Not all of these programs read new certificates while they run. An API server with open watches takes a minute to end. */
export const stopPrograms = sh`for name in $programs; do
  for id in $(running "$name"); do
    ctr -n k8s.io tasks kill "$id" 2>/dev/null || continue
    for round in $(seq 20); do running "$name" | grep -qx "$id" || continue 2; sleep 0.25; done
    ctr -n k8s.io tasks kill -s KILL "$id" 2>/dev/null || true
  done
done`;
