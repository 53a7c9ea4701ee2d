/** Heal's first step, which ends no pod. */
import type { ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { awaitKubelet } from "../lifecycle/service.js";
import { pollFor } from "../async/wait.js";
import { type ErrorCode, isKubewrightError } from "../errors.js";
import { sh } from "../ssh/shell.js";
import { isBroken } from "./judge.js";
import type { Seen } from "./look.js";
import { examine } from "./status.js";
import { nodeUnits } from "../kubeadm/node-kinds.js";

export const RESTART_SECONDS = 120;

const NO_HELP: ErrorCode[] = [
  "command-failed",
  "kubelet-silent",
  "not-ready",
  "node-missing",
  "control-plane-unhealthy",
];

/** containerd restarts only if the kubelet was running, so that something else must be wrong. */
export async function restartServices(node: ClusterNode, { stopped }: Seen): Promise<void> {
  const units = stopped.length > 0 ? stopped : ["containerd", "kubelet"];
  node.host.logger.info(`Restarting ${units.join(" and ")}`);
  // Without a reload, a drop-in that was mended or removed by hand would still be in force.
  const script = sh`systemctl daemon-reload; systemctl reset-failed ${units} || true
    systemctl enable -q --no-reload ${nodeUnits(node)}; systemctl restart ${units}`;
  await node.host.run("restart its services", script);
}

export async function restartHelps(node: ClusterNode, look: Seen): Promise<boolean> {
  try {
    await restartServices(node, look);
    if (await hasControl(node.cluster)) await awaitKubelet(node, RESTART_SECONDS);
    return await recovers(node);
  } catch (error) {
    if (!isKubewrightError(error, ...NO_HELP)) throw error;
    node.host.logger.warn(`A restart did not help: ${error.problem.message}`);
    return false;
  }
}

/** A kubelet that has just started may report NotReady once. */
export async function recovers(node: ClusterNode): Promise<boolean> {
  return (await pollFor(node.cluster.ctx.signal, 45, async () => !isBroken(await examine(node)))) ?? false;
}
