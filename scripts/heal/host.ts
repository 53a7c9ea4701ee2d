import { type ClusterNode, clusterNodeOf, note } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { oneMasterAtATime, swapIn, swapInSpare } from "../../plugin/health/replace.js";
import { nameLostPods } from "../../plugin/health/reset-guard.js";
import { diagnose } from "../../plugin/health/status.js";
import { checkMayLeave, forget } from "../../plugin/kubeadm/forget.js";
import { syncFence } from "../../plugin/kubernetes/fence.js";
import { hasControl } from "../../plugin/kubernetes/kubectl.js";
import { labelsAndTaintsSetByHand } from "../../plugin/kubernetes/labels.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { findNode } from "../../plugin/kubernetes/nodes.js";
import { awaitDeath } from "../../plugin/lifecycle/leave.js";
import { prepareMachine } from "../../plugin/lifecycle/prepare.js";
import { sh } from "../../plugin/ssh/shell.js";

/** Starts the runtime, prepares a rebuilt machine again, or replaces a dead one with a spare. */
export default async function heal(ctx: Context): Promise<void> {
  const node = await clusterNodeOf(ctx);
  const { cluster, member, host } = node;
  const { state, health } = await diagnose(node);
  if (state === "maintenance") return;
  if ("unreachable" in health) return replace(node, health.unreachable);
  if (health.prepared) {
    if (!health.stopped.includes("containerd")) return;
    const start = sh`systemctl reset-failed containerd; systemctl enable -q --now containerd`;
    await withLock(cluster, async () => {
      if ((await host.attempt("start containerd", start)).code !== 0) await prepareMachine(node);
    });
  } else if (health.membership !== "outside") {
    await withLock(cluster, () => prepareMachine(node));
  } else {
    await checkMayLeave(node);
    await withLock(cluster, async () => {
      const machine = cluster.machine(member.address);
      const kubeNode = (await hasControl(cluster)) ? await findNode(node) : undefined;
      await nameLostPods(node);
      await note(node, { rejoining: labelsAndTaintsSetByHand(kubeNode, member.rejoining) });
      await prepareMachine(await oneMasterAtATime(node, () => swapIn(node, machine, () => forget(node))));
    });
  }
}

async function replace(node: ClusterNode, unreachable: string): Promise<void> {
  const { cluster, member } = node;
  await checkMayLeave(node);
  await awaitDeath(node, unreachable);
  await nameLostPods(node);
  await withLock(cluster, async () => {
    const next = await oneMasterAtATime(node, () => swapInSpare(node, () => forget(node)));
    cluster.ctx.logger.info(`Replacing ${member.address} with the spare ${next.member.address}`);
    if (await hasControl(cluster)) await syncFence(cluster);
    await prepareMachine(next);
  });
}
