/** Cuts the pauses between the end of a control plane's process and the start of its successor, which last minutes in all. */
import type { ClusterNode } from "../cluster/cluster.js";
import { API_PORT } from "../settings/ranges.js";
import { lastLines } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { iptablesFor, startHelper, stopHelper } from "./helper-unit.js";

const UNIT = "kubewright-restarts";
/** How long an API server that has closed its port may go on with its requests. */
const DRAIN_SECONDS = 5;
const ETCD_START_SECONDS = 20;

export const apiSockets = sh`sport = ${`:${API_PORT}`}`;

/** Prints the process of the API server that listens on this machine, if one does. */
export const printApiServer = sh`ss -Hltnp ${apiSockets} | sed -nE 's/.*"kube-apiserver",pid=([0-9]+).*/\1/p' | head -n 1`;

/**
 * Returns when the process `$server` has ended. An API server that is told to end closes its port, and then waits for its
 * clients' watches, which never end. The kubelet would kill it after 30 s. A second signal ends it at once.
 */
export const awaitEndOfServer = sh`closed=0
while grep -qsx kube-apiserver "/proc/$server/comm"; do
  [ -n "$(ss -Hltn ${apiSockets})" ] || [ $((closed += 1)) -le ${2 * DRAIN_SECONDS} ] || kill "$server" || :
  sleep 0.5
done`;

const endClosedServers = sh`while sleep 1; do
server=$(${printApiServer})
${awaitEndOfServer}
done`;

/**
 * Succeeds if a restart would start the same kubelet again. With preinstalled programs the new release's is on the disk
 * already, and it may refuse the flags that kubeadm has yet to remove.
 */
export const kubeletIsUnchanged = sh`[ "/proc/$(systemctl show -p MainPID --value kubelet)/exe" -ef "$(command -v kubelet)" ]`;

/**
 * A running kubelet starts a static pod's successor 10 to 15 s late, and a restarted one at once. Before it starts etcd,
 * it would also wait half a minute for the API server, which waits for etcd. So that request is refused instead.
 */
function startSuccessors(refusal: (verb: string) => Script): Script {
  return sh`follow() {
  manifest=/etc/kubernetes/manifests/$1.yaml
  while sleep 1; do
    seen=$(stat -c %z "$manifest") && pid=$(pgrep -nx "$2") || continue
    while [ -d "/proc/$pid" ]; do sleep 0.3; done
    now=$(stat -c %z "$manifest") && [ "$now" != "$seen" ] || continue
    ${kubeletIsUnchanged} || continue
    [ "$1" != etcd ] || ${refusal("-I")}
    systemctl try-restart kubelet
    [ "$1" = etcd ] || continue
    for _ in $(seq ${ETCD_START_SECONDS}); do sleep 1; pgrep -x etcd && break; done
    ${refusal("-D")}
  done >/dev/null 2>&1
}
follow etcd etcd &
follow kube-apiserver kube-apiserver &
follow kube-controller-manager kube-controller &
follow kube-scheduler kube-scheduler &`;
}

/** Runs `work`, in which kubeadm replaces this master's static pods. Without the helper it would only take longer. */
export async function withPromptRestarts(node: ClusterNode, work: () => Promise<void>): Promise<void> {
  const { member, host } = node;
  if (member.role !== "master") return work();
  const refusal = (verb: string): Script =>
    sh`${iptablesFor(member.nodeAddress)} ${verb} OUTPUT -o lo -p tcp --dport ${API_PORT} -m comment --comment ${UNIT} -j REJECT --reject-with tcp-reset`;
  const script = startHelper(
    UNIT,
    lines([startSuccessors(refusal), endClosedServers]),
    sh`${refusal("-D")} 2>/dev/null`,
  );
  try {
    const { code, stderr } = await host.attempt("watch the control plane's restarts", script);
    if (code !== 0) host.logger.warn(`Its control plane will restart more slowly: ${lastLines(stderr, 1)}`);
    await work();
  } finally {
    await stopHelper(node, UNIT);
  }
}
