/** Brings the API back when no API server answers. */
import { pollFor } from "../async/wait.js";
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { quoteControlPlane } from "../kubeadm/control-plane-logs.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { explainNoQuorum, hasStackedEtcd, readEtcd } from "../kubeadm/etcd.js";
import { lastMaster } from "../kubeadm/forget.js";
import { withLock } from "../kubernetes/lock.js";
import { readHealthOfEach } from "./machine-health.js";
import { RESTART_SECONDS, restartUnits } from "./restart.js";
import { readNodes } from "./status.js";

/** Restarts the masters' services, but only if enough of them are left to make a quorum. */
export async function reviveControlPlane(cluster: Cluster): Promise<void> {
  const answers = async (seconds: number): Promise<boolean | undefined> =>
    pollFor(cluster.ctx.signal, seconds, async () => (await readNodes(cluster)) !== "unknown");
  // Just after a master is lost, the others take some seconds to elect a leader.
  if (await answers(15)) return;
  const masters = cluster.nodes("master").filter(({ member }) => member.joined);
  const readings = await readHealthOfEach(masters);
  const left = readings.flatMap(({ node, health }) =>
    "unreachable" in health || health.membership !== "member" ? [] : { node, health },
  );
  const [only] = readings.length === 1 ? readings : [];
  if (only && left.length === 0) {
    const { problem } = lastMaster(only.node.member);
    const unreachable = "unreachable" in only.health ? `SSH fails (${only.health.unreachable}). ` : "";
    throw new KubewrightError({ ...problem, message: `${unreachable}${problem.message}` });
  }
  if (left.length <= (hasStackedEtcd(cluster) ? masters.length / 2 : 0)) throw await explainNoQuorum(cluster);
  if (left.some(({ health }) => (health.certificateDaysLeft ?? 0) < 0)) {
    throw new KubewrightError({
      code: "unhealthy",
      message: "Certificates have expired.",
      advice: "Run: kubewright renew-certificates",
    });
  }
  const inService = left.filter(({ node }) => !node.member.maintenance);
  await withLock(cluster, () => Promise.all(inService.map(({ node, health }) => restartUnits(node, health))));
  if (await answers(RESTART_SECONDS)) return;
  // If etcd is healthy or external, the API server is at fault, and the error must not advise a restore.
  if (!hasStackedEtcd(cluster) || (await readEtcd(cluster))) return awaitControlPlane(left[0]!.node, { seconds: 0 });
  const error = await explainNoQuorum(cluster);
  const { problem } = only && error.code === "quorum-lost" ? lastMaster(only.node.member) : error;
  const said = await quoteControlPlane(left[0]!.node.host, "etcd");
  throw new KubewrightError({ ...problem, message: `${problem.message}${said}` });
}
