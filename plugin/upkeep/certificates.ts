/** Renews a master's certificates, and restarts the programs that read them. */
import type { ClusterNode } from "../cluster/cluster.js";
import { readHealth } from "../health/machine-health.js";
import { initDocuments } from "../kubeadm/config.js";
import {
  defineExpiry,
  defineKubeletRenewal,
  defineRefreshCopies,
  defineRunning,
  defineWithConfig,
  OUTCOME,
  RESTART_DUE,
  stopPrograms,
} from "../kubeadm/renewal-steps.js";
import { ADMIN_CONF } from "../kubernetes/kubectl.js";
import { CONFIG_FILE, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { lines, sh } from "../ssh/shell.js";
import { otherMasters } from "../update/downtime.js";

/** The wait has a limit, because this run may not include the expired master. */
const GIVE_WAY_RETRIES = 100;
const FORMER_ADMIN = "/run/kubewright/former-admin";

/** The kubelet starts them again, after a pause of up to five minutes if they had been crashing. */
const awaitPrograms = sh`for name in $programs; do
  deadline=$(($(date +%s) + 420))
  until [ -n "$(running "$name")" ]; do
    [ "$(date +%s)" -lt "$deadline" ] || { echo "error: $name has not started again"; exit 1; }
    sleep 1
  done
done`;

export async function hasExpired(node: ClusterNode): Promise<boolean> {
  const health = await readHealth(node);
  return !("unreachable" in health) && (health.certificateDaysLeft ?? 0) < 0;
}

/** Expired masters go first, because quorum may depend on this one until they are back. */
export async function mustWaitForExpired(node: ClusterNode): Promise<boolean> {
  const { ctx, record } = node.cluster;
  const others = otherMasters(node);
  const halted = Object.values(record.turns).some(({ execution, failed }) => execution === ctx.executionId && failed);
  if (others.length === 0 || halted || ctx.retryNumber >= GIVE_WAY_RETRIES) return false;
  const [expired, ...peers] = await Promise.all([node, ...others].map(hasExpired));
  return !expired && peers.includes(true);
}

/** While other masters are expired too, there may be no quorum, so the restarted programs are not waited for. */
export async function renewAndRestart(node: ClusterNode, expired = false, peersExpired = false): Promise<void> {
  const script = lines([
    writeConfig(initDocuments(node)),
    ...[defineExpiry, defineWithConfig(node), defineKubeletRenewal(node), defineRefreshCopies, defineRunning],
    sh`(umask 077; sha256sum <${ADMIN_CONF} >${FORMER_ADMIN})
      kubeadm certs renew all --config ${CONFIG_FILE}
      refresh_copies ${FORMER_ADMIN}; rm ${FORMER_ADMIN}
      if kubelet_has_expired; then renew_kubelet; fi`,
    stopPrograms,
    sh`rm -f ${RESTART_DUE} ${OUTCOME}`,
    // A restarted kubelet forgets its back-off, and starts the crashed programs at once.
    expired && sh`systemctl restart kubelet`,
    !peersExpired && awaitPrograms,
  ]);
  const output = await runKubeadm(node, "renew the certificates", script);
  if (/^Detected external /m.test(output))
    node.host.logger.warn("The certificates of the external CA stay as they are. Only that CA can issue new ones.");
}
