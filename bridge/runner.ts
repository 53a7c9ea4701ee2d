/** Runs one operation for the Python bridge. Its argument is the descriptor of the socket that leads there. */
import { existsSync } from "node:fs";
import { Socket } from "node:net";
import { join, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { Operation, Secrets } from "../plugin/context.js";
import { isKubewrightError, isRetry, KubewrightError, messageOf } from "../plugin/errors.js";
import { packageRoot } from "../plugin/home.js";
import { currentScript } from "../plugin/moved-scripts.js";
import { LocalSecrets } from "./secrets/local.js";
import { adviceFor } from "./advice.js";
import { bridgedContext, Channel } from "./channel.js";
import { withParameters } from "./parameters.js";
import type { Outcome, Start } from "./protocol.js";
import { watchSecrets } from "./redaction.js";

/** How long a cancelled operation may take to tidy up. */
const GRACE_MS = 5000;

function shippedScript(script: string): string {
  const file = join(packageRoot(), "dist", currentScript(script).replace(/\.ts$/, ".js"));
  if (file.startsWith(join(packageRoot(), "dist", "scripts") + sep) && existsSync(file)) return file;
  throw new KubewrightError({
    code: "script-not-found",
    message: `${script} is neither in the blueprint's folder nor one of kubewright's scripts.`,
    advice: "Correct the operation's script input, and use the plugin.yaml that was built with this wagon.",
  });
}

async function load({ script, ownScript }: Start): Promise<Operation> {
  const url = pathToFileURL(ownScript ?? shippedScript(script)).href;
  try {
    const module = (await import(url)) as { default?: unknown };
    if (typeof module.default !== "function") throw new Error("its default export is not a function");
    return module.default as Operation;
  } catch (error) {
    throw new KubewrightError({
      code: "script-not-loadable",
      message: `${script} cannot be loaded: ${messageOf(error)}`,
      advice:
        "Under Cloudify a script is one JavaScript file. Make it with: esbuild --bundle --platform=node --format=esm",
    });
  }
}

async function secretsOf({ manager }: Start): Promise<Secrets> {
  if (!manager) return new LocalSecrets();
  const { ManagerSecrets } = await import("./secrets/manager.js");
  return new ManagerSecrets(manager);
}

function failure(error: unknown, reword: (text: string) => string): Outcome {
  const message = reword(messageOf(error));
  if (isRetry(error)) return { type: "retry", message, afterSeconds: error.afterSeconds };
  if (!isKubewrightError(error)) return { type: "error", message, recoverable: true };
  return { type: "error", message: `[${error.problem.code}] ${message}`, recoverable: false };
}

const cancellation = new AbortController();
function cancel(): void {
  cancellation.abort();
  setTimeout(() => process.exit(1), GRACE_MS).unref();
}
process.on("SIGINT", cancel).on("SIGTERM", cancel);

const channel = new Channel(new Socket({ fd: Number(process.argv[2]) }), cancel);
const start = await channel.start;
const { secrets, redact } = watchSecrets(await secretsOf(start));
const advise = adviceFor(start);
const reword = (text: string): string => advise(redact(text));
try {
  const facts = withParameters(start);
  const operation = await load(start);
  const value = await operation(bridgedContext(facts, channel, { secrets, reword, signal: cancellation.signal }));
  await channel.finish({ type: "result", value });
} catch (error) {
  await channel.finish(failure(error, reword));
}
// Pooled SSH connections would keep the process alive.
process.exit(0);
