#!/usr/bin/env node
/** Composes the CLI. The process ends when a command's action resolves, so a server's action waits until it stops. */
import { Command } from "commander";
import { register as registerPlugin } from "../bridge/cli.js";
import { register as registerLab } from "../lab/cli.js";
import { register as registerServe } from "../orchestrator/api/cli.js";
import { main } from "../orchestrator/cli/main.js";
import { register as registerEngine } from "../orchestrator/cli/register.js";
import manifest from "../package.json" with { type: "json" };
import { register as registerBundle } from "../plugin/bundle/cli.js";

const program = new Command("kubewright")
  .description("Builds and operates Kubernetes clusters on machines that you can reach by SSH.")
  .version(manifest.version)
  .enablePositionalOptions()
  .showHelpAfterError("(--help lists the options)");

registerEngine(program);
registerServe(program);
registerLab(program);
registerBundle(program);
registerPlugin(program);
await main(program, process.argv);
