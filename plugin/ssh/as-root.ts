/** Runs a command as root, learning on the way whether sudo wants a password or a terminal. */
import { KubewrightError } from "../errors.js";
import type { Connection } from "./connection.js";
import { exchange, type Command, type Outcome, type Result } from "./exchange.js";
import { unlessAborted } from "./interruption.js";
import { newMarkers, remoteCommand, type SudoMode } from "./protocol.js";
import { lastLines, redact } from "./redact.js";
import { sh } from "./shell.js";

const WANTS_TERMINAL = /must have a tty/i;
/** As sudo and sudo-rs word it. */
const WANTS_PASSWORD = /password is required|authentication is required/i;

export function tailOf({ stdout, stderr }: Pick<Result, "stdout" | "stderr">): string {
  const tail = [lastLines(redact(stdout), stderr.trim() ? 5 : 15), lastLines(redact(stderr), 15)];
  return tail.filter(Boolean).join("\n").slice(-4000);
}

function refusal(user: string, said: string): KubewrightError {
  const words = lastLines(redact(said), 4) || "(nothing)";
  if (/\bsudo(ers|-rs)?\b/.test(words)) {
    return new KubewrightError({
      code: "sudo-refused",
      message: `${user} cannot become root:\n${words}`,
      advice: `Install sudo and allow ${user} to run any command with it, or log in as root.`,
    });
  }
  return new KubewrightError({
    code: "ssh-shell-failed",
    message: `The login shell of ${user} did not run the command. It said:\n${words}`,
    advice: "Check that ssh can run a command as this user: no forced command, expired password or nologin shell.",
  });
}

async function tryOnce(
  connection: Connection,
  command: Command,
  mode: SudoMode,
  password: string | undefined,
  signal: AbortSignal,
): Promise<Outcome> {
  const markers = newMarkers();
  return connection.session(remoteCommand(markers, mode), mode.terminal, signal, (channel) =>
    exchange(channel, { command, markers, mode, password, signal: AbortSignal.any([signal, connection.closed]) }),
  );
}

const verdicts = new WeakMap<Connection, Map<string, Promise<Outcome>>>();

/** Failures count towards locking the account, so commands that start together share one try of a password. */
function checkPassword(connection: Connection, user: string, mode: SudoMode, password: string): Promise<Outcome> {
  const known = verdicts.get(connection) ?? new Map<string, Promise<Outcome>>();
  verdicts.set(connection, known);
  if (!known.has(password)) {
    const verdict = tryOnce(connection, { script: sh`:`, user, timeoutSeconds: 60 }, mode, password, connection.closed);
    known.set(password, verdict);
    const forget = (): boolean => known.delete(password);
    verdict.then(({ kind }) => kind === "finished" || kind === "wrong-password" || forget(), forget);
  }
  return known.get(password)!;
}

export async function runAsRoot(
  connection: Connection,
  command: Command,
  readPassword: () => Promise<string | undefined>,
  signal: AbortSignal,
): Promise<Result> {
  for (;;) {
    const mode = { ...connection.sudo };
    const password = mode.password ? await readPassword() : undefined;
    if (mode.password && password === undefined) {
      connection.sudo.password = false;
      throw new KubewrightError({
        code: "sudo-password-needed",
        message: `sudo wants a password from ${command.user}.`,
        advice: "Set ssh.sudo_password_secret or ssh.sudo_password_file, or allow sudo without a password.",
      });
    }
    const verdict =
      password === undefined
        ? undefined
        : await unlessAborted(checkPassword(connection, command.user, mode, password), signal);
    const outcome =
      verdict && verdict.kind !== "finished" ? verdict : await tryOnce(connection, command, mode, password, signal);
    if (outcome.kind === "finished") return outcome.result;
    if (outcome.kind === "timed-out") {
      throw new KubewrightError({
        code: "command-timeout",
        message: `The command did not end within ${command.timeoutSeconds} s.\n${tailOf(outcome.result)}`.trim(),
        advice: "Check the machine's load and network, then run the same command again.",
      });
    }
    if (outcome.kind === "wrong-password") {
      throw new KubewrightError({
        code: "sudo-password-wrong",
        message: `sudo refused the password of ${command.user}.`,
        advice: "Correct what ssh.sudo_password_secret or ssh.sudo_password_file holds.",
      });
    }
    if (!mode.terminal && WANTS_TERMINAL.test(outcome.said)) connection.sudo.terminal = true;
    else if (!mode.password && WANTS_PASSWORD.test(outcome.said)) connection.sudo.password = true;
    else throw refusal(command.user, outcome.said);
  }
}
