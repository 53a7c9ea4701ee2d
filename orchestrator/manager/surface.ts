/**
 * The Manager's parts, as the CLI and the REST API see them. Failures are KubewrightErrors. The codes that a caller
 * tells apart: not-found, already-exists, in-use, execution-running, unknown-workflow, workflow-unavailable,
 * bad-parameters, illegal-action, missing-secret, unsupported, bad-id, not-confirmed; and those of the DSL.
 */
import type { Properties } from "../../plugin/context.js";
import type { User } from "../workflows/consent.js";
import type * as Rest from "./resources.js";

export interface Blueprints {
  /** Parses, and stores a copy of what the blueprint needs. `root` confines its imports. */
  upload(id: string, file: string, options?: { root?: string; replace?: boolean }): Promise<Rest.Blueprint>;
  get(id: string): Rest.Blueprint;
  list(): Rest.Blueprint[];
  delete(id: string): void;
  shipped(): Rest.ShippedBlueprint[];
}

export interface ReviseRequest {
  blueprintId?: string;
  /** In place of the stored inputs. */
  inputs?: Properties;
  /**
   * What the next install does with the instances. `keep`: goes on. `redo-changed`: starts over with those that the
   * change affects. `redo-all`: starts over with all. `recount`: as that, with new instances at the inputs' counts.
   */
  instances: "keep" | "redo-changed" | "redo-all" | "recount";
  /** For `recount`: by scaling group, in place of the inputs' counts. */
  counts?: Record<string, number>;
}

export interface Deployments {
  /** Inputs are checked, not converted: strings from a command line go through `coerce` first. */
  create(id: string, request: { blueprintId: string; inputs?: Properties }): Rest.Deployment;
  get(id: string): Rest.Deployment;
  list(): Rest.Deployment[];
  /** Changes what is stored, and runs nothing. `undo` puts back the deployment and its instances as they were. */
  revise(id: string, request: ReviseRequest): { warnings: string[]; undo(): void };
  /** Refused while instances are live, unless forced. */
  delete(id: string, options?: { force?: boolean }): void;
  outputs(id: string): Properties;
  capabilities(id: string): Properties;
  nodes(id?: string): Rest.Node[];
  instances(id?: string): Rest.NodeInstance[];
  instance(instanceId: string): Rest.NodeInstance;
}

export interface RunOptions {
  /** How many operations run at once. */
  concurrency?: number;
  /** Who is asked before anything is destroyed. Without one, such an execution is refused. */
  user?: User;
}

export interface StartRequest extends RunOptions {
  /** Strings are converted to the declared types. */
  parameters?: Properties;
  allowCustomParameters?: boolean;
  /** Lists the operations as events, and runs none. */
  dryRun?: boolean;
}

export interface UpdateRequest extends RunOptions {
  blueprintId?: string;
  /** Merged over the stored inputs. */
  inputs?: Properties;
  skipInstall?: boolean;
  skipUninstall?: boolean;
  ignoreFailure?: boolean;
}

/** `start`, `update` and `resume` return once the execution has begun. It goes on in this process. */
export interface Executions {
  start(deploymentId: string, workflow: string, request?: StartRequest): Promise<Rest.Execution>;
  /** Its preview is the execution's first stage: if that fails or is not confirmed, the deployment stays as it was. */
  update(deploymentId: string, request?: UpdateRequest): Promise<Rest.Execution>;
  resume(id: string, options?: RunOptions): Promise<Rest.Execution>;
  /** Reaches other processes too. With `force`, operations that ignore their signal are not waited for. */
  cancel(id: string, options?: { force?: boolean }): Rest.Execution;
  wait(id: string): Promise<Rest.Execution>;
  get(id: string): Rest.Execution;
  /** Oldest first. */
  list(deploymentId?: string): Rest.Execution[];
}

export interface Events {
  list(filter?: Rest.EventFilter, page?: { offset?: number; size?: number; descending?: boolean }): Rest.Event[];
  count(filter?: Rest.EventFilter): number;
  /** Delivers stored events in order, other processes' too, from `after` or else from now. Returns the way to stop. */
  subscribe(filter: Rest.EventFilter, listener: (event: Rest.Event) => void): () => void;
  /** Records something that happened outside any execution. */
  log(deploymentId: string, level: Rest.LogLevel, message: string): void;
}

export interface Secrets {
  create(key: string, value: string, options?: { updateIfExists?: boolean; hidden?: boolean }): Rest.Secret;
  update(key: string, value: string): Rest.Secret;
  get(key: string): Rest.Secret;
  list(): Rest.SecretInfo[];
  delete(key: string): void;
}

/** JSON values that `serve` keeps. */
export interface Settings {
  get(key: string): unknown;
  set(key: string, value: unknown): void;
  delete(key: string): void;
  keys(prefix: string): string[];
}

export interface InspectOptions {
  signal?: AbortSignal;
  onLog?: (level: Rest.LogLevel, message: string) => void;
}

export interface PlanRequest extends InspectOptions {
  /** If it is missing or has not been installed, the plan is that of a first install. */
  deploymentId?: string;
  blueprintId?: string;
  /** A blueprint that is not stored. */
  blueprintFile?: string;
  inputs?: Properties;
}
