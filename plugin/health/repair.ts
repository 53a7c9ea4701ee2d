/** Repairs a Master or Worker by the least drastic step that works: restart, else reset and rejoin. */
import type { Cluster, Place } from "../cluster/cluster.js";
import { hasControl } from "../cluster/control.js";
import { hasStackedEtcd, quorumLost } from "../cluster/etcd.js";
import { withLock } from "../cluster/lock.js";
import { nodeOf } from "../cluster/nodes.js";
import { spreadDns } from "../cluster/readiness.js";
import { awaitKubelet, startNode } from "../cluster/service.js";
import { inTurn } from "../cluster/turns.js";
import { pollFor } from "../cluster/wait.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { checkMayLeave, join, lastMaster } from "../kubeadm/join.js";
import { sh } from "../ssh/shell.js";
import { unhealthy } from "./check.js";
import { awaitEndpoint } from "./endpoint.js";
import { lookAt, type Seen, unitsOf } from "./look.js";
import { examine, readNodes } from "./status.js";

const RESTART_SECONDS = 120;

/** containerd restarts only if the kubelet was running, so that something else must be wrong. */
async function restartServices(place: Place, { stopped }: Seen): Promise<void> {
  const units = stopped.length > 0 ? stopped : ["containerd", "kubelet"];
  place.host.logger.info(`Restarting ${units.join(" and ")}`);
  const script = sh`systemctl reset-failed ${units} || true; systemctl enable -q ${unitsOf(place)}; systemctl restart ${units}`;
  await place.host.run("restart its services", script);
}

/** When no API server answers: restarts the masters' services, but only if enough of them are left to make a quorum. */
export async function reviveControlPlane(cluster: Cluster): Promise<void> {
  // Just after a master is lost, the others take some seconds to elect a leader.
  if (await pollFor(cluster.ctx.signal, 15, async () => (await readNodes(cluster)) !== "unknown")) return;
  const masters = cluster.places("master").filter(({ member }) => member.joined);
  const looks = await Promise.all(masters.map(async (place) => ({ place, look: await lookAt(place) })));
  const left = looks.flatMap(({ place, look }) =>
    "silence" in look || look.membership !== "member" ? [] : { place, look },
  );
  if (masters.length === 1 && left.length === 0) throw lastMaster(masters[0]!.member);
  if (left.length <= (hasStackedEtcd(cluster) ? masters.length / 2 : 0)) throw quorumLost();
  if (left.some(({ look }) => (look.certificateDaysLeft ?? 0) < 0)) {
    throw new KubewrightError({
      code: "unhealthy",
      message: "Certificates have expired.",
      advice: "Run: kubewright renew-certificates",
    });
  }
  await Promise.all(
    left.filter(({ place }) => !place.member.maintenance).map(({ place, look }) => restartServices(place, look)),
  );
  if (await pollFor(cluster.ctx.signal, RESTART_SECONDS, async () => (await readNodes(cluster)) !== "unknown")) return;
  throw masters.length === 1 ? lastMaster(masters[0]!.member) : quorumLost();
}

async function restartHelps(place: Place, look: Seen): Promise<boolean> {
  try {
    await restartServices(place, look);
    if (await hasControl(place.cluster)) await awaitKubelet(place, RESTART_SECONDS);
    return await recovers(place);
  } catch (error) {
    if (
      !isKubewrightError(
        error,
        "command-failed",
        "kubelet-silent",
        "not-ready",
        "node-missing",
        "control-plane-unhealthy",
      )
    )
      throw error;
    place.host.logger.warn(`A restart did not help: ${error.problem.message}`);
    return false;
  }
}

/** A kubelet that has just started may report NotReady once. */
async function recovers(place: Place): Promise<boolean> {
  return (await pollFor(place.cluster.ctx.signal, 45, async () => (await examine(place)).state !== "blocked")) ?? false;
}

async function repair(place: Place, onRejoin?: () => void): Promise<void> {
  const { cluster, member } = place;
  let found = await examine(place);
  if (found.nodes === "unknown" && member.role === "master") {
    await reviveControlPlane(cluster);
    found = await examine(place);
  }
  const { state, reason, look, nodes } = found;
  if (state === "active" || state === "maintenance") return;
  if ("silence" in look || nodes === "unknown") throw unhealthy(`Nothing was changed: ${reason}.`, member.address);
  await withLock(cluster, async () => {
    const intact = member.joined && look.membership === "member";
    if (intact && (await restartHelps(place, look))) {
      // A Node that was deleted registers again without its labels.
      if (Array.isArray(nodes) && !nodeOf(nodes, member)) await startNode(place);
      return;
    }
    await checkMayLeave(place);
    const { wasAway } = await awaitEndpoint(place);
    if (wasAway && intact && (await recovers(place))) return;
    onRejoin?.();
    await join(place, { again: member.joined });
    if (member.role === "master") {
      await awaitControlPlane(place);
      await publishMaster(place);
    }
    await startNode(place);
    if (!(await recovers(place)))
      throw unhealthy(`After rejoining, it ${(await examine(place)).reason}.`, member.address);
    if (cluster.settings.dns_enabled && !cluster.settings.existing) await spreadDns(cluster);
  });
}

export function healNode(place: Place): Promise<void> {
  if (place.member.role === "worker") return repair(place);
  // A refusal leaves the other masters to their repairs. What failed one rejoin could fail theirs, after their reset.
  let rejoining = false;
  const work = (): Promise<void> => repair(place, () => (rejoining = true));
  return inTurn(place.cluster, "masters", work, { independent: () => !rejoining });
}
