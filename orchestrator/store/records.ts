/** The stored documents. A change that an older kubewright would misread needs a new format version. */
import type { Properties } from "../../plugin/context.js";
import type { Plan } from "../dsl/plan.js";
import type { Blueprint, Execution, NodeInstance } from "./resources.js";

export interface BlueprintRecord extends Omit<Blueprint, "description" | "state"> {
  /** The name of the folder, under blueprints/ in the home, that holds its scripts and files. */
  folder: string;
  /** Whether it came from the package, whose newer version an update then reads. */
  shipped: boolean;
  /** The digest of the package's plugin.yaml and blueprints that the plan is in step with. */
  package?: string;
  /** The file that it was read from, unless that was shipped or came in an archive. */
  source_file?: string;
}

/** A scale that has begun and not ended. */
export interface PendingScale {
  entity: string;
  delta: number;
  include: string[];
  instances: string[];
}

export interface DeploymentRecord {
  id: string;
  /** Its own copy, which replacing the stored blueprint leaves alone. */
  blueprint: BlueprintRecord;
  /** The blueprint's plan, prepared with the inputs. */
  plan: Plan;
  inputs: Properties;
  /** Whether an install has finished, and no complete uninstall since. */
  installed: boolean;
  /** At most one for each node or group. */
  pending_scales?: PendingScale[];
  created_at: string;
  updated_at: string;
}

/** An instance of a node or of a scaling group. */
export interface Unit {
  name: string;
  id: string;
}

export interface InstanceRecord extends Omit<NodeInstance, "relationships" | "scaling_groups"> {
  /** The node and group instances that contain it, outermost first. Its relationships follow from these. */
  ancestors: Unit[];
}

export type ExecutionRecord = Omit<Execution, "status_display" | "is_system_workflow">;
