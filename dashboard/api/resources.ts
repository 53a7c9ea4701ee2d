/** The parts of the REST resources that the page reads. */
import type { Problem as PluginProblem } from "../../plugin/errors.js";
import type { StatusReport } from "../../plugin/report.js";

export type { MachineStatus, StatusReport } from "../../plugin/report.js";

export type Values = Record<string, unknown>;

export type Role = "viewer" | "operator" | "admin";

export interface User {
  name: string;
  role: Role;
  sign_in: "password" | "oidc";
}

export interface Session {
  /** Null when nobody is signed in. */
  csrf_token: string | null;
  user: User | null;
  /** Whether the server offers sign-in by OIDC. */
  oidc: boolean;
}

export interface Problem extends PluginProblem<string> {
  /** With the code `not-confirmed`: what the user must agree to. */
  losses?: string[];
}

/** The declaration of an input or a parameter. */
export interface Definition {
  type?: string;
  item_type?: string;
  description?: string;
  default?: unknown;
  required?: boolean;
  constraints?: Values[];
  display_label?: string;
  hidden?: boolean;
  /** `1.10`, `010` and `no` in its value stay text. */
  as_typed?: boolean;
}

export type Definitions = Record<string, Definition>;

export interface Blueprint {
  id: string;
  description: string | null;
  plan: { inputs: Definitions; workflows: Record<string, { description?: string }>; unsupported: string[] };
}

export interface ShippedBlueprint {
  name: string;
  description: string | null;
}

export interface Workflow {
  name: string;
  parameters: Definitions;
  operation_inputs: Definitions;
  is_available: boolean;
  /** What an operator may give. Absent if only an admin may run the workflow. */
  operator_parameters?: string[];
}

export interface Deployment {
  id: string;
  blueprint_id: string;
  inputs: Values;
  outputs: Record<string, { description?: string }>;
  workflows: Workflow[];
  scaling_groups: Record<
    string,
    { members: string[]; properties: { current_instances: number; min_instances: number } }
  >;
  installation_status: "active" | "inactive";
  was_installed?: boolean;
  created_at: string;
  latest_execution: string | null;
  latest_execution_status: ExecutionStatus | null;
}

export interface Node {
  id: string;
  type: string;
  host_id: string | null;
  relationships: { target_id: string }[];
  properties: Values;
}

export interface Instance {
  id: string;
  node_id: string;
  host_id: string | null;
  state: string;
  runtime_properties: Values;
}

export type ExecutionStatus = "started" | "cancelling" | "force_cancelling" | "terminated" | "failed" | "cancelled";

export interface Execution {
  id: string;
  deployment_id: string;
  workflow_id: string;
  status: ExecutionStatus;
  error: string;
  problems: Problem[];
  parameters: Values;
  is_dry_run: boolean;
  started_by: string | null;
  finished_operations: number;
  total_operations: number;
  started_at: string;
  ended_at: string | null;
}

export interface LogEvent {
  id: number;
  event_type: string | null;
  level: "debug" | "info" | "warning" | "error" | null;
  message: string;
  timestamp: string;
  node_instance_id: string | null;
  node_name: string | null;
  operation: string | null;
  machine: string | null;
}

/** The server's last check of a cluster. */
export interface Status {
  /** False for a deployment that has no status operation, or is not installed. */
  available: boolean;
  report: StatusReport | null;
  error: string | null;
  checked_at: string | null;
  /** The check is old, or from before the latest execution; another is under way. */
  stale: boolean;
}

export interface Preview {
  kind: "install" | "update";
  changes: { machine?: string; node_id: string; changes: string[] }[];
  losses: string[];
  unchecked: string[];
  changed_inputs: string[];
  blueprint_edits: string[];
  warnings: string[];
}

export interface AutoHeal {
  enabled: boolean;
  grace_seconds: number;
}

export interface Secret {
  key: string;
  updated_at: string;
}
