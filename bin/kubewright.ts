#!/usr/bin/env node
/** Composes the CLI. The process ends when a command's action resolves, so a server's action waits until it stops. */
import { Command } from "commander";
import { register as registerPlugin } from "../cli/plugin.js";
import { register as registerLab } from "../cli/lab.js";
import { register as registerServe } from "../cli/serve.js";
import { main } from "../cli/main.js";
import { register as registerCompletion } from "../cli/completion.js";
import { registerCluster } from "../cli/declare-cluster.js";
import { registerResources } from "../cli/declare-resources.js";
import manifest from "../package.json" with { type: "json" };
import { register as registerBundle } from "../cli/bundle.js";

const program = new Command("kubewright")
  .description("Builds and operates Kubernetes clusters on machines that you can reach by SSH.")
  .version(manifest.version)
  .enablePositionalOptions()
  .showHelpAfterError("(--help lists the options)");

registerCluster(program);
registerResources(program);
registerCompletion(program);
registerServe(program);
registerLab(program);
registerBundle(program);
registerPlugin(program);
await main(program, process.argv);
