/** Takes the place of plugin/ssh/host.ts. A machine answers by the name of the step, and notes it in a trace. */
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Context } from "../../../plugin/context.js";
import { stateHome } from "../../../plugin/home.js";
import type { Host } from "../../../plugin/ssh/host.js";
import type { Machine } from "../../../plugin/settings/machine.js";
import type { Script } from "../../../plugin/ssh/shell.js";

export const fileOf = (name: string): string => join(process.env.STAND_IN_FOLDER!, name);
export const readIfThere = (file: string): string => (existsSync(file) ? readFileSync(file, "utf8") : "");
export const trace = (line: string): void => appendFileSync(fileOf("trace"), `${line}\n`);

/** The only Node. A worker has none, so it is not drained. */
const MASTER = { metadata: { name: "node-192.0.2.1" }, spec: {}, status: {} };

function answer({ deploymentId }: Context, step: string, { text }: Script): string {
  const lease = fileOf(`${deploymentId}.lease`);
  if (step === "lock the cluster") writeFileSync(lease, /printf %s '(.*?)'/.exec(text)![1]!);
  if (step === "read the cluster's lock") return `${Math.floor(Date.now() / 1000)}\n\n${readIfThere(lease)}`;
  if (step === "look at its membership") return "member\n";
  if (step === "list the nodes") return JSON.stringify({ items: [MASTER] });
  return step.startsWith("list ") ? '{"items": []}' : "";
}

export function hostFor(ctx: Context, { address }: Machine): Host {
  async function run(step: string, script: Script): Promise<string> {
    const [keys, key] = [join(stateHome(), "known_hosts"), `${address} ssh-ed25519 ${ctx.deploymentId}`];
    if (!readIfThere(keys).includes(`${address} `)) appendFileSync(keys, `${key}\n`);
    trace(`${address} ${step}`);
    return answer(ctx, step, script);
  }
  const attempt = async (step: string, script: Script) => ({ code: 0, stdout: await run(step, script), stderr: "" });
  const probe = async (): Promise<undefined> => undefined;
  return { address, logger: ctx.logger, signal: ctx.signal, run, attempt, runDetached: attempt, probe } as Host;
}

export const awaitRunningStep = undefined;
