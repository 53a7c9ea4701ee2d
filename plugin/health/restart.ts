/** Restarts a node's services. This is heal's first step, and pods keep running. */
import { pollFor } from "../async/wait.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { type ErrorCode, isKubewrightError } from "../errors.js";
import { nodeUnits } from "../kubeadm/node-kinds.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { awaitKubelet } from "../lifecycle/service.js";
import { sh } from "../ssh/shell.js";
import { isBroken } from "./judge.js";
import type { MachineHealth } from "./machine-health.js";
import { diagnose } from "./status.js";

export const RESTART_SECONDS = 120;

const NO_HELP: ErrorCode[] = [
  "command-failed",
  "kubelet-silent",
  "not-ready",
  "node-missing",
  "control-plane-unhealthy",
];

/** Restarts the stopped units. If all of them run, it restarts containerd and the kubelet. */
export async function restartUnits(node: ClusterNode, { stopped }: MachineHealth): Promise<void> {
  const units = stopped.length > 0 ? stopped : ["containerd", "kubelet"];
  node.host.logger.info(`Restarting ${units.join(" and ")}`);
  // Without a reload, a drop-in that was mended or removed by hand would still be in force.
  const script = sh`systemctl daemon-reload; systemctl reset-failed ${units} || true
    systemctl enable -q --no-reload ${nodeUnits(node)}; systemctl restart ${units}`;
  await node.host.run("restart its services", script);
}

export async function restartHelps(node: ClusterNode, health: MachineHealth): Promise<boolean> {
  try {
    await restartUnits(node, health);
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
  return (await pollFor(node.cluster.ctx.signal, 45, async () => !isBroken(await diagnose(node)))) ?? false;
}
