/** Runs scripts as root on a machine, and reconnects when the connection drops. */
import { randomUUID } from "node:crypto";
import { channel } from "node:diagnostics_channel";
import { setMaxListeners } from "node:events";
import type { Duplex, Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "../context.js";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { runAsRoot } from "./sudo.js";
import { asSocket, type Connection, Crowded } from "./connection.js";
import { readCredential } from "./credentials.js";
import { startOrAttach, wipeOutput } from "./detached.js";
import type { Command, Result } from "./exchange.js";
import { Interruption, unlessAborted, unreachable } from "./interruption.js";
import type { Machine } from "../settings/machine.js";
import { connectionTo, COMMAND_TIMEOUTS, PROBE_TIMEOUTS, type SshContext, type Timeouts } from "./pool.js";
import { tailOf } from "./redact.js";
import { routeTo, type Route } from "./route.js";
import { sh, type Script } from "./shell.js";

export { awaitRunningStep } from "./detached.js";
export type { Result } from "./exchange.js";

export interface RunOptions {
  /** The script's standard input. After a dropped connection it is called again, for the repeated script. */
  input?: () => Readable;
  /** Half an hour by default, and four hours with input. */
  timeoutSeconds?: number;
}

/** A script is sent again after a dropped connection, so it must be idempotent. It may hold secrets. */
export interface Host {
  address: string;
  /** The name or IP address that is connected to: an alias's HostName. */
  readonly sshHost: Promise<string>;
  logger: Logger;
  signal: AbortSignal;
  /** Returns the standard output as it is, or throws command-failed. */
  run(step: string, script: Script, options?: RunOptions): Promise<string>;
  /** Returns the status too. The output is not redacted. */
  attempt(step: string, script: Script, options?: RunOptions): Promise<Result>;
  /** Runs the script once, after any other detached step, whatever becomes of the connection. Times out with 124. */
  runDetached(step: string, script: Script, options?: { timeoutSeconds?: number }): Promise<Result>;
  /** Copies a file into `to`, and ends `to`. */
  download(step: string, path: string, to: Writable): Promise<void>;
  /** Opens a TCP connection from the machine. */
  forward(host: string, port: number): Promise<Duplex>;
  /** One quick try at logging in. Returns why it failed. With `strict`, a fault of credentials or host keys is thrown. */
  probe(options?: { strict?: boolean }): Promise<string | undefined>;
}

const COMMAND_SECONDS = 1800;
const TRANSFER_SECONDS = 4 * 3600;
const FIRST_CONTACT_MS = 8_000;
const RECONNECT_MS = 120_000;
/** A script that cuts the connection itself would otherwise be sent for ever. */
const MAX_SENDS = 20;

/** Tells a profiler of each command that has ended. */
const commands = channel("kubewright:command");

class SshHost implements Host {
  readonly address: string;
  readonly logger: Logger;
  readonly signal: AbortSignal;
  private route?: Route;
  /** After an interruption, a machine that has answered before gets longer to come back. */
  private hasAnswered = false;

  constructor(
    private readonly ctx: SshContext,
    private readonly machine: Machine,
  ) {
    this.address = machine.address;
    this.logger = ctx.logger;
    this.signal = ctx.signal;
    // Every running command on every machine listens to this signal.
    setMaxListeners(0, ctx.signal);
  }

  get sshHost(): Promise<string> {
    return this.resolve().then(({ host }) => host);
  }

  async run(step: string, script: Script, options?: RunOptions): Promise<string> {
    return this.outputOf(step, await this.attempt(step, script, options));
  }

  attempt(step: string, script: Script, { input, timeoutSeconds }: RunOptions = {}): Promise<Result> {
    timeoutSeconds ??= input ? TRANSFER_SECONDS : COMMAND_SECONDS;
    return this.execute(step, () => ({ script, input, timeoutSeconds }));
  }

  async runDetached(step: string, script: Script, { timeoutSeconds = COMMAND_SECONDS } = {}): Promise<Result> {
    const id = randomUUID();
    const result = await this.execute(step, (user) => ({
      script: startOrAttach({ id, script, user, timeoutSeconds }),
      // It may have to wait for another step first.
      timeoutSeconds: timeoutSeconds + COMMAND_SECONDS,
    }));
    await this.attempt(`${step}: tidy up`, wipeOutput(id));
    return result;
  }

  async download(step: string, path: string, to: Writable): Promise<void> {
    const written = finished(to, { readable: false });
    // A failure to write ends the command, and is reported from there.
    written.catch(() => undefined);
    let received = 0;
    const output = { to, count: (bytes: number) => (received += bytes) };
    // After a drop it goes on where it stopped.
    const result = await this.execute(step, () => ({
      script: sh`tail -c +${received + 1} -- ${path}`,
      output,
      timeoutSeconds: TRANSFER_SECONDS,
    }));
    this.outputOf(step, result);
    to.end();
    await written;
  }

  forward(host: string, port: number): Promise<Duplex> {
    const step = `forward to ${host} port ${port}`;
    return this.connected(step, async (connection) => {
      const opened = await connection.forward(host, port, COMMAND_TIMEOUTS.connectMs).catch((cause: unknown) => {
        if (cause instanceof Interruption || isKubewrightError(cause)) throw cause;
        throw new KubewrightError({
          code: "ssh-forward-failed",
          message: `The machine cannot connect there (${messageOf(cause)}).`,
          advice: "Check that the service is running: kubewright status",
        });
      });
      return asSocket(opened, connection);
    });
  }

  async probe({ strict = false } = {}): Promise<string | undefined> {
    try {
      await this.connect(PROBE_TIMEOUTS);
      return undefined;
    } catch (error) {
      this.signal.throwIfAborted();
      this.hasAnswered = false;
      if (strict && isKubewrightError(error)) {
        throw new KubewrightError({ host: this.address, ...error.problem }, { cause: error });
      }
      return messageOf(error);
    }
  }

  private outputOf(step: string, result: Result): string {
    if (result.code === 0) return result.stdout;
    throw new KubewrightError({
      code: "command-failed",
      host: this.address,
      step,
      message: `The command ended with status ${result.code}.\n${tailOf(result)}`.trim(),
      advice: "Mend the cause on the machine, then run the same command again.",
    });
  }

  private execute(step: string, compose: (user: string) => Omit<Command, "user">): Promise<Result> {
    this.logger.debug(`${this.address}: ${step}`);
    const { ssh } = this.machine;
    const password = async (): Promise<string | undefined> =>
      (await readCredential("sudo_password", ssh, this.ctx.secrets)) ??
      readCredential("password", ssh, this.ctx.secrets);
    const began = performance.now();
    return this.connected(step, (connection) => {
      const { user } = connection.route;
      return runAsRoot(connection, { ...compose(user), user }, password, this.signal);
    }).finally(() => commands.publish({ address: this.address, step, began }));
  }

  private connect(timeouts: Timeouts, lane = 0): Promise<Connection> {
    this.signal.throwIfAborted();
    const connection = this.resolve().then((route) => connectionTo(route, this.ctx, timeouts, lane));
    return unlessAborted(connection, this.signal);
  }

  /** Resolved at first use, because it may run `ssh -G`. */
  private async resolve(): Promise<Route> {
    return (this.route ??= await routeTo(this.machine));
  }

  /** Calls `use` again, on a new connection, after an interruption. */
  private async connected<T>(step: string, use: (connection: Connection) => Promise<T>): Promise<T> {
    let since = performance.now();
    let sends = 0;
    let lane = 0;
    for (let failures = 0; ;) {
      try {
        const connection = await this.connect(COMMAND_TIMEOUTS, lane);
        this.hasAnswered = true;
        sends++;
        return await use(connection).finally(() => (since = performance.now()));
      } catch (error) {
        this.signal.throwIfAborted();
        if (error instanceof Crowded) {
          [lane, sends] = [lane + 1, sends - 1];
          continue;
        }
        lane = 0;
        const where = { host: this.address, step };
        if (isKubewrightError(error)) throw new KubewrightError({ ...where, ...error.problem }, { cause: error });
        if (!(error instanceof Interruption)) throw error;
        const allowedMs = this.hasAnswered ? RECONNECT_MS : error.answered ? FIRST_CONTACT_MS : 0;
        if (performance.now() - since >= allowedMs || sends >= MAX_SENDS) {
          this.hasAnswered = false;
          throw unreachable(error, where);
        }
        if (failures === 0) this.logger.warn(`${this.address}: ${step}: ${error.message}; trying again`);
        await sleep(Math.min(100 * 2 ** failures++, 2_000), undefined, { signal: this.signal });
      }
    }
  }
}

/** Connects when it is first used. */
export function hostFor(ctx: SshContext, machine: Machine): Host {
  return new SshHost(ctx, machine);
}
