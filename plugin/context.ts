/** The contract between an engine and an operation. It holds only what real Cloudify can provide too. */

export type Properties = Record<string, unknown>;

export interface NodeInfo {
  id: string;
  /** From the root type to the node's own. */
  typeHierarchy: string[];
  /** The Compute node that contains this one, or itself. */
  hostId?: string | null;
  properties: Properties;
}

export interface InstanceInfo {
  id: string;
  nodeId: string;
  state: string;
  /** The Compute instance that contains this one, or itself. */
  hostId: string | null;
}

export interface Target {
  /** The type hierarchy of the relationship that leads there. */
  relationship: string[];
  node: NodeInfo;
  instanceId: string;
}

export interface Secrets {
  get(key: string): Promise<string | undefined>;
  /** Creates or replaces. */
  set(key: string, value: string): Promise<void>;
  /** Returns false, and changes nothing, if the key exists. */
  create(key: string, value: string): Promise<boolean>;
  /** A missing key is no error. */
  delete(key: string): Promise<void>;
}

export type Logger = Record<"debug" | "info" | "warn" | "error", (message: string) => void>;

/** Edits runtime properties in place. It runs again after a lost race, so it must have no other effect. */
export type Change<T> = (runtimeProperties: Properties) => T;

export interface Context {
  deploymentId: string;
  executionId: string;
  workflow: string;
  /** The workflow's parameters, where the engine tells them. */
  parameters: Properties;
  retryNumber: number;
  /** Whether this engine shows the user what a workflow would destroy, and goes on only with consent. Cloudify cannot. */
  asksFirst?: boolean;
  node: NodeInfo;
  instance: InstanceInfo;
  inputs: Properties;
  /** The targets of this instance's relationships. */
  targets: Target[];
  /** Every node and instance of the deployment, as they are now. */
  deployment(): Promise<{ nodes: NodeInfo[]; instances: InstanceInfo[] }>;
  /** A fresh copy of the runtime properties of any instance of the deployment, this one included. */
  readTarget(instanceId: string): Promise<Properties>;
  /** Changes any instance's runtime properties atomically. The change is durable when the promise resolves. */
  updateTarget<T>(instanceId: string, change: Change<T>): Promise<T>;
  secrets: Secrets;
  logger: Logger;
  signal: AbortSignal;
}

export type Operation = (ctx: Context) => Promise<unknown>;

/** What `check_drift` returns when there is drift. Without drift it returns nothing. */
export interface Drift {
  machine?: string;
  changes: string[];
  /** What the update would destroy for good, a sentence each. The user must agree to these first. */
  losses?: string[];
}
