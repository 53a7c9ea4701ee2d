import type { Plan, Values } from "./plan.js";
import { type Roles } from "./holders.js";

/** The part of a node instance that functions read. */
export interface ScopeInstance {
  id: string;
  node_id: string;
  index?: number | null;
  runtime_properties: Values;
  relationships?: readonly { target_id: string; target_name?: string }[];
  scaling_groups?: readonly { name: string; id: string }[];
}

/** What `evaluate(value, scope)` may look at. A function whose lookup is absent fails with `function-failed`. */
export interface Scope extends Roles {
  /** A prepared plan. */
  plan: Plan;
  inputs: Values;
  instances: readonly ScopeInstance[];
  /** Returns undefined when there is no such secret. */
  secret?: (name: string) => unknown;
  /** An evaluated capability of another deployment; undefined when there is none. */
  capability?: (deploymentId: string, name: string) => unknown;
  labels?: Record<string, readonly string[]>;
  deployment?: { id: string; name?: string; blueprint?: string; owner?: string };
  /** Leaves `get_secret` as it is written, for values that are shown to people. */
  keepSecrets?: boolean;
}
