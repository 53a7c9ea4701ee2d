/** Declares the engine's commands. Their code loads only when one runs, which keeps --help fast. */
import type { Command } from "commander";
import { registerCluster } from "./declare-cluster.js";
import { registerResources } from "./declare-resources.js";

export function register(program: Command): void {
  registerCluster(program);
  registerResources(program);
  program
    .command("completion")
    .description("Print a completion script for a shell")
    .addArgument(program.createArgument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(async (shell: "bash" | "zsh" | "fish") => {
      process.stdout.write((await import("./completion.js")).completionScript(program, shell));
    });
}
