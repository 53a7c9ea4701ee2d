/** Runs the user's commands inside the lab's network. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { addressOf, SSH_KEY, SSH_USER } from "./system/layout.js";
import { inLab } from "./system/network.js";
import { SEARCH_PATH } from "./system/programs.js";
import { type Publication, publishPorts } from "./relay.js";

/** Returns the command's exit status. */
export async function execInLab(command: string[], publications: Publication[] = []): Promise<number> {
  const closePorts = await publishPorts(publications);
  const [program, ...words] = inLab(...command);
  const child = spawn(program, words, { stdio: "inherit", env: withoutProxies() });
  const forward = (signal: NodeJS.Signals): void => {
    // A terminal sends Ctrl-C to the command itself, and many programs take a second one as "stop at once".
    if (signal !== "SIGINT" || ![0, 1, 2].some(isatty)) child.kill(signal);
  };
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  for (const signal of signals) process.on(signal, forward);
  try {
    const [status, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return status ?? 128 + constants.signals[signal];
  } finally {
    for (const signal of signals) process.off(signal, forward);
    closePorts();
  }
}

/** Host keys are not remembered: the network is sealed, and every new host has new ones. */
export function sshCommand(host: number, command: string[]): string[] {
  const options = ["IdentitiesOnly=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"];
  const flags = [...options, "ConnectTimeout=20"].flatMap((option) => ["-o", option]);
  return ["ssh", "-F", "/dev/null", "-i", SSH_KEY, ...flags, "--", `${SSH_USER}@${addressOf(host)}`, ...command];
}

/** No proxy can be reached from the lab's network. */
function withoutProxies(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^(https?|all)_proxy$/i.test(name));
  return { ...Object.fromEntries(kept), PATH: SEARCH_PATH };
}
