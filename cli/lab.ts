import { Argument, type Command } from "commander";
import type * as Commands from "../lab/commands.js";
import { DEFAULT_VERSION } from "../lab/system/layout.js";
import { collect, wholeNumber } from "./options.js";

const HOST_ACTIONS: Record<Commands.HostAction, string> = {
  add: "Make and boot hosts",
  remove: "Destroy hosts",
  stop: "Cut the power of hosts; their disks stay",
  start: "Boot stopped hosts",
  reboot: "Cut the power of hosts and boot them again",
  cut: "Take hosts off the network; they keep running",
  mend: "Put hosts back on the network",
  replace: "Put new, empty machines at the addresses of hosts",
};

const commands = (): Promise<typeof Commands> => import("../lab/commands.js");

export function register(program: Command): void {
  const lab = program.command("lab").description("Run test hosts on this machine (needs Linux and root)");

  lab
    .command("up")
    .description("Start the network, the package and image servers and some hosts, and write an inputs file")
    .option("--masters <count>", "hosts for masters", wholeNumber(0), 1)
    .option("--workers <count>", "hosts for workers", wholeNumber(0), 2)
    .option("--spares <count>", "spare hosts for workers", wholeNumber(0), 0)
    .option("--no-hosts", "start only the network and the servers")
    .option("--kubernetes <versions...>", "releases to serve; the inputs name the first", [DEFAULT_VERSION])
    .action(async (options: Commands.UpOptions) => (await commands()).up(options));

  lab
    .command("down")
    .description("Destroy every host, the servers and the network")
    .option("--purge", "also delete the cache")
    .action(async (options: { purge?: boolean }) => (await commands()).down(options));

  lab
    .command("status")
    .description("List the hosts and what the lab serves")
    .option("--json", "print JSON")
    .action(async (_options, command: Command) => (await commands()).status(command.optsWithGlobals()));

  lab
    .command("exec")
    .description("Run a command, or a shell, inside the lab's network")
    .usage("[options] -- [command...]")
    .argument("[command...]")
    .option("--publish <port>", "relay a loopback port into the lab: PORT or PORT:ADDRESS:PORT (repeatable)", collect)
    .action(async (command: string[], options: { publish?: string[] }) =>
      (await commands()).exec(command, options.publish ?? []),
    );

  lab
    .command("ssh")
    .description("Log in to a host, or run a command on it")
    .usage("<host> -- [command...]")
    .argument("<host>", "a number, name or address")
    .argument("[command...]")
    .action(async (host: string, command: string[]) => (await commands()).ssh(host, command));

  for (const [action, description] of Object.entries(HOST_ACTIONS)) {
    lab
      .command(action)
      .description(description)
      .argument("<hosts...>", "numbers, names or addresses")
      .action(async (hosts: string[]) => (await commands()).actOnHosts(action as Commands.HostAction, hosts));
  }

  lab
    .command("load")
    .description("Put images into the lab's registry")
    .argument("<archives...>", "files made by `docker save`")
    .action(async (archives: string[]) => (await commands()).load(archives));

  lab
    .command("services")
    .description("Switch the package and image servers on or off")
    .addArgument(new Argument("<state>").choices(["on", "off"]))
    .action(async (state: "on" | "off") => (await commands()).services(state));

  lab.command("relay", { hidden: true }).action(async () => (await commands()).serveRelay());
}
