/** What the Manager returns: Cloudify's REST resources, with a few fields of our own. Times are ISO 8601. */
import type { Drift, Properties } from "../../plugin/context.js";
import type { Problem } from "../../plugin/errors.js";
import type { Definitions, Plan, PlanNode } from "../dsl/plan.js";

export interface Blueprint {
  id: string;
  description: string | null;
  main_file_name: string;
  state: "uploaded";
  plan: Plan;
  created_at: string;
  updated_at: string;
}

/** A blueprint of the package. `Blueprints.upload` takes its `file`. */
export interface ShippedBlueprint {
  name: string;
  file: string;
  description: string | null;
}

export interface Workflow {
  name: string;
  parameters: Definitions;
  /** For a workflow mapped to execute_operation, what users may give its operation. They pass as parameters. */
  operation_inputs: Definitions;
  is_available: boolean;
  availability_rules: { node_instances_active?: string[] } | null;
}

export interface Deployment {
  id: string;
  display_name: string;
  blueprint_id: string;
  description: string | null;
  inputs: Properties;
  /** Definitions. `Deployments.outputs` and `capabilities` give the values. */
  outputs: Plan["outputs"];
  capabilities: Plan["capabilities"];
  workflows: Workflow[];
  scaling_groups: Plan["scaling_groups"];
  /** `active` when every instance is started. */
  installation_status: "active" | "inactive";
  /** Whether an install has ever finished, since the last complete uninstall. */
  was_installed?: boolean;
  /** The file that its blueprint was read from, unless that was shipped or came in an archive. */
  blueprint_file: string | null;
  /** The file name of its blueprint, if that is one of the package's. */
  shipped_blueprint: string | null;
  deployment_status: "good" | "in_progress" | "requires_attention";
  latest_execution: string | null;
  latest_execution_status: ExecutionStatus | null;
  created_at: string;
  updated_at: string;
}

export interface Node extends Omit<PlanNode, "host_id"> {
  deployment_id: string;
  blueprint_id: string;
  host_id: string | null;
  number_of_instances: number;
  actual_number_of_instances: number;
}

export type InstanceState =
  | "uninitialized"
  | "initializing"
  | "creating"
  | "created"
  | "configuring"
  | "configured"
  | "starting"
  | "started"
  | "stopping"
  | "stopped"
  | "deleting"
  | "deleted";

export interface CheckResult {
  ok: boolean;
  timestamp: string;
  task: string | null;
  result: unknown;
}

export interface NodeInstance {
  id: string;
  node_id: string;
  deployment_id: string;
  host_id: string | null;
  /** From 1, in the order of creation within its node. */
  index: number;
  state: InstanceState;
  version: number;
  runtime_properties: Properties;
  system_properties: { status?: CheckResult; configuration_drift?: CheckResult };
  relationships: { type: string; target_id: string; target_name: string }[];
  scaling_groups: { name: string; id: string }[];
}

/** `terminated` is success. */
export type ExecutionStatus = "started" | "cancelling" | "force_cancelling" | "terminated" | "failed" | "cancelled";

export interface Execution {
  id: string;
  deployment_id: string;
  blueprint_id: string;
  workflow_id: string;
  status: ExecutionStatus;
  status_display: string;
  /** Empty unless it failed. */
  error: string;
  /** The failures behind `error`, the first cause first. */
  problems: Problem[];
  parameters: Properties;
  is_dry_run: boolean;
  is_system_workflow: false;
  finished_operations: number;
  total_operations: number;
  created_at: string;
  started_at: string;
  ended_at: string | null;
}

export type EventType =
  | "workflow_started"
  | "workflow_succeeded"
  | "workflow_failed"
  | "workflow_cancelled"
  | "workflow_stage"
  | "task_started"
  | "task_succeeded"
  | "task_rescheduled"
  | "task_failed";

export type LogLevel = "debug" | "info" | "warning" | "error";

export interface Event {
  /** Increases, across all deployments and processes. */
  id: number;
  type: "cloudify_event" | "cloudify_log";
  event_type: EventType | null;
  level: LogLevel | null;
  message: string;
  timestamp: string;
  reported_timestamp: string;
  deployment_id: string;
  execution_id: string | null;
  workflow_id: string | null;
  node_name: string | null;
  node_instance_id: string | null;
  operation: string | null;
  error_causes: { type: string; message: string; traceback: string }[] | null;
  /** The address of the machine that the instance is on. */
  machine: string | null;
  code: string | null;
  advice: string | null;
}

export interface EventFilter {
  deploymentId?: string;
  /** Null selects the events that belong to no execution. */
  executionId?: string | null;
  /** Only events with a greater id. */
  after?: number;
  type?: Event["type"];
}

export interface SecretInfo {
  key: string;
  is_hidden_value: boolean;
  created_at: string;
  updated_at: string;
}

export interface Secret extends SecretInfo {
  value: string;
}

/** How a blueprint and its inputs differ from those that a deployment has stored. */
export interface Differences {
  /** The names of the inputs that differ. */
  changed_inputs: string[];
  /** What was edited in the blueprint itself, such as `node.property`. */
  blueprint_edits: string[];
}

/** What an install or update would do. No machine changes when `changes` is empty. */
export interface Preview extends Differences {
  kind: "install" | "update";
  changes: (Drift & { node_id: string; node_instance_id?: string })[];
  /** What the changes destroy for good. The update needs consent if there is any. */
  losses: string[];
  /** What could not be compared, and so may differ too. */
  unchecked: string[];
  warnings: string[];
}

export function hasEnded({ status }: Pick<Execution, "status">): boolean {
  return status === "terminated" || status === "failed" || status === "cancelled";
}
