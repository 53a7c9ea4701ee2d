import type { Context } from "../../plugin/context.js";
import { keepData } from "../../plugin/kubeadm/etcd-data.js";
import { resetNode } from "../../plugin/kubeadm/reset.js";
import { runKubeadm } from "../../plugin/kubeadm/run.js";
import { prepareMachine } from "../../plugin/lifecycle/prepare.js";
import { markDone, pendingRestore } from "../../plugin/restore/progress.js";
import { sh } from "../../plugin/ssh/shell.js";

/** Sets a master's data aside and resets the machine, or prepares a spare. It can be repeated. */
export default async function restore(ctx: Context): Promise<void> {
  const pending = await pendingRestore(ctx);
  if (!pending) return;
  const { node, plan } = pending;
  const { cluster, hostId, member, host } = node;
  await cluster.ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
  if (plan.toClear.includes(hostId)) {
    await runKubeadm(node, "keep the replaced data", sh`${keepData(plan)}; rm -rf "$data/member"`);
    await resetNode(host);
    await markDone(cluster, "toClear", hostId);
  }
  if (plan.rebuild.includes(hostId)) await prepareMachine(node);
}
