/** Heal's first step, which ends no pod. */
import type { Place } from "../cluster/cluster.js";
import { hasControl } from "../cluster/control.js";
import { awaitKubelet } from "../cluster/service.js";
import { pollFor } from "../cluster/wait.js";
import { isKubewrightError } from "../errors.js";
import { sh } from "../ssh/shell.js";
import { isBroken } from "./judge.js";
import { type Seen, unitsOf } from "./look.js";
import { examine } from "./status.js";

export const RESTART_SECONDS = 120;

const NO_HELP = ["command-failed", "kubelet-silent", "not-ready", "node-missing", "control-plane-unhealthy"];

/** containerd restarts only if the kubelet was running, so that something else must be wrong. */
export async function restartServices(place: Place, { stopped }: Seen): Promise<void> {
  const units = stopped.length > 0 ? stopped : ["containerd", "kubelet"];
  place.host.logger.info(`Restarting ${units.join(" and ")}`);
  // Without a reload, a drop-in that was mended or removed by hand would still be in force.
  const script = sh`systemctl daemon-reload; systemctl reset-failed ${units} || true
    systemctl enable -q --no-reload ${unitsOf(place)}; systemctl restart ${units}`;
  await place.host.run("restart its services", script);
}

export async function restartHelps(place: Place, look: Seen): Promise<boolean> {
  try {
    await restartServices(place, look);
    if (await hasControl(place.cluster)) await awaitKubelet(place, RESTART_SECONDS);
    return await recovers(place);
  } catch (error) {
    if (!isKubewrightError(error, ...NO_HELP)) throw error;
    place.host.logger.warn(`A restart did not help: ${error.problem.message}`);
    return false;
  }
}

/** A kubelet that has just started may report NotReady once. */
export async function recovers(place: Place): Promise<boolean> {
  return (await pollFor(place.cluster.ctx.signal, 45, async () => !isBroken(await examine(place)))) ?? false;
}
