import { InvalidArgumentError, Option, type Command } from "commander";
import type { Session } from "./session.js";

/** Every flag of the engine's commands, as commander parses it. */
export interface Flags {
  json?: boolean;
  verbose?: boolean;
  yes?: boolean;
  deploymentId?: string;
  blueprintId?: string;
  executionId?: string;
  grace?: number;
  nodeId?: string;
  inputs?: string[];
  parameters?: string[];
  concurrency?: number;
  dryRun?: boolean;
  plan?: boolean;
  force?: boolean;
  ignoreFailure?: boolean;
  allowCustomParameters?: boolean;
  skipInstall?: boolean;
  skipUninstall?: boolean;
  machine?: string[];
  drainTimeout?: number;
  to?: string;
  file?: string;
  output?: string;
  passphraseFile?: string;
  passphraseSecret?: string;
  fromSurvivor?: boolean;
  fromS3?: string | true;
  fromSnapshot?: string | true;
  merge?: boolean;
  server?: string;
  port?: number;
  fingerprint?: string;
  tail?: boolean;
  secretString?: string;
  secretFile?: string;
  updateIfExists?: boolean;
  hiddenValue?: boolean;
  from?: string;
  masters?: string;
  workers?: string;
  user?: string;
  keyFile?: string;
  virtualIp?: string;
  kubernetesVersion?: string;
  network?: string;
}

export type Action = (session: Session, ...operands: string[]) => Promise<void> | void;

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };
}

export function drainTimeout(): Option {
  return new Option("--drain-timeout <seconds>", "how long a drain may take").argParser(wholeNumber(1));
}

const SHARED = {
  deployment: () => [new Option("-d, --deployment-id <id>", "the deployment; optional where there is only one")],
  inputs: () => [
    new Option(
      "-i, --inputs <file|key=value>",
      "inputs, or - for standard input; repeatable, and later ones win",
    ).argParser(collect),
  ],
  parameters: () => [new Option("-p, --parameters <file|key=value>", "parameters; repeatable").argParser(collect)],
  yes: () => [new Option("-y, --yes", "agree to whatever it destroys, without being asked")],
  drain: () => [
    new Option("--force", "drain past disruption budgets, and delete pods that have no controller"),
    drainTimeout(),
  ],
  run: () => [
    new Option("--concurrency <n>", "how many operations run at once (default: 64)").argParser(wholeNumber(1)),
    new Option("-v, --verbose", "show every event, debug logs too"),
  ],
};

/** Names the actions of a module that is loaded only when one of them runs, which keeps --help fast. */
export function actionsOf<Module>(
  load: () => Promise<Module>,
): <Name extends keyof Module>(name: Name) => () => Promise<Module[Name]> {
  return (name) => async () => (await load())[name];
}

/** Adds a command whose action is loaded on demand, and runs in a session. */
export function declare(
  parent: Command,
  usage: string,
  load: () => Promise<Action>,
  ...shared: (keyof typeof SHARED)[]
): Command {
  const command = parent.command(usage);
  for (const option of shared.flatMap((name) => SHARED[name]())) command.addOption(option);
  return command.option("--json", "print only JSON on standard output").action(async () => {
    const [{ Session }, action] = await Promise.all([import("./session.js"), load()]);
    const session = new Session(command.opts<Flags>());
    await session.run(() => action(session, ...(command.processedArgs.flat() as string[])));
  });
}
