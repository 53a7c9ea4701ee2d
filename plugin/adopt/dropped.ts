/** Finds the members that the inputs no longer list, so that they can be taken out of the cluster. */
import type { Cluster } from "../cluster/cluster.js";
import type { Member } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { POOL_LABEL } from "../kubernetes/labels.js";
import { type KubeNode, nodeOf } from "../kubernetes/nodes.js";
import { inspectMachine, isReachable, type ListedMachine } from "./inspect.js";
import { addressesOf, type ClusterFacts, findMembers, isControlPlane } from "./members.js";

/** Puts a member that the inputs have moved back in the pool that its marker names. */
export function inPresentPool(entry: ListedMachine): ListedMachine {
  if (!isReachable(entry) || typeof entry.marker !== "object" || entry.membership === "outside") return entry;
  return { ...entry, pool: entry.marker.pool, role: entry.marker.role };
}

/**
 * A complete saved state names them all. Without one, the machine of each unlisted Node with our pool label is asked
 * for its marker, because a deployment that only adds workers sets that label too. `unknown` are the workers whose
 * machines cannot tell.
 */
export async function findDropped(
  cluster: Cluster,
  listed: Member[],
  facts: ClusterFacts,
  { isComplete }: { isComplete: boolean },
): Promise<{ members: Member[]; unknown: KubeNode[] }> {
  const unknown: KubeNode[] = [];
  async function memberOf(node: KubeNode): Promise<Member[]> {
    const known = facts.previous.filter((member) => nodeOf([node], member)).slice(0, 1);
    const address = known[0]?.address ?? addressesOf(node, "InternalIP")[0];
    const pool = node.metadata.labels?.[POOL_LABEL];
    if (isComplete || !address || !pool) return known;
    const entry = await inspectMachine(cluster, { name: pool, role: "worker" }, cluster.machine(address));
    if (isReachable(entry) && entry.marker) return findMembers([inPresentPool(entry)], facts).members;
    if (known.length === 0 && !isControlPlane(node)) unknown.push(node);
    return known;
  }
  const unlisted = (facts.nodes ?? []).filter(({ metadata }) => !listed.some(({ name }) => name === metadata.name));
  return { members: (await Promise.all(unlisted.map(memberOf))).flat(), unknown };
}

/** Such a Node may be another deployment's, so it is not removed. Nor may it stay unnoticed, if it was dropped. */
export function unlistedNodes(nodes: KubeNode[]): KubewrightError {
  const names = nodes.map(({ metadata }) => metadata.name).sort();
  return new KubewrightError({
    code: "unlisted-node",
    message: `The inputs do not list these Nodes, and their machines cannot be reached or have been wiped: ${names.join(", ")}.`,
    advice: [
      `If they are gone for good, run this on a master, and apply again: kubectl delete node ${names.join(" ")}`,
      "If they need a login of their own, list them again, apply, and then drop them.",
      "If another deployment added them, run `kubewright adopt` first, which leaves them alone. No machine was changed.",
    ].join("\n"),
  });
}
