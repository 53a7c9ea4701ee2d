/** Runs one script on one channel. */
import { Readable, type Writable } from "node:stream";
import type { ClientChannel } from "ssh2";
import { Interruption } from "./interruption.js";
import { forTerminal, payload, Sections, type Markers, type Program, type ShellUse, type SudoMode } from "./framing.js";

export interface Result {
  code: number;
  stdout: string;
  stderr: string;
}

export interface Command extends Omit<Program, "hasInput"> {
  input?: () => Readable;
  /** Takes the standard output, in place of the result. */
  output?: { to: Writable; count(bytes: number): void };
}

export type Outcome =
  | { kind: "finished"; result: Result }
  | { kind: "timed-out"; result: Result }
  /** The login shell or sudo ended before the script did. */
  | { kind: "refused"; output: string }
  | { kind: "wrong-password" };

export interface Exchange extends ShellUse {
  command: Command;
  markers: Markers;
  mode: SudoMode;
  password?: string;
  /** Ends the exchange, without an outcome. */
  signal: AbortSignal;
}

/** The machine enforces a script's timeout. If it has not answered this much later, the command has timed out. */
const GRACE_SECONDS = 15;
/** A login shell that has not begun the command by then may be reading its input, and waiting for the end of that. */
const LOGIN_SHELL_MS = 10_000;
const TIMEOUT_STATUSES = [124, 137];

export function exchange(
  channel: ClientChannel,
  { command, markers, mode, password, signal, isReused, stays }: Exchange,
): Promise<Outcome> {
  const { output } = command;
  const began = performance.now();
  const stdout: Buffer[] = [];
  const stderr: Buffer[] = [];
  const trailer: Buffer[] = [];
  const text = (chunks: Buffer[]): string => Buffer.concat(chunks).toString();
  const cleanups: (() => void)[] = [];
  const resume = (): void => void channel.resume();
  let loginOutput = "";
  let prompts = 0;
  let sent = false;
  let settled = false;

  return new Promise<Outcome>((resolve, reject) => {
    const settle = (outcome: Outcome | Error): void => {
      settled = true;
      if (outcome instanceof Error) reject(outcome);
      else resolve(outcome);
    };
    const send = (): void => {
      sent = true;
      channel.write(
        payload({ ...command, hasInput: command.input !== undefined }, markers, mode.terminal, { isReused, stays }),
      );
      if (stays) {
        const timer = setTimeout(() => out.index === 0 && channel.end(), LOGIN_SHELL_MS);
        return void cleanups.push(() => clearTimeout(timer));
      }
      if (!command.input) return void (mode.terminal || channel.end());
      try {
        const source = command.input().on("error", settle);
        const encoded = mode.terminal ? Readable.from(forTerminal(source)).on("error", settle) : source;
        encoded.pipe(channel, { end: !mode.terminal });
        cleanups.push(() => [encoded, source].forEach((stream) => stream.destroy()));
      } catch (error) {
        settle(error as Error);
      }
    };
    const onLoginOutput = (data: Buffer): void => {
      loginOutput += data.toString();
      const asked = loginOutput.split(markers.prompt).length - 1;
      if (asked > 1) settle({ kind: "wrong-password" });
      else if (asked > prompts) channel.write(`${password}\n`);
      prompts = asked;
    };
    const onScriptOutput = (data: Buffer): void => {
      if (!output) return void stdout.push(data);
      output.count(data.length);
      if (output.to.destroyed) settle(output.to.errored ?? new Error("The download's destination is closed."));
      else if (!output.to.write(data)) channel.pause();
    };
    const out = new Sections(markers.frame, (section, data) => {
      if (settled || data.length === 0) return;
      if (section === 0) onLoginOutput(data);
      else if (section === 2) trailer.push(data);
      else if (section === 1) onScriptOutput(data);
    });
    const err = new Sections(markers.frame, (section, data) => {
      if (section === 0) onLoginOutput(data);
      else if (section === 1) stderr.push(data);
    });
    const finishIfComplete = (closed: boolean): void => {
      if (settled || out.index < 3 || !(closed || mode.terminal || err.index >= 2)) return;
      const [, status, errors = ""] = /^(\d+)\r?\n(.*)/s.exec(text(trailer)) ?? [];
      const result = { code: Number(status), stdout: text(stdout), stderr: text(stderr) + errors };
      const late = performance.now() - began >= command.timeoutSeconds * 1000;
      settle({ kind: late && TIMEOUT_STATUSES.includes(result.code) ? "timed-out" : "finished", result });
    };

    const onData = (chunk: Buffer): void => {
      out.push(chunk);
      if (!sent && out.index > 0) send();
      finishIfComplete(false);
    };
    const onErrors = (chunk: Buffer): void => {
      err.push(chunk);
      finishIfComplete(false);
    };
    const onClose = (status?: number | null): void => {
      finishIfComplete(true);
      // A status above 128 tells of a signal, as when the machine shuts down.
      if (typeof status !== "number" || status > 128 || isReused) settle(new Interruption("the session was cut off"));
      else settle({ kind: "refused", output: loginOutput.replaceAll(markers.prompt, "") + text(stderr) });
    };
    channel.on("data", onData).on("close", onClose).stderr.on("data", onErrors);

    const timer = setTimeout(
      () =>
        settle({ kind: "timed-out", result: { code: 124, stdout: text(stdout), stderr: loginOutput + text(stderr) } }),
      (command.timeoutSeconds + GRACE_SECONDS) * 1000,
    );
    const abort = (): void => settle(signal.reason instanceof Error ? signal.reason : new Error(String(signal.reason)));
    signal.addEventListener("abort", abort);
    output?.to.on("drain", resume).on("error", settle);
    cleanups.push(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
      channel.off("data", onData).off("close", onClose).stderr.off("data", onErrors);
      output?.to.off("drain", resume).off("error", settle);
    });
    // sudo would take the script for a password, and a terminal that is not raw yet would mangle it.
    if (signal.aborted) abort();
    else if (isReused || (!mode.password && !mode.terminal)) send();
  }).finally(() => cleanups.forEach((cleanup) => cleanup()));
}
