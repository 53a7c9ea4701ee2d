/** Runs a command as root, and finds out whether sudo wants a password or a terminal. */
import { KubewrightError } from "../errors.js";
import type { Connection } from "./connection.js";
import { exchange, type Command, type Outcome, type Result } from "./exchange.js";
import { unlessAborted } from "./interruption.js";
import { newMarkers, remoteCommand, type SudoMode } from "./framing.js";
import { lastLines, redact, tailOf } from "./redact.js";
import { sh } from "./shell.js";

const WANTS_TERMINAL = /must have a tty/i;
/** The messages of sudo and of sudo-rs. */
const WANTS_PASSWORD = /password is required|authentication is required/i;

function refusal(user: string, output: string): KubewrightError {
  const words = lastLines(redact(output), 4) || "(nothing)";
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
  const stays = !mode.terminal && !command.input && !command.output;
  const request = { command: remoteCommand(markers, mode), pty: mode.terminal, credential: password };
  return connection.session(request, signal, async (channel, isReused) => {
    const ended = AbortSignal.any([signal, connection.closed]);
    const outcome = await exchange(channel, { command, markers, mode, password, signal: ended, isReused, stays });
    // A script that failed may have left a process behind that still writes.
    return { value: outcome, isIdle: stays && outcome.kind === "finished" && outcome.result.code === 0 };
  });
}

const passwordChecks = new WeakMap<Connection, Map<string, Promise<Outcome>>>();

/** Failures count towards locking the account, so commands that start together share one try of a password. */
function checkPassword(connection: Connection, user: string, mode: SudoMode, password: string): Promise<Outcome> {
  const known = passwordChecks.get(connection) ?? new Map<string, Promise<Outcome>>();
  passwordChecks.set(connection, known);
  if (!known.has(password)) {
    const check = tryOnce(connection, { script: sh`:`, user, timeoutSeconds: 60 }, mode, password, connection.closed);
    known.set(password, check);
    const forget = (): boolean => known.delete(password);
    check.then(({ kind }) => kind === "finished" || kind === "wrong-password" || forget(), forget);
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
    const check =
      password === undefined
        ? undefined
        : await unlessAborted(checkPassword(connection, command.user, mode, password), signal);
    const outcome =
      check && check.kind !== "finished" ? check : await tryOnce(connection, command, mode, password, signal);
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
    if (!mode.terminal && WANTS_TERMINAL.test(outcome.output)) connection.sudo.terminal = true;
    else if (!mode.password && WANTS_PASSWORD.test(outcome.output)) connection.sudo.password = true;
    else throw refusal(command.user, outcome.output);
  }
}
