import type { Place } from "../cluster/cluster.js";
import { lookAt } from "../health/look.js";
import { readNodes } from "../health/status.js";
import { publishMaster } from "../kubeadm/admin.js";
import { initDocuments } from "../kubeadm/config.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { CONFIG_FILE, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { lines, sh } from "../ssh/shell.js";
import { awaitWholeEtcd, inRollingTurn } from "./rolling.js";

/** The kubelet starts them again. Not all of them read new certificates while they run. */
const restartControlPlane = sh`for name in kube-apiserver kube-controller-manager kube-scheduler etcd; do
    filter="labels.\"io.kubernetes.container.name\"==$name,labels.\"io.kubernetes.pod.namespace\"==kube-system"
    for id in $(ctr -n k8s.io containers ls -q "$filter"); do
      ctr -n k8s.io tasks kill "$id" 2>/dev/null || continue
      for round in $(seq 50); do ctr -n k8s.io tasks ls | grep -q "^$id .*RUNNING" || continue 2; sleep 0.2; done
      ctr -n k8s.io tasks kill -s KILL "$id" 2>/dev/null || true
    done
  done`;

export async function renewCertificates(place: Place): Promise<void> {
  const { cluster, host } = place;
  if (cluster.ctx.inputs.plan === true) {
    host.logger.info(`${host.address}: would renew the certificates and restart the control plane`);
    return;
  }
  await inRollingTurn(place, "renewal", async () => {
    // With expired certificates there is no cluster to keep up, and none comes back until most masters are done.
    const wasUp = (await readNodes(cluster)) !== "unknown";
    const days = await lookAt(place).then((look) => ("silence" in look ? 0 : (look.certificateDaysLeft ?? 0)));
    if (wasUp && days >= 0) await awaitWholeEtcd(place);
    host.logger.info("Renewing the certificates");
    const renew = sh`kubeadm certs renew all --config ${CONFIG_FILE}`;
    await runKubeadm(place, "renew the certificates", lines([writeConfig(initDocuments(place)), renew, restartControlPlane]));
    if (wasUp || cluster.places("master").length === 1) await awaitControlPlane(place, { steady: 3 });
    await publishMaster(place);
  });
}
