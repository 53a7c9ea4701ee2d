/** The program that a master's timer runs. It mostly finds nothing to do. */
import type { ClusterNode } from "../cluster/cluster.js";
import { localEtcdctl } from "./etcd.js";
import { JOINED } from "./membership.js";
import { ADMIN_CONF } from "../kubernetes/kubectl.js";
import { API_PORT, apiUrl } from "../settings/ranges.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { lifetimeOf } from "./renewal-lifetime.js";
import { defineLock } from "./renewal-lock.js";
import {
  defineExpiry,
  defineKubeletRenewal,
  defineRefreshCopies,
  defineRunning,
  defineSurvey,
  defineWithConfig,
  OUTCOME,
  RESTART_DUE,
  stopPrograms,
} from "./renewal-steps.js";
import { RENEWAL_NOTES } from "./timers.js";

/** The masters' API servers, as last seen. A master that has expired asks them for the lock. */
const MASTERS = `${RENEWAL_NOTES}/masters`;
/** The checksums of the admin kubeconfigs whose copies have yet to be replaced. */
const FORMER_ADMIN = `${RENEWAL_NOTES}/former-admin`;
/** The kubelet starts a container again after a pause of up to five minutes, if it had been crashing. */
const RETURN_SECONDS = 420;
/** For a container that has been killed. */
const END_SECONDS = 30;

const defineOutcomes = sh`conclude() { printf '%s %s\n' "$1" "$2" | tee ${OUTCOME}; concluded=yes; }
fail() { conclude failed "$1"; exit 1; }
defer() { conclude deferred "$1"; exit 0; }
give_way() {
  [ -n "$holder" ] || fail "The cluster's lock could not be taken."
  echo "The renewal waits for $holder."; exit 0
}
finish() {
  status=$?
  [ "$status" = 0 ] || [ -n "$concluded" ] || conclude failed "It ended with status $status."
  release_lease
}
concluded=
trap finish EXIT
trap 'exit 143' TERM`;

const ADDRESSES = 'jsonpath={range .items[*]}{.status.addresses[?(@.type=="InternalIP")].address}{"\\n"}{end}';
const POD_STATES =
  'jsonpath={range .items[*]}{.metadata.name} {.status.containerStatuses[*].ready} {.status.containerStatuses[*].containerID}{"\\n"}{end}';
const POD_SELECTOR = "tier=control-plane,component in (kube-apiserver,kube-controller-manager,kube-scheduler)";

/** Every API certificate has the name kubernetes, whichever way leads to it. */
const defineApi = ({ member }: ClusterNode): Script => sh`own_server=${apiUrl(member.nodeAddress)} server=
api() {
  NO_PROXY='*' kubectl --kubeconfig ${ADMIN_CONF} --server "$server" --tls-server-name kubernetes \
    --request-timeout 10s --cache-dir /var/cache/kubewright "$@"
}
is_ready() (server=$1; api get --raw /readyz >/dev/null 2>&1)
list_pods() { api -n kube-system get pods -l ${POD_SELECTOR} -o ${POD_STATES}; }
is_up() {
  trouble='The API server is not ready.'
  is_ready "$own_server" && pods=$(server=$own_server; list_pods 2>/dev/null) || return
  for name in $programs; do
    trouble="$name is not ready."
    id=$(running "$name" | head -n 1)
    [ -n "$id" ] && printf '%s\n' "$pods" | grep -v ' false ' | grep -q "://$id" || return
  done
}
find_api() {
  for server in "$own_server" $(cat ${MASTERS} 2>/dev/null) $(sed -n 's/^ *server: *//p' ${ADMIN_CONF}); do
    ! is_ready "$server" || return 0
  done
  server=; return 1
}
list_masters() {
  listed=$(api get nodes -l node-role.kubernetes.io/control-plane -o ${ADDRESSES}) || return
  printf '%s\n' "$listed" | awk -v port=${API_PORT} 'NF { print "https://" ($1 ~ /:/ ? "[" $1 "]" : $1) ":" port }' >${MASTERS}
}
etcd_is_well() {
  [ -e /etc/kubernetes/manifests/etcd.yaml ] || return 0
  members=$(etcdctl member list --command-timeout 10s 2>&1) &&
    ! printf '%s\n' "$members" | grep -qE ', (unstarted,|true$)' &&
    etcdctl endpoint health --cluster --dial-timeout 5s --command-timeout 10s >/dev/null 2>&1
}
masters_are_well() {
  trouble='No API server answers.'
  [ -n "$server" ] && list_masters || return
  trouble='Not all etcd members are healthy.'
  etcd_is_well || return
  for other in $(cat ${MASTERS}); do
    trouble="The API server at $other is not ready."
    is_ready "$other" || return
  done
  trouble="The control plane's pods cannot be listed."
  pods=$(list_pods) || return
  unready=$(printf '%s\n' "$pods" | awk 'NF && ($2 != "true" || / false /) { print $1; exit }')
  trouble="The pod $unready is not ready."
  [ -z "$unready" ]
}`;

const defineRenew = (dueSeconds: number): Script => sh`is_due() { [ $(($1 - $(date +%s))) -lt ${dueSeconds} ]; }
renew() {
  if is_due "$expiry"; then
    [ -s ${RESTART_DUE} ] || { echo "$expiry" >${RESTART_DUE}; sync ${RESTART_DUE}; }
    sha256sum <${ADMIN_CONF} >>${FORMER_ADMIN}
    for name in $names; do
      said=$(with_config certs renew "$name" 2>&1) ||
        fail "kubeadm could not renew $name: $(printf '%s\n' "$said" | grep -v 'stack trace' | tail -n 1)"
    done
    sync -f ${ADMIN_CONF}
    survey && ! is_due "$expiry" || fail 'kubeadm has left a certificate as it was. See: kubeadm certs check-expiration'
    echo "Renewed$names."
  fi
  if [ -e ${FORMER_ADMIN} ]; then refresh_copies ${FORMER_ADMIN}; rm ${FORMER_ADMIN}; fi
}`;

/** The note that a restart is due stays until the former containers have ended. */
const restart = sh`await() {
  deadline=$(($(date +%s) + $1))
  until "$2"; do [ "$(date +%s)" -lt "$deadline" ] || return; sleep 2; done
}
containers() { for name in $programs; do running "$name"; done; }
have_ended() { [ -z "$former" ] || ! containers | grep -qxF "$former"; }
echo Restarting $programs.
former=$(containers)
${stopPrograms}
await ${END_SECONDS} have_ended || fail 'The control plane could not be stopped, so it still has the former certificates.'
# A restarted kubelet forgets its back-off, and starts the crashed programs at once.
[ "$left" -gt 0 ] || systemctl restart kubelet
rm -f ${RESTART_DUE} ${OUTCOME}
# Quorum may have to wait for other masters that have expired.
[ -n "$server" ] || exit 0
await ${RETURN_SECONDS} is_up || fail "The control plane has not come back from its restart. $trouble"
echo The control plane is back.`;

/**
 * A master restarts only while it holds the lock, and while all masters are well, so one that does not come back halts
 * the others. Just before the expiry, waiting for a sick master would do more harm, so it goes on. etcd keeps running,
 * because it reads its certificates for each connection. An expired master can ask nobody, so it renews its files first.
 * If no API answers even then, it has nothing to disturb.
 */
export function renewalProgram(node: ClusterNode): Script {
  const { dueSeconds, urgentSeconds } = lifetimeOf(node.cluster);
  return lines([
    sh`[ -e ${JOINED} ] || exit 0
umask 077; mkdir -p ${RENEWAL_NOTES}`,
    ...[defineExpiry, defineSurvey, defineWithConfig(node), defineKubeletRenewal(node), defineRefreshCopies],
    ...[localEtcdctl, defineApi(node), defineLock(node.member.name), defineRenew(dueSeconds), defineOutcomes],
    defineRunning,
    sh`programs=$(printf '%s\n' "$programs" | grep -vx etcd || :)
defer_unless_well() { [ "$left" -lt ${urgentSeconds} ] || masters_are_well || defer "$trouble"; }

# The stop workflow has switched the kubelet off. Nothing would start the control plane again.
systemctl -q is-enabled kubelet || systemctl -q is-active kubelet || exit 0

if kubelet_has_expired; then
  ! is_held_here || give_way
  renew_kubelet || fail "The kubelet's certificate has expired, and could not be renewed."
  echo "Renewed the kubelet's certificate."
fi

survey || fail "$unreadable holds no certificate that can be read."
[ -n "$names" ] || exit 0
in_use=$(cat ${RESTART_DUE} 2>/dev/null || :); in_use=\${in_use:-$expiry}
if [ ! -s ${RESTART_DUE} ] && ! is_due "$expiry"; then
  if [ -e ${OUTCOME} ] && is_up; then rm ${OUTCOME}; fi
  [ -n "$(find ${MASTERS} -mmin -1440 2>/dev/null)" ] || { find_api && list_masters; } || :
  exit 0
fi

left=$((in_use - $(date +%s)))
! is_held_here || give_way
[ "$left" -gt 0 ] || renew
if find_api; then
  if is_held "$(read_lease)"; then give_way; fi
  defer_unless_well
  take_lease || give_way
elif [ "$left" -gt 0 ]; then
  defer 'No API server answers.'
fi
lock_machine || give_way

defer_unless_well
[ "$left" -le 0 ] || systemctl -q is-active kubelet || defer 'The kubelet is not running.'
renew`,
    restart,
  ]);
}
