import type { Cluster } from "../cluster/cluster.js";
import type { Packaged } from "../kinds/packaged.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Settings } from "../settings/cluster.js";
import type { Shape } from "../settings/define.js";
import type { Proof } from "../report.js";

interface Builtin extends Packaged {
  /** `kubewright bundle --addon NAME` adds its images and downloads. */
  name: string;
  /** Its inputs, which become properties of the Cluster. Read them with `readInputs`. */
  inputs?: Shape;
  /** Without settings, those of the defaults. */
  images(settings?: Settings): string[];
  /**
   * kubewright applies these, compares them in a plan, and deletes those that the add-on no longer has.
   * This asks no machine, so that it can refuse bad input before any change.
   */
  objects(cluster: Cluster): KubeObject[] | Promise<KubeObject[]>;
}

/** An add-on that an Addon node chooses, with `builtin: NAME`. */
export interface NodeAddon extends Builtin {
  /** The flag that turns it on. The blueprints get an Addon node for it, whose id is `node` or else builtin_INPUT. */
  switch: { input: string; description: string; node?: string };
}

/** An add-on that the cluster has because of the machines that are in it. */
export interface AutomaticAddon extends Builtin {
  isNeeded(cluster: Cluster): boolean;
  objects(cluster: Cluster): KubeObject[];
}

/** An add-on that its own inputs turn on. The Ready node applies it, so it runs before ingress and users' add-ons. */
export interface ClusterService extends Builtin {
  isOn(settings: Settings): boolean;
  /** By input, why it cannot run with that value. A value of false means that it can. It is asked only while it is on. */
  faults?(cluster: Cluster): Record<string, string | false>;
  /** The ports that it listens on at every node, such as "7946/tcp". They are opened in the firewall. */
  ports?(settings: Settings): string[];
  beforeApply?(cluster: Cluster): Promise<void>;
  /** Uses it as a workload would, and leaves nothing behind. `seconds` is how long each step may take. */
  verify(cluster: Cluster, seconds: number): Promise<Proof>;
  /** What the user must agree to before it is turned on or changed. */
  changeLosses?(cluster: Cluster): Promise<string[]>;
  /** What the user must agree to before it is turned off, besides the deletion of its objects. */
  removalLosses?(cluster: Cluster): Promise<string[]>;
  /** It throws if the service must stay. */
  beforeRemoval?(cluster: Cluster): Promise<void>;
}

/** A built-in add-on. To add one, write a file that exports one of these, and list it in addons.ts. */
export type Addon = NodeAddon | AutomaticAddon | ClusterService;
