import type { Command } from "commander";
import { actionsOf, collect, declare, drainTimeout, wholeNumber, type Action } from "./options.js";

const install = actionsOf(() => import("./install.js"));
const operate = actionsOf(() => import("./operate.js"));
const access = actionsOf(() => import("./access.js"));
const shortForm = (workflow: string) => async () => (await import("./operate.js")).shortForm(workflow);

export function registerCluster(program: Command): void {
  declare(program, "init [file]", async () => (await import("./init.js")).init)
    .description("Write an inputs file, from flags, questions or an inventory")
    .option("--from <file>", "an Ansible inventory, or what `terraform output -json` prints (-: standard input)")
    .option("--masters <addresses>", "the masters, with commas between them; with --from, their group or output")
    .option("--workers <addresses>", "the workers, with commas between them; with --from, their group or output")
    .option("--user <name>", "the SSH user, who needs sudo")
    .option("--key-file <file>", "the SSH private key")
    .option("--virtual-ip <address>", "a free address for the API")
    .option("--kubernetes-version <version>", "such as 1.34.3")
    .option(
      "--network <name>",
      "flannel, calico or cilium for a cluster that must last; or weave (the default), routed, manifest, none",
    )
    .option("-f, --force", "replace the file if it exists");
  declare(
    program,
    "apply",
    async () => (await import("./apply.js")).apply,
    "inputs",
    "deployment",
    "yes",
    "drain",
    "run",
  )
    .description("Make the cluster what an inputs file says: install, update, scale and upgrade")
    .addHelpText("after", "\nExample:\n  kubewright apply -i inputs.yaml");
  declare(
    program,
    "plan [blueprint]",
    async () => (await import("./plan.js")).plan,
    "deployment",
    "inputs",
  ).description("Show what apply -i would do; with a blueprint, an install or update (exit 0: nothing, 2: changes)");
  declare(program, "install <blueprint>", install("install"), "deployment", "inputs", "run")
    .description("Create a deployment and install it, or finish its install")
    .option("-b, --blueprint-id <id>", "the name to store the blueprint under (default: the deployment's)")
    .addHelpText("after", "\nExample:\n  kubewright install blueprints/cluster.yaml -d prod -i inputs.yaml");
  declare(program, "uninstall [deployment]", install("uninstall"), "drain", "deployment", "parameters", "yes", "run")
    .description("Remove the cluster from its machines, and delete the deployment")
    .option("--ignore-failure", "go on past machines that fail or cannot be reached");
  declare(program, "status", async () => (await import("./status.js")).status, "deployment").description(
    "Show the health of every machine (exit 0: healthy, 2: unhealthy)",
  );
  declare(program, "verify [machines...]", async () => (await import("./verify.js")).verify, "deployment").description(
    "Prove on every node that a pod starts, resolves a name and reaches a Service (exit 0: proved, 2: it fails)",
  );
  declare(program, "kubeconfig", access("kubeconfig"), "deployment")
    .description("Print the admin kubeconfig, or merge it into yours")
    .option("--merge", "add it to $KUBECONFIG or ~/.kube/config, keeping what is there")
    .option("-o, --output <file>", "write it to a file that only you can read")
    .option("--server <url>", "the API address to put in it");
  declare(program, "scale <group> <count>", operate("scale"), "drain", "deployment", "parameters", "yes", "run")
    .description("Add or remove machines: +2, -1, or the number to end with")
    .option(
      "--machine <machine>",
      "the machine to remove, by address or node name; repeatable (default: the newest)",
      collect,
    )
    // Commander would take -1 for an option. The action checks both operands.
    .allowUnknownOption();
  declare(program, "heal [machine]", operate("heal"), "deployment", "parameters", "yes", "run")
    .description("Repair what is unhealthy: everything, or one machine or instance")
    .option("--force", "reset machines even if pods or their data are lost, or many share the fault")
    .addOption(drainTimeout());

  const workflow = (name: string, load: () => Promise<Action>, ...more: "drain"[]): Command =>
    declare(program, name, load, "deployment", "parameters", "yes", "run", ...more).option(
      "--plan",
      "only show what it would do",
    );
  workflow("upgrade", operate("upgrade"), "drain")
    .description("Upgrade Kubernetes, masters first")
    .option("--to <version>", "the version to upgrade to")
    .option("-i, --inputs <file|key=value>", "inputs to take kubernetes_version and bundle_file from", collect);
  workflow("maintain", shortForm("maintain"), "drain").description("Drain, patch and reboot the machines in turn");
  workflow("backup", operate("backup"))
    .description("Save etcd and the PKI in an encrypted archive")
    .option("--file <file>", "the archive to write (default: send it to the bucket of the input backups)")
    .option("--passphrase-file <file>", "a file that holds its passphrase")
    .option("--passphrase-secret <name>", "a secret that holds its passphrase");
  const backups = program.command("backups").description("List what can be restored");
  declare(backups, "list", async () => (await import("./backups.js")).listBackups, "deployment", "inputs").description(
    "List the archives in the bucket, and the snapshots on the masters",
  );
  workflow("restore [blueprint]", install("restore"))
    .description("Rebuild the control plane from a backup or a surviving master")
    .option("-i, --inputs <file|key=value>", "inputs, for a new deployment or new machines; repeatable", collect)
    .option("--file <file>", "the archive to restore")
    .option("--passphrase-file <file>", "a file that holds its passphrase")
    .option("--passphrase-secret <name>", "a secret that holds its passphrase")
    .option("--from-s3 [name]", "use an archive in the bucket of the input backups (default: the newest)")
    .option("--from-snapshot [name]", "use a snapshot on a master (default: the newest)")
    .option("--from-survivor", "use the data of a surviving master in place of an archive");
  workflow("renew-certificates", shortForm("renew_certificates")).description(
    "Renew the certificates, one master at a time",
  );
  workflow("rotate-encryption-key", shortForm("rotate_encryption_key")).description(
    "Encrypt every Secret in etcd with a new key, and remove the old one",
  );
  declare(program, "adopt <blueprint>", install("adopt"), "deployment", "inputs", "parameters", "run").description(
    "Rebuild a deployment's state from its running machines",
  );

  declare(program, "tunnel", access("tunnel"), "deployment")
    .description("Forward a local port to the API server over SSH, until Ctrl-C")
    .option("--port <n>", "the local port; 0 picks a free one", wholeNumber(0), 6443)
    .option("-o, --output <file>", "where to write a kubeconfig that uses the tunnel");
  declare(program, "logs", access("logs"), "deployment")
    .description("Collect the machines' logs in one archive")
    .option("-o, --output <file>", "the archive to write");
  declare(program, "trust <machine>", access("trust"), "deployment")
    .description("Accept a machine's changed SSH host key")
    .option("--fingerprint <SHA256:...>", "accept the key only if it has this fingerprint");
}
