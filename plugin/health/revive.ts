/** Brings the API back when no API server answers. */
import type { Cluster } from "../cluster/cluster.js";
import { quoteControlPlane } from "../kubeadm/control-plane-logs.js";
import { explainNoQuorum, hasStackedEtcd, readEtcd } from "../kubeadm/etcd.js";
import { withLock } from "../kubernetes/lock.js";
import { pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { lookAt } from "./look.js";
import { RESTART_SECONDS, restartServices } from "./restart.js";
import { readNodes } from "./status.js";
import { lastMaster } from "../kubeadm/forget.js";

/** Restarts the masters' services, but only if enough of them are left to make a quorum. */
export async function reviveControlPlane(cluster: Cluster): Promise<void> {
  const answers = async (seconds: number): Promise<boolean | undefined> =>
    pollFor(cluster.ctx.signal, seconds, async () => (await readNodes(cluster)) !== "unknown");
  // Just after a master is lost, the others take some seconds to elect a leader.
  if (await answers(15)) return;
  const masters = cluster.nodes("master").filter(({ member }) => member.joined);
  const looks = await Promise.all(masters.map(async (node) => ({ node, look: await lookAt(node) })));
  const left = looks.flatMap(({ node, look }) =>
    "silence" in look || look.membership !== "member" ? [] : { node, look },
  );
  const [only] = looks.length === 1 ? looks : [];
  if (only && left.length === 0) {
    const { problem } = lastMaster(only.node.member);
    const silence = "silence" in only.look ? `SSH fails (${only.look.silence}). ` : "";
    throw new KubewrightError({ ...problem, message: `${silence}${problem.message}` });
  }
  if (left.length <= (hasStackedEtcd(cluster) ? masters.length / 2 : 0)) throw await explainNoQuorum(cluster);
  if (left.some(({ look }) => (look.certificateDaysLeft ?? 0) < 0)) {
    throw new KubewrightError({
      code: "unhealthy",
      message: "Certificates have expired.",
      advice: "Run: kubewright renew-certificates",
    });
  }
  const inService = left.filter(({ node }) => !node.member.maintenance);
  await withLock(cluster, () => Promise.all(inService.map(({ node, look }) => restartServices(node, look))));
  if (await answers(RESTART_SECONDS)) return;
  // While the data is well, or is not ours to judge, the fault is the API server's and a restore is the wrong advice.
  if (!hasStackedEtcd(cluster) || (await readEtcd(cluster))) return awaitControlPlane(left[0]!.node, { seconds: 0 });
  const error = await explainNoQuorum(cluster);
  const { problem } = only && error.code === "quorum-lost" ? lastMaster(only.node.member) : error;
  const said = await quoteControlPlane(left[0]!.node.host, "etcd");
  throw new KubewrightError({ ...problem, message: `${problem.message}${said}` });
}
