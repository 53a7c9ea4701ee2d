import type { Command } from "commander";
import { collect, declare, drainTimeout, wholeNumber, type Action } from "./options.js";

const from =
  <Module>(load: () => Promise<Module>) =>
  (pick: (module: Module) => Action) =>
  async (): Promise<Action> =>
    pick(await load());

const install = from(() => import("./install.js"));
const operate = from(() => import("./operate.js"));
const access = from(() => import("./access.js"));

export function registerCluster(program: Command): void {
  declare(
    program,
    "init [file]",
    "Write an inputs file, from flags or questions",
    async () => (await import("./init.js")).init,
  )
    .option("--masters <addresses>", "the masters, with commas between them")
    .option("--workers <addresses>", "the workers, with commas between them")
    .option("--user <name>", "the SSH user, who needs sudo")
    .option("--key-file <file>", "the SSH private key")
    .option("--virtual-ip <address>", "a free address for the API; needed for several masters")
    .option("--kubernetes-version <version>", "such as 1.34.3")
    .option("--network <name>", "weave, routed, manifest or none")
    .option("-f, --force", "replace the file if it exists");
  declare(
    program,
    "plan [blueprint]",
    "Show what an install or update would do (exit 0: nothing, 2: changes)",
    async () => (await import("./plan.js")).plan,
    "deployment",
    "inputs",
  );
  declare(
    program,
    "install <blueprint>",
    "Create a deployment and install it, or finish its install",
    install((m) => m.install),
    "deployment",
    "inputs",
    "run",
  )
    .option("-b, --blueprint-id <id>", "the name to store the blueprint under (default: the deployment's)")
    .addHelpText("after", "\nExample:\n  kubewright install blueprints/cluster.yaml -d prod -i inputs.yaml");
  declare(
    program,
    "uninstall [deployment]",
    "Remove the cluster from its machines, and delete the deployment",
    install((m) => m.uninstall),
    "drain",
    "deployment",
    "parameters",
    "yes",
    "run",
  ).option("--ignore-failure", "go on past machines that fail or cannot be reached");
  declare(
    program,
    "status",
    "Show the health of every machine (exit 0: healthy, 2: unhealthy)",
    async () => (await import("./status.js")).status,
    "deployment",
  );
  declare(
    program,
    "verify [machines...]",
    "Prove on every node that a pod starts, resolves a name and reaches a Service (exit 0: proved, 2: it fails)",
    async () => {
      const { verify } = await import("./verify.js");
      // Commander hands over a variadic operand as one array.
      return (session, ...machines) => verify(session, machines.flat());
    },
    "deployment",
  );
  declare(
    program,
    "kubeconfig",
    "Print the admin kubeconfig, or merge it into yours",
    access((m) => m.kubeconfig),
    "deployment",
  )
    .option("--merge", "add it to $KUBECONFIG or ~/.kube/config, keeping what is there")
    .option("-o, --output <file>", "write it to a file that only you can read")
    .option("--server <url>", "the API address to put in it");
  declare(
    program,
    "scale <group> <count>",
    "Add or remove machines: +2, -1, or the number to end with",
    operate((m) => m.scale),
    "drain",
    "deployment",
    "parameters",
    "yes",
    "run",
  )
    .option("--machine <address>", "the machine to remove; repeatable (default: the newest)", collect)
    // Commander would take -1 for an option. The action checks both operands.
    .allowUnknownOption();
  declare(
    program,
    "heal [machine]",
    "Repair what is unhealthy: everything, or one machine or instance",
    operate((m) => m.heal),
    "deployment",
    "parameters",
    "yes",
    "run",
  )
    .option("--force", "reset machines even if pods or their data are lost, or many share the fault")
    .addOption(drainTimeout());

  const workflow = (name: string, description: string, load: () => Promise<Action>, ...more: "drain"[]): Command =>
    declare(program, name, description, load, "deployment", "parameters", "yes", "run", ...more).option(
      "--plan",
      "only show what it would do",
    );
  workflow(
    "upgrade",
    "Upgrade Kubernetes, masters first",
    operate((m) => m.upgrade),
    "drain",
  )
    .option("--to <version>", "the version to upgrade to")
    .option("-i, --inputs <file|key=value>", "inputs to take kubernetes_version and bundle_file from", collect);
  workflow(
    "maintain",
    "Drain, patch and reboot the machines in turn",
    operate((m) => m.shortForm("maintain")),
    "drain",
  );
  workflow(
    "backup",
    "Save etcd and the PKI in an encrypted archive",
    operate((m) => m.shortForm("backup")),
  )
    .option("--file <file>", "the archive to write")
    .option("--passphrase-file <file>", "a file that holds its passphrase")
    .option("--passphrase-secret <name>", "a secret that holds its passphrase");
  workflow(
    "restore [blueprint]",
    "Rebuild the control plane from a backup or a surviving master",
    install((m) => m.restore),
  )
    .option("-i, --inputs <file|key=value>", "inputs, with a blueprint; repeatable", collect)
    .option("--file <file>", "the archive to restore")
    .option("--passphrase-file <file>", "a file that holds its passphrase")
    .option("--passphrase-secret <name>", "a secret that holds its passphrase")
    .option("--from-survivor", "use the data of a surviving master in place of an archive");
  workflow(
    "renew-certificates",
    "Renew the certificates, one master at a time",
    operate((m) => m.shortForm("renew_certificates")),
  );
  declare(
    program,
    "adopt <blueprint>",
    "Rebuild a deployment's state from its running machines",
    install((m) => m.adopt),
    "deployment",
    "inputs",
    "parameters",
    "run",
  );

  declare(
    program,
    "tunnel",
    "Forward a local port to the API server over SSH, until Ctrl-C",
    access((m) => m.tunnel),
    "deployment",
  )
    .option("--port <n>", "the local port; 0 picks a free one", wholeNumber(0), 6443)
    .option("-o, --output <file>", "where to write a kubeconfig that uses the tunnel");
  declare(
    program,
    "logs",
    "Collect the machines' logs in one archive",
    access((m) => m.logs),
    "deployment",
  ).option("-o, --output <file>", "the archive to write");
  declare(
    program,
    "trust <machine>",
    "Accept a machine's changed SSH host key",
    access((m) => m.trust),
    "deployment",
  ).option("--fingerprint <SHA256:...>", "accept the key only if it has this fingerprint");
}
