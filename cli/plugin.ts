import type { Command } from "commander";
import { KubewrightError } from "../plugin/errors.js";
import { LocalSecrets } from "../bridge/secrets/local.js";
import { readSecretFromInput } from "../plugin/secret-value.js";

export function register(program: Command): void {
  const plugin = program.command("plugin").description("Use kubewright as a plugin of real Cloudify");
  plugin
    .command("build")
    .description("Build the wagon, plugin.yaml and blueprints to upload to a Cloudify Manager")
    .option("-o, --output <folder>", "where to put them", "kubewright-plugin")
    .action(async ({ output }: { output: string }) => {
      const { buildPlugin } = await import("../bridge/wagon.js");
      const { wagon, pluginYaml, blueprints } = await buildPlugin(output);
      console.log(`${wagon}\n${pluginYaml}\n${blueprints}`);
    });

  const secrets = plugin.command("secrets").description("The secrets of deployments that `cfy` runs in local mode");
  secrets
    .command("list")
    .description("Print their names")
    .action(async () => {
      for (const key of await new LocalSecrets().keys()) console.log(key);
    });
  secrets
    .command("get <key>")
    .description("Print a value")
    .action(async (key: string) => {
      const value = await new LocalSecrets().get(key);
      if (value !== undefined) return process.stdout.isTTY ? console.log(value) : void process.stdout.write(value);
      throw new KubewrightError({
        code: "local-secret-not-found",
        message: `Local mode has no secret ${key}.`,
        advice: "See: kubewright plugin secrets list",
      });
    });
  secrets
    .command("set <key>")
    .description("Store a value, read from standard input")
    .action(async (key: string) => new LocalSecrets().set(key, await readSecretFromInput()));
  secrets
    .command("delete <key>")
    .description("Delete one")
    .action((key: string) => new LocalSecrets().delete(key));
}
