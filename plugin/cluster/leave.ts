/** How a machine leaves the cluster, in uninstall and in scale. */
import { KubewrightError } from "../errors.js";
import { checkMayLeave, forget, resetMaster } from "../kubeadm/join.js";
import { readMembership } from "../kubeadm/membership.js";
import { resetNode } from "../kubeadm/reset.js";
import { flag } from "../settings/values.js";
import { note, type Place } from "./cluster.js";
import { hasControl } from "./control.js";
import { findNode, isReady, lastHeartbeat } from "./nodes.js";
import { drainNode, stopNode } from "./service.js";
import { inTurn } from "./turns.js";
import { pollFor } from "./wait.js";

/** When the whole cluster goes, nothing needs to be moved or told. */
export function clusterGoes({ cluster }: Place): boolean {
  return cluster.ctx.workflow === "uninstall" && !cluster.settings.existing;
}

/**
 * Returns once the cluster, too, sees the machine as down, which takes it most of a minute. Refuses a machine that
 * only we cannot reach: it would stay in the cluster.
 */
export async function awaitDeath(place: Place, silence: string): Promise<void> {
  const { cluster, member } = place;
  if (await hasControl(cluster)) {
    const node = await findNode(place);
    if (!node || !isReady(node)) return;
    cluster.ctx.logger.info(
      `${member.address} does not answer. Waiting to see whether the cluster still hears from it`,
    );
    const before = await lastHeartbeat(cluster, node);
    const seen = await pollFor(cluster.ctx.signal, 240, async () => {
      if (!isReady(await findNode(place))) return "down";
      return (await lastHeartbeat(cluster, node)) !== before && "alive";
    });
    if (seen === "down") return;
  }
  throw new KubewrightError({
    code: "unreachable-but-ready",
    host: member.address,
    message: `SSH fails (${silence}), but the cluster is not known to see the machine as down. It was not given up.`,
    advice: "Mend the way to it, or power it off, then run the command again.",
  });
}

async function isDead(place: Place): Promise<boolean> {
  const silence = await place.host.probe();
  if (silence) await awaitDeath(place, silence);
  return silence !== undefined;
}

/** The reversible half of leaving. */
export async function prepareToLeave(place: Place): Promise<void> {
  const { member } = place;
  if (clusterGoes(place) || !member.joined) return;
  await checkMayLeave(place);
  if (await isDead(place)) return;
  await readMembership(place);
  // A master's kubelet runs until its turn comes: those that leave later must keep their control planes up.
  if (member.role === "master") await drainNode(place);
  else await stopNode(place, { drainFirst: true });
}

export async function leave(place: Place): Promise<void> {
  const { cluster, member, host } = place;
  const reset = async (): Promise<void> => {
    await readMembership(place);
    await resetNode(host);
  };
  if (clusterGoes(place)) {
    await reset();
    await note(place, { joined: false });
  } else if (member.role === "worker") {
    // The delete operation can be run by itself. Only ignore_failure lets it reset a worker that was not drained.
    if (member.maintenance !== "stopped" && !flag.safeParse(cluster.ctx.parameters.ignore_failure).data)
      await prepareToLeave(place);
    if (!(await isDead(place))) await reset();
    await forget(place);
  } else {
    await inTurn(cluster, "masters", async () => {
      const dead = await isDead(place);
      if (!dead) await readMembership(place);
      await forget(place);
      if (!dead) await resetMaster(place);
    });
  }
}
