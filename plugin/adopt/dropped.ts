/** Finds the members that the inputs no longer list, so that they can be taken out of the cluster. */
import type { Cluster } from "../cluster/cluster.js";
import type { Member } from "../cluster/record.js";
import { POOL_LABEL } from "../kubernetes/labels.js";
import { type KubeNode, nodeOf } from "../kubernetes/nodes.js";
import { inspectMachine, isReachable, type ListedMachine } from "./inspect.js";
import { addressesOf, type ClusterFacts, findMembers } from "./members.js";

/** Puts a member that the inputs have moved back in the pool that its marker names. */
export function inPresentPool(entry: ListedMachine): ListedMachine {
  if (!isReachable(entry) || typeof entry.marker !== "object" || entry.membership === "outside") return entry;
  return { ...entry, pool: entry.marker.pool, role: entry.marker.role };
}

/**
 * A complete saved state names them all. Without one, the machine of each unlisted Node with our pool label is asked
 * for its marker, because a deployment that only adds workers sets that label too.
 */
export async function findDropped(
  cluster: Cluster,
  listed: Member[],
  facts: ClusterFacts,
  { isComplete }: { isComplete: boolean },
): Promise<Member[]> {
  async function memberOf(node: KubeNode): Promise<Member[]> {
    const known = facts.previous.filter((member) => nodeOf([node], member)).slice(0, 1);
    const address = known[0]?.address ?? addressesOf(node, "InternalIP")[0];
    const pool = node.metadata.labels?.[POOL_LABEL];
    if (isComplete || !address || !pool) return known;
    const entry = await inspectMachine(cluster, { name: pool, role: "worker" }, cluster.machine(address));
    if (!isReachable(entry) || !entry.marker) return known;
    return findMembers([inPresentPool(entry)], facts).members;
  }
  const unlisted = (facts.nodes ?? []).filter(({ metadata }) => !listed.some(({ name }) => name === metadata.name));
  return (await Promise.all(unlisted.map(memberOf))).flat();
}
