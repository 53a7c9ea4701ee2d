import type { Cluster } from "../cluster/cluster.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Shape } from "../settings/define.js";

/** A built-in add-on. To add one, write a file that exports one of these, and list it in addons.ts. */
export interface Addon {
  /** An Addon node chooses it with `builtin: NAME`, and `kubewright bundle --addon NAME` adds its images. */
  name: string;
  /** The input that turns it on. The blueprints get an Addon node for it, whose id is `node` or else builtin_INPUT. */
  switch?: { input: string; description: string; node?: string };
  /** Further inputs, which become properties of the Cluster. Read them with `readInputs`. */
  inputs?: Shape;
  images: string[];
  /** kubewright applies these, compares them in a plan, and deletes those that the add-on no longer has. */
  objects(cluster: Cluster): KubeObject[];
  /** For an add-on that needs no Addon node: the cluster has it for as long as this is true. */
  isNeeded?(cluster: Cluster): boolean;
}
