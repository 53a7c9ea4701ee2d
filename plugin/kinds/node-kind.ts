/** What pod networks and kinds of endpoint have in common: they put things on the nodes. */
import type { ClusterNode } from "../cluster/cluster.js";
import type { Role } from "../cluster/record.js";
import type { ManagedFile } from "../host/system/files.js";
import type { HostNeeds } from "../host/system/spec.js";
import type { Settings } from "../settings/cluster.js";
import type { Script } from "../ssh/shell.js";

export interface NodeKind {
  /** What a machine must provide. Preflight checks it, and the Host sets it up. */
  needs?(settings: Settings, role: Role): Partial<HostNeeds>;
  /** Its files on a node. The systemd unit that a file names in `restart` is enabled and started. */
  files?(node: ClusterNode): ManagedFile[] | Promise<ManagedFile[]>;
  /** The systemd units that run on a healthy node. */
  units?(node: ClusterNode): string[];
  cleanUp?: CleanUp;
}

/** A reset does not know what the node ran, so it cleans up after every kind. Each step must pass where there is nothing. */
export interface CleanUp {
  /** Stops its services for good, and deletes nothing. It runs before `kubeadm reset`. */
  stop?: Script;
  /** Files and folders to delete. Preflight refuses a new machine that has any of them. */
  paths?: string[];
  /** Network interfaces to delete. */
  links?: string[];
  /** An extended regular expression for its lines in the output of `iptables-save`. */
  rules?: string;
  /** Removes whatever else it leaves. It runs last. */
  remove?: Script;
}
