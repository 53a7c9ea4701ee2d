import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { Retry } from "../../plugin/errors.js";
import { join } from "../../plugin/kubeadm/join.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { findNode } from "../../plugin/kubernetes/nodes.js";
import { awaitKubelet, startNode } from "../../plugin/lifecycle/service.js";
import { attachToNetwork } from "../../plugin/networks/setup.js";
import { finishRestore, pendingRestore } from "../../plugin/restore/progress.js";
import { apiUrl } from "../../plugin/settings/ranges.js";
import { sh } from "../../plugin/ssh/shell.js";
import { endpointCanDrift } from "../../plugin/kubeadm/cluster-endpoint.js";
import { pointAtEndpoint } from "../../plugin/kubeadm/node-endpoint.js";

/** Points a running worker at the restored control plane, or joins it anew. */
export default async function restore(ctx: Context): Promise<void> {
  const pending = await pendingRestore(ctx);
  if (!pending) return;
  const { node, plan } = pending;
  const { cluster, hostId } = node;
  if (!plan.seeded) throw new Retry("Waiting for the first master to serve the restored data");
  await withLock(cluster, async () => {
    if (plan.rebuild.includes(hostId)) await join(node);
    else if (await findNode(node)) await repointKubelet(node);
    else await join(node, { again: true });
    await startNode(node);
  });
  await finishRestore(node, plan);
}

/** Points the kubelet at the restored endpoint. The restart also clears what it had cached of the replaced data. */
async function repointKubelet(node: ClusterNode): Promise<void> {
  const { host, port } = node.cluster.record.endpoint!;
  const script = sh`sed -i ${`s#^\\( *server:\\) .*#\\1 ${apiUrl(host, port)}#`} /etc/kubernetes/kubelet.conf
    systemctl start containerd; systemctl restart kubelet`;
  await node.host.run("restart the kubelet", script);
  await (endpointCanDrift(node.cluster) ? pointAtEndpoint(node) : attachToNetwork(node));
  await awaitKubelet(node, 300);
}
