import { KubewrightError, type Problem } from "../errors.js";

/** A failure of the network or the server that may pass. */
export class Interruption extends Error {
  constructor(
    message: string,
    /** Whether a server accepted the connection. If so, even a first contact is tried again. */
    readonly answered = true,
  ) {
    super(message);
  }
}

export function unreachable(cause: Interruption, where: Pick<Problem, "host" | "step">): KubewrightError {
  return new KubewrightError({
    code: "ssh-unreachable",
    ...where,
    message: `${cause.message}.`,
    advice: "Check that the machine is up, and that its address, ssh.port and ssh.bastion are right.",
  });
}

/** Stops waiting for `work` when the signal aborts. The work itself may be shared with others, and goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.finally(() => signal.removeEventListener("abort", abort)).then(resolve, reject);
  });
}
