/** What Python and Node say to each other, as one JSON value a line. Both ship in one wagon, so it has no version. */
import type { Context, Logger, Properties } from "../plugin/context.js";
import type { ManagerConnection } from "./secrets/manager.js";

type Live = "deployment" | "readTarget" | "updateTarget" | "secrets" | "logger" | "signal";

/** Python's first message. */
export interface Start {
  script: string;
  /** A copy of the script, if the blueprint's folder has it. */
  ownScript: string | null;
  /** Null in local mode. */
  manager: ManagerConnection | null;
  /** Its full name, and the names of the inputs that the blueprint gives it. */
  operation: { name: string; inputs: string[] };
  /** As the blueprint defines it: `operation` is the Python function that it is mapped to. */
  workflow: { operation?: string; parameters?: Record<string, { default?: unknown }> };
  /** The Host instance of each claimed machine, by address. */
  hosts: Record<string, string>;
  context: Omit<Context, Live>;
}

export type Call =
  | { method: "read"; instanceId: string }
  | { method: "swap"; instanceId: string; version: number; properties: Properties }
  | { method: "deployment" };

export interface Results {
  read: { version: number; properties: Properties };
  /** False after a lost race. */
  swap: boolean;
  deployment: Awaited<ReturnType<Context["deployment"]>>;
}

/** Each of Python's later messages. */
export interface Answer {
  id: number;
  value?: unknown;
  error?: string;
}

/** Node's last message. */
export type Outcome =
  | { type: "result"; value: unknown }
  | { type: "retry"; message: string; afterSeconds: number }
  | { type: "error"; message: string; recoverable: boolean };

export type FromNode =
  Outcome | { type: "log"; level: keyof Logger; message: string } | ({ type: "call"; id: number } & Call);
