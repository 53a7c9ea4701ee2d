import type { Cluster } from "../cluster/cluster.js";
import type { KubeObject } from "../kubernetes/objects.js";

/** A built-in add-on. To add one, write a file that exports one of these, and list it in addons.ts. */
export interface Addon {
  /** An Addon node chooses it with `builtin: NAME`, and `kubewright bundle --addon NAME` adds its images. */
  name: string;
  images: string[];
  /** kubewright applies these, compares them in a plan, and deletes those that the add-on no longer has. */
  objects(cluster: Cluster): KubeObject[];
  /** For an add-on that needs no Addon node: the cluster has it for as long as this is true. */
  isNeeded?(cluster: Cluster): boolean;
}
