import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import { collect, declare } from "./options.js";
import { ROLES } from "../server/auth/roles.js";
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
    .option("--public-url <url>", "the address at which browsers reach this server; OIDC needs it")
    .option("--oidc-issuer <url>", "offer sign-in through this OpenID Connect provider")
    .option("--oidc-client-id <id>", "the client; its secret comes from KUBEWRIGHT_OIDC_CLIENT_SECRET")
    .option("--oidc-scope <scopes>", 'the scopes to ask for (default: "openid profile email")')
    .option("--oidc-claim <name>", "the claim that lists a user's groups (default: groups)")
    .option("--oidc-admins <group>", "a group whose members are admins; repeatable", collect)
    .option("--oidc-operators <group>", "a group whose members are operators; repeatable", collect)
    .option("--oidc-viewers <group>", "a group whose members are viewers; repeatable", collect)
    .action(async (options: ServeOptions) => (await import("../server/serve.js")).serve(options));

  const description = "Let a running `serve` heal a deployment by itself, or show whether it does";
  declare(program, "auto-heal", async () => (await import("./auto-heal.js")).autoHeal, "deployment")
    .description(description)
    .addArgument(new Argument("[state]").choices(["on", "off"]))
    .option("--grace <seconds>", "how long a machine must stay blocked; at first 300", wholeNumberUpTo(86_400));

  const users = program.command("users").description("Manage the users of `serve`");
  const load = (name: "create" | "update" | "list" | "remove") => async () => (await import("./users.js"))[name];
  const role = () => new Option("--role <role>", "what the user may do").choices(ROLES);
  declare(users, "create <name>", load("create"))
    .description("Add a user; the password comes from standard input")
    .addOption(role().makeOptionMandatory());
  declare(users, "update <name>", load("update"))
    .description("Change a user's role or password")
    .addOption(role())
    .option("--password-stdin", "read a new password from standard input");
  declare(users, "list", load("list")).description("List the users");
  declare(users, "delete <name>", load("remove")).description("Remove a user, with their sessions and tokens");
}
