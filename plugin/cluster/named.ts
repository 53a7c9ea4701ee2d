/** The parameter `machines`, which chooses machines by address or name. An empty list chooses all. */
import { KubewrightError } from "../errors.js";
import type { Cluster, ClusterNode } from "./cluster.js";
import type { Member } from "./record.js";

export function isNamed({ address, name }: Member, machines: string[]): boolean {
  return machines.length === 0 || machines.some((given) => given === address || given.toLowerCase() === name);
}

/** Masters first. It refuses a name that no machine of the cluster has. */
export function nodesNamed(cluster: Cluster, machines: string[]): ClusterNode[] {
  const nodes = [...cluster.nodes("master"), ...cluster.nodes("worker")];
  const unknown = machines.filter((given) => !nodes.some(({ member }) => isNamed(member, [given])));
  if (unknown.length === 0) return nodes.filter(({ member }) => isNamed(member, machines));
  throw new KubewrightError({
    code: "bad-setting",
    message: `machines: not in this cluster: ${unknown.join(", ")}.`,
    advice: "Give addresses or names that `kubewright status` lists. No machine was changed.",
  });
}
