import type { Command } from "commander";
import pc from "picocolors";
import { isKubewrightError, messageOf } from "../plugin/errors.js";

/** Runs the command line and ends the process: pooled SSH connections would keep it alive. */
export async function main(program: Command, argv: string[]): Promise<never> {
  // A reader such as `head` may leave early; an execution must not die of that.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  try {
    await program.parseAsync(argv);
  } catch (error) {
    const colors = pc.createColors(process.stderr.isTTY && !process.env.NO_COLOR);
    const code = isKubewrightError(error) ? ` [${error.problem.code}]` : "";
    process.stderr.write(`${colors.red(`error${code}:`)} ${messageOf(error)}\n`);
    if (process.env.KUBEWRIGHT_DEBUG) console.error(error);
    process.exitCode = 1;
  }
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  process.exit();
}
