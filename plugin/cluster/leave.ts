/** How a machine leaves the cluster, in uninstall and in scale. */
import { KubewrightError } from "../errors.js";
import { checkOtherMaster, forget, resetMaster } from "../kubeadm/join.js";
import { readMembership } from "../kubeadm/membership.js";
import { resetNode } from "../kubeadm/reset.js";
import { note, type Place } from "./cluster.js";
import { hasControl } from "./control.js";
import { checkRemovable, hasStackedEtcd } from "./etcd.js";
import { findNode, isReady } from "./nodes.js";
import { drainNode, stopNode } from "./service.js";
import { inTurn } from "./turns.js";

/** When the whole cluster goes, nothing needs to be moved or told. */
export function clusterGoes({ cluster }: Place): boolean {
  return cluster.ctx.workflow === "uninstall" && !cluster.settings.existing;
}

/** A dead machine can be scaled away. One that only we cannot reach cannot: it would stay in the cluster. */
export async function isDead(place: Place): Promise<boolean> {
  const silence = await place.host.probe();
  if (!silence) return false;
  if ((await hasControl(place.cluster)) && !isReady(await findNode(place))) return true;
  throw new KubewrightError({
    code: "unreachable-but-ready",
    host: place.member.address,
    message: `SSH fails (${silence}), but the cluster does not see the machine as down.`,
    advice: "Mend the way to it, or power it off and wait a minute, then run the command again.",
  });
}

/** The reversible half of leaving. */
export async function prepareToLeave(place: Place): Promise<void> {
  const { cluster, member } = place;
  if (clusterGoes(place) || !member.joined) return;
  if (member.role === "master") {
    await checkOtherMaster(place);
    if (hasStackedEtcd(cluster)) await checkRemovable(cluster, member);
  }
  if (await isDead(place)) return;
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
