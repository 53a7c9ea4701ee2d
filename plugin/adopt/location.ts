/** What `kubeadm.locate` returns: whether the listed machines run this deployment's cluster, and what it consists of. */
import type { Frozen, Member } from "../cluster/record.js";

export interface LocatedMember extends Pick<Member, "address" | "name" | "pool" | "role" | "unfinished"> {
  joined: boolean;
  /** Its kubelet's. It differs from the cluster's after an upgrade that did not finish. */
  version?: string;
  /** False if the inputs no longer list it in the pool that it is in. */
  listed: boolean;
}

export interface FoundCluster {
  /** `outdated`: this state is empty, or another has changed the cluster since. The adopt workflow catches up. */
  state: "current" | "outdated";
  /** False if the first install has not finished. */
  installed: boolean;
  version: string;
  frozen: Frozen;
  /** The settings in which an adopted cluster differs from the inputs for good. An update only warns of them. */
  kept: (keyof Frozen)[];
  members: LocatedMember[];
  replaced: Pick<Member, "address" | "name" | "pool">[];
  /** The inputs that were last applied, as the engine saved them. Only with `outdated`; an earlier release saved none. */
  inputs?: string;
}

export type Location = { state: "absent" } | FoundCluster;
