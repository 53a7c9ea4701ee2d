import { Argument, InvalidArgumentError, type Command } from "commander";
import { declare } from "./options.js";
import type { ServeOptions } from "../server/serve.js";

function wholeNumberUpTo(limit: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= limit) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from 0 to ${limit}.`);
  };
}

export function register(program: Command): void {
  program
    .command("serve")
    .description("Offer the dashboard and Cloudify's REST API, and heal automatically")
    .option("--port <number>", "0 picks a free one", wholeNumberUpTo(65_535), 8080)
    .option("--host <address>", "any but loopback needs TLS", "127.0.0.1")
    .option("--tls-cert <file>", "the certificate chain, in PEM")
    .option("--tls-key <file>", "its key, in PEM")
    .option("--new-password", "make a new password for admin, print it and exit")
    .action(async (options: ServeOptions) => (await import("../server/serve.js")).serve(options));

  const description = "Let a running `serve` heal a deployment by itself, or show whether it does";
  declare(program, "auto-heal", async () => (await import("./auto-heal.js")).autoHeal, "deployment")
    .description(description)
    .addArgument(new Argument("[state]").choices(["on", "off"]))
    .option("--grace <seconds>", "how long a machine must stay blocked; at first 300", wholeNumberUpTo(86_400));
}
