import * as z from "zod";
import type { ClusterNode } from "../cluster/cluster.js";
import { Retry } from "../errors.js";
import { lookAt } from "../health/look.js";
import { publishMaster } from "../kubeadm/admin.js";
import { initDocuments } from "../kubeadm/config.js";
import { CONFIG_FILE, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { parseSettings } from "../settings/parse.js";
import { flag } from "../settings/values.js";
import { lines, sh } from "../ssh/shell.js";
import { awaitMaster, awaitPeers, otherMasters } from "./downtime.js";
import { inRollingTurn } from "./rolling.js";

/** An expired master may be no part of this run, so the others do not wait for it for ever. */
const GIVE_WAY_RETRIES = 100;

/** Prints the running containers of one control plane program. */
const defineRunning = sh`running() {
  ctr -n k8s.io containers ls -q "labels.\"io.kubernetes.container.name\"==$1,labels.\"io.kubernetes.pod.name\"~=^$1-,labels.\"io.kubernetes.pod.namespace\"==kube-system" |
    while read -r id; do ctr -n k8s.io tasks ls | awk -v id="$id" '$1 == id && $3 == "RUNNING" { print id }'; done
}
programs=$(cd /etc/kubernetes/manifests; for name in kube-controller-manager kube-scheduler kube-apiserver etcd; do [ ! -e "$name.yaml" ] || echo "$name"; done)`;

/** Not all of them read new certificates while they run. An API server with open watches takes a minute to end. */
const stopControlPlane = sh`for name in $programs; do
  for id in $(running "$name"); do
    ctr -n k8s.io tasks kill "$id" 2>/dev/null || continue
    for round in $(seq 20); do running "$name" | grep -qx "$id" || continue 2; sleep 0.25; done
    ctr -n k8s.io tasks kill -s KILL "$id" 2>/dev/null || true
  done
done`;

/** The kubelet starts them again, after a pause of up to five minutes if they had been crashing. */
const awaitPrograms = sh`for name in $programs; do
  deadline=$(($(date +%s) + 420))
  until [ -n "$(running "$name")" ]; do
    [ "$(date +%s)" -lt "$deadline" ] || { echo "error: $name has not started again"; exit 1; }
    sleep 1
  done
done`;

async function hasExpired(node: ClusterNode): Promise<boolean> {
  const look = await lookAt(node);
  return !("silence" in look) && (look.certificateDaysLeft ?? 0) < 0;
}

/** A master that still serves may be needed for quorum until the expired ones are back. */
async function mustGiveWay(node: ClusterNode): Promise<boolean> {
  const { ctx, record } = node.cluster;
  const others = otherMasters(node);
  const halted = Object.values(record.turns).some(({ execution, failed }) => execution === ctx.executionId && failed);
  if (others.length === 0 || halted || ctx.retryNumber >= GIVE_WAY_RETRIES) return false;
  const [expired, ...peers] = await Promise.all([node, ...others].map(hasExpired));
  return !expired && peers.includes(true);
}

export async function renewCertificates(node: ClusterNode): Promise<void> {
  const { cluster, host } = node;
  if (parseSettings(z.object({ plan: flag }), cluster.ctx.inputs).plan) {
    host.logger.info(`${host.address}: would renew the certificates and restart the control plane`);
    return;
  }
  if (await mustGiveWay(node)) throw new Retry("Waiting for the masters whose certificates have expired");
  await inRollingTurn(node, "renewal", async () => {
    // A master with expired certificates serves nobody, and there is no quorum until most of them are renewed.
    const [expired, ...peers] = await Promise.all([node, ...otherMasters(node)].map(hasExpired));
    const peersExpired = expired && peers.includes(true);
    if (!expired) await awaitPeers(node);
    host.logger.info("Renewing the certificates");
    const script = lines([
      writeConfig(initDocuments(node)),
      sh`kubeadm certs renew all --config ${CONFIG_FILE}`,
      defineRunning,
      stopControlPlane,
      // A new kubelet has forgotten the crashes, and starts them at once.
      expired && sh`systemctl restart kubelet`,
      !peersExpired && awaitPrograms,
    ]);
    await runKubeadm(node, "renew the certificates", script);
    await publishMaster(node);
    if (!peersExpired) await awaitMaster(node);
  });
}
