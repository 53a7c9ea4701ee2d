/** A parsed blueprint. Field names are Cloudify's, so that a plan can be served by the REST API as it is. */

export type Values = Record<string, unknown>;

/** The declaration of an input, a workflow parameter or a property of a type. */
export interface Definition {
  type?: string;
  item_type?: string;
  description?: string;
  default?: unknown;
  /** Absent means true. */
  required?: boolean;
  constraints?: Values[];
  display_label?: string;
  display?: Values;
  hidden?: boolean;
  /** Not Cloudify's. The value goes to the plugin, so `1.10`, `010` and `no` in it stay text. */
  as_typed?: boolean;
}

export type Definitions = Record<string, Definition>;

export interface DataType {
  derived_from?: string;
  description?: string;
  /** Includes the inherited properties. */
  properties: Definitions;
}

export interface PlanOperation {
  /** Empty when the operation is declared but not implemented. */
  plugin: string;
  /**
   * The task within the plugin; empty when not implemented. `implementation: some/file` becomes plugin `script`,
   * operation `script_runner.tasks.run` and the input `script_path`.
   */
  operation: string;
  inputs: Values;
  executor: string | null;
  max_retries: number | null;
  retry_interval: number | null;
  timeout: number | null;
  timeout_recoverable: boolean | null;
  has_intrinsic_functions: boolean;
}

/** Keyed by `interface.operation`, and also by `operation` alone where that is unambiguous. */
export type PlanOperations = Record<string, PlanOperation>;

export interface PlanRelationship {
  type: string;
  /** From the root type down to `type`. */
  type_hierarchy: string[];
  target_id: string;
  properties: Values;
  source_operations: PlanOperations;
  target_operations: PlanOperations;
}

/** Counts may still be functions until the plan is prepared. A maximum of -1 means unbounded. */
export interface ScalableProperties {
  default_instances: number;
  current_instances: number;
  planned_instances: number;
  min_instances: number;
  max_instances: number;
}

export interface PlanNode {
  id: string;
  name: string;
  type: string;
  /** From the root type down to `type`. */
  type_hierarchy: string[];
  /** The Compute node that contains this one, or itself. */
  host_id?: string;
  properties: Values;
  operations: PlanOperations;
  relationships: PlanRelationship[];
  capabilities: { scalable: { properties: ScalableProperties } };
}

export interface ScalingGroup {
  /** Nodes and groups. A member that is contained in another member is left out. */
  members: string[];
  properties: ScalableProperties;
}

export interface Output {
  description?: string;
  value: unknown;
}

export interface AvailabilityRules {
  available?: boolean;
  node_instances_active?: ("all" | "partial" | "none")[];
  node_types_required?: string[];
}

export interface PlanWorkflow {
  plugin: string;
  /** For the built-in workflows, `cloudify.plugins.workflows.NAME`. */
  operation: string;
  description?: string;
  parameters: Definitions;
  is_cascading: boolean;
  availability_rules?: AvailabilityRules;
}

export interface Plan {
  version: { raw: string; definitions_name: string; definitions_version: number[] };
  description: string | null;
  metadata: Values | null;
  inputs: Definitions;
  data_types: Record<string, DataType>;
  nodes: PlanNode[];
  groups: Record<string, { members: string[] }>;
  scaling_groups: Record<string, ScalingGroup>;
  outputs: Record<string, Output>;
  capabilities: Record<string, Output>;
  workflows: Record<string, PlanWorkflow>;
  labels: Record<string, { values: unknown[] }>;
  blueprint_labels: Record<string, { values: unknown[] }>;
  deployment_settings: Values;
  /** The declared properties of each node type in use, for checking values that come from inputs. */
  node_type_properties: Record<string, Definitions>;
  /** The inputs that node types declare for each `interface.operation`, with their descriptions. */
  operation_inputs?: Record<string, Definitions>;
  /** What the blueprint needs and the embedded engine cannot run, each as a sentence that names it. */
  unsupported: string[];
  warnings: string[];
}
