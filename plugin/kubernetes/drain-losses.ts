/** What draining some machines would cost, found before any of them is touched. */
import { unlessFails } from "../errors.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { type ControlOptions, hasControl, listItems } from "./kubectl.js";
import { drainOptions } from "./drain.js";
import { listNodes, nodeOf } from "./nodes.js";
import { describeCost, drainCost, type Pod, podsOnPath, refuseUnmanaged } from "./pods.js";
import { ownPods } from "./self-drain.js";

/** Does not wait for an API that is down, because the user is waiting for the answer. */
export const ASK_ONCE: ControlOptions = { patienceSeconds: 0, timeoutSeconds: 60 };

/** Up to this many nodes, the pods are listed node by node. In a large cluster that reads far less than listing all. */
const FEW_NODES = 5;

/** The pods of each machine, or nothing where they cannot be listed. */
async function podsOf(nodes: ClusterNode[]): Promise<(Pod[] | undefined)[]> {
  const { cluster } = nodes[0]!;
  if (!(await hasControl(cluster))) {
    return Promise.all(nodes.map(async (node) => ((await node.host.probe()) ? undefined : unlessFails(ownPods(node)))));
  }
  const kubeNodes = await unlessFails(listNodes(cluster, ASK_ONCE));
  if (!kubeNodes) return [];
  const list = (path: string): Promise<Pod[] | undefined> =>
    unlessFails(listItems<Pod>(cluster, "list the pods", path, ASK_ONCE));
  const all = nodes.length > FEW_NODES ? list("/api/v1/pods") : undefined;
  return Promise.all(
    nodes.map(async ({ member }) => {
      const name = nodeOf(kubeNodes, member)?.metadata.name;
      return name ? (await (all ?? list(podsOnPath(name))))?.filter(({ spec }) => spec.nodeName === name) : [];
    }),
  );
}

/** A sentence for each loss. Unless `force` is set, it refuses pods that have no controller. */
export async function drainLosses(nodes: ClusterNode[]): Promise<string[]> {
  const joined = nodes.filter(({ member }) => member.joined);
  if (joined.length === 0) return [];
  const { force } = drainOptions(joined[0]!.cluster.ctx);
  const pods = await podsOf(joined);
  const costs = joined.map(({ member: { address } }, index) => ({ address, cost: drainCost(pods[index] ?? []) }));
  if (!force) refuseUnmanaged(costs);
  const unknown = costs.filter((_, index) => !pods[index]).map(({ address }) => address);
  return [
    ...costs.flatMap(({ address, cost }) => describeCost(address, cost)),
    ...(unknown.length > 0
      ? [`The pods on ${unknown.join(", ")} could not be listed. Any of them that has emptyDir data loses it.`]
      : []),
  ];
}
