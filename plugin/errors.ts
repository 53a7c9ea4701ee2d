/** How an operation ends other than by returning. A user's script has its own copy of these, so tell them by name. */
import type { ErrorCode } from "./error-codes.js";

export type { ErrorCode };

export interface Problem<Code extends string = ErrorCode> {
  code: Code;
  /** The cause, in a sentence. */
  message: string;
  /** What to do next. */
  advice?: string;
  host?: string;
  step?: string;
  /** The input that is at fault, so that the CLI can name its file and line. */
  input?: string;
  /** Each input that is at fault, by a dotted path such as `ssh.key_file`, so that a form can mark them all. */
  faults?: { input: string; message: string }[];
  /** What the checks of the machines found, for programs. */
  findings?: { check: string; machine?: string; message: string; advice: string }[];
}

/** Failures that `ignore_failure` does not cover: a guard's refusal, which is a retry that has run out, and the lock's. */
export const BINDING_CODES: ErrorCode[] = [
  "retries-exhausted",
  "cluster-locked",
  "cluster-lock-lost",
  "cluster-lock-failed",
  "state-outdated",
];

/** A failure that trying again would not mend. */
export class KubewrightError<Code extends string = ErrorCode> extends Error {
  override readonly name = "KubewrightError";

  constructor(
    readonly problem: Problem<NoInfer<Code>>,
    options?: ErrorOptions,
  ) {
    super(describeProblem(problem), options);
  }

  get code(): Code {
    return this.problem.code;
  }
}

/** Asks the engine to run the operation again later. It counts against the operation's `max_retries`. */
export class Retry extends Error {
  override readonly name = "Retry";

  constructor(
    message: string,
    readonly afterSeconds = 3,
    /** Names what it waits for, if all that wait for that would get the same answer. An engine may then ask one at a time. */
    readonly queue?: string,
  ) {
    super(message);
  }
}

export function describeProblem({ host, step, message, advice }: Problem<string>): string {
  const cause = [host, step, message].filter(Boolean).join(": ");
  return advice ? `${cause}\n${advice}` : cause;
}

export function isKubewrightError(error: unknown, ...codes: ErrorCode[]): error is KubewrightError {
  if (!(error instanceof Error) || error.name !== "KubewrightError") return false;
  return codes.length === 0 || codes.includes((error as KubewrightError).problem.code);
}

/** Gives undefined if the work fails with one of the codes, or with any if none is named. A cancellation or a bug is thrown. */
export function unlessFails<T>(work: Promise<T>, ...codes: ErrorCode[]): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (!isKubewrightError(error, ...codes)) throw error;
    return undefined;
  });
}

export function isRetry(error: unknown): error is Retry {
  return error instanceof Error && error.name === "Retry";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
