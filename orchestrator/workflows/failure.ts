import { BINDING_CODES, isKubewrightError, messageOf, type Problem } from "../../plugin/errors.js";

/** Ends a workflow with several problems at once, the first cause first. */
export class Failure extends Error {
  override readonly name = "Failure";

  constructor(readonly problems: Problem[]) {
    super(problems.map(({ message }) => message).join("\n"));
  }
}

/** Ends an operation that was cancelled, or that gave way because another had failed. It is no problem of its own. */
export class Interrupted extends Error {
  override readonly name = "Interrupted";
}

export function problemsOf(error: unknown): Problem[] {
  if (error instanceof Failure) return error.problems;
  if (error instanceof Interrupted) return [];
  if (isKubewrightError(error)) return [error.problem];
  const advice = "Run it again with KUBEWRIGHT_DEBUG=1, and report what it prints.";
  if (process.env.KUBEWRIGHT_DEBUG) console.error(error);
  return [{ code: "internal-error", message: messageOf(error), advice }];
}

export function mayBeIgnored(error: unknown): boolean {
  return error instanceof Failure && !error.problems.some(({ code }) => BINDING_CODES.includes(code));
}
