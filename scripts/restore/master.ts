import { addAppliedToRecord } from "../../plugin/adopt/stored.js";
import { markRestored } from "../../plugin/backup/program.js";
import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import type { RestorePlan } from "../../plugin/cluster/record.js";
import { inTurn } from "../../plugin/cluster/turns.js";
import type { Context } from "../../plugin/context.js";
import { Retry } from "../../plugin/errors.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { awaitControlPlane } from "../../plugin/kubeadm/control-plane.js";
import { STAGE } from "../../plugin/kubeadm/etcd-data.js";
import { join } from "../../plugin/kubeadm/join.js";
import { syncFence } from "../../plugin/kubernetes/fence.js";
import { acceptRevision, withLock } from "../../plugin/kubernetes/lock.js";
import { startNode } from "../../plugin/lifecycle/service.js";
import {
  buildControlPlane,
  dropStaleNodes,
  finishControlPlane,
  rebuildEtcd,
} from "../../plugin/restore/first-master.js";
import { finishRestore, pendingRestore } from "../../plugin/restore/progress.js";
import { sh } from "../../plugin/ssh/shell.js";
import { isBalanced } from "../../plugin/endpoints/endpoints.js";
import { syncEndpoint } from "../../plugin/kubeadm/cluster-endpoint.js";
import { API_PORT } from "../../plugin/settings/ranges.js";

/** Starts the control plane on the restored data, or joins the master that has done so. */
export default async function restore(ctx: Context): Promise<void> {
  const pending = await pendingRestore(ctx);
  if (!pending) return;
  const { node, plan } = pending;
  const { cluster, hostId } = node;
  if (!plan.seeded) {
    if (hostId !== plan.seed) throw new Retry("Waiting for the first master to serve the restored data");
    // Otherwise the endpoint could lead to the old data and the new by turns.
    if (plan.toClear.length > 0) throw new Retry("Waiting for the old control plane to stop");
    await startFirstMaster(node, plan);
  }
  await withLock(cluster, async () => {
    if (hostId !== plan.seed) {
      await inTurn(cluster, "masters", async () => {
        await join(node);
        await awaitControlPlane(node);
        await publishMaster(node);
      });
    }
    await startNode(node);
  });
  await finishRestore(node, plan);
}

async function startFirstMaster(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const { cluster, host } = node;
  const fromArchive = plan.source === "archive";
  host.logger.info(fromArchive ? "Restoring the snapshot" : "Rebuilding etcd from this member's data");
  const endpoint = { host: node.member.nodeAddress, port: API_PORT };
  if (isBalanced(cluster)) await cluster.change((record) => void (record.endpoint = endpoint));
  await (fromArchive ? buildControlPlane(node, plan) : rebuildEtcd(node, plan));
  await awaitControlPlane(node, { seconds: 600, steady: 3 });
  await host.run("note the restore in etcd", markRestored(plan));
  await publishMaster(node);
  await acceptRevision(cluster, { steal: true });
  await syncFence(cluster);
  await dropStaleNodes(node, plan);
  await addAppliedToRecord(cluster);
  if (fromArchive) await finishControlPlane(node);
  await syncEndpoint(cluster, { repairing: true });
  await host.run("remove the upload", sh`rm -rf --one-file-system ${STAGE}`);
  await cluster.change(({ restore }) => void (restore && (restore.seeded = true)));
  host.logger.info("The API serves the restored data");
}
