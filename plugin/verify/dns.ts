/** Brings cluster DNS back in a heal or a restore, when its pods are on a machine that is broken or gone. */
import { Sharing } from "../async/sharing.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { isKubewrightError } from "../errors.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { canBeReady } from "../kubernetes/readiness.js";
import { sh } from "../ssh/shell.js";
import { listDnsPods } from "./cluster-state.js";
import { verifyNodes } from "./verify.js";

const restarts = new Sharing<string>();

/** Starts the DNS pods again, unless they come back by themselves. */
export async function reviveDns(cluster: Cluster): Promise<void> {
  const script = sh`kubectl -n kube-system wait deployment/coredns --for condition=Available --timeout 60s ||
    kubectl -n kube-system delete pods -l k8s-app=kube-dns --wait=false`;
  await restarts.ask(cluster.ctx.executionId, () => onMaster(cluster, "restart cluster DNS", script));
}

/** Verifies nodes that were healed. DNS can also go during the check, when the cluster gives up on another node. */
export async function verifyHealed(cluster: Cluster, nodes: ClusterNode[]): Promise<void> {
  const { dns_enabled, existing } = cluster.settings;
  const lacksDns = async (): Promise<boolean> =>
    dns_enabled && !existing && canBeReady(cluster) && (await listDnsPods(cluster)).length === 0;
  let revived = false;
  const meanwhile = async (): Promise<void> => {
    if ((revived = await lacksDns())) await reviveDns(cluster);
  };
  try {
    await verifyNodes(cluster, nodes, { meanwhile });
  } catch (error) {
    if (revived || !isKubewrightError(error, "verify-failed") || !(await lacksDns())) throw error;
    await verifyNodes(cluster, nodes, { meanwhile });
  }
}
