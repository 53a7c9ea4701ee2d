/** The REST resources that the page reads: the engine's, with what the server adds. */
import type * as engine from "../../orchestrator/store/resources.js";
import type { Problem as PluginProblem } from "../../plugin/errors.js";
import type { StatusReport } from "../../plugin/report.js";

export type { Definition, Definitions, Values } from "../../orchestrator/dsl/plan.js";
export type {
  Blueprint,
  Event as LogEvent,
  ExecutionStatus,
  Node,
  NodeInstance as Instance,
  Preview,
  SecretInfo as Secret,
  ShippedBlueprint,
} from "../../orchestrator/store/resources.js";
export type { MachineStatus, StatusReport } from "../../plugin/report.js";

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

export interface Workflow extends engine.Workflow {
  /** What an operator may give. Absent if only an admin may run the workflow. */
  operator_parameters?: string[];
}

export interface Deployment extends engine.Deployment {
  workflows: Workflow[];
}

export interface Execution extends Omit<engine.Execution, "problems"> {
  problems: Problem[];
  started_by: string | null;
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

export interface AutoHeal {
  enabled: boolean;
  grace_seconds: number;
}
