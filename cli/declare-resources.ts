/** The commands that follow cfy's: a resource, then a verb. */
import type { Command } from "commander";
import type * as Resources from "./resources.js";
import { declare, type Action } from "./options.js";

const action = (name: keyof typeof Resources) => async (): Promise<Action> => (await import("./resources.js"))[name];
const running = (name: "start" | "resume" | "cancel") => async (): Promise<Action> =>
  (await import("./executions.js"))[name];
const secret = (name: "create" | "update" | "get" | "list" | "remove") => async (): Promise<Action> =>
  (await import("./secrets.js"))[name];

export function registerResources(program: Command): void {
  const blueprints = program.command("blueprints").description("Validate, store and list blueprints");
  declare(
    blueprints,
    "validate <blueprint>",
    "Check a blueprint, and inputs if given",
    action("validateBlueprint"),
    "inputs",
  );
  declare(blueprints, "upload <blueprint>", "Store a blueprint", action("uploadBlueprint")).option(
    "-b, --blueprint-id <id>",
    "its name (default: the file's)",
  );
  declare(blueprints, "list", "List the stored and the shipped blueprints", action("listBlueprints"));
  declare(
    blueprints,
    "inputs <blueprint>",
    "Describe the inputs of a file or a stored blueprint",
    action("blueprintInputs"),
  );
  declare(blueprints, "delete <id>", "Delete a stored blueprint", action("deleteBlueprint"));

  const deployments = program.command("deployments").description("List, inspect and update deployments");
  declare(deployments, "list", "List the deployments", action("listDeployments"));
  declare(
    deployments,
    "create <id>",
    "Create a deployment without installing it",
    action("createDeployment"),
    "inputs",
  ).requiredOption("-b, --blueprint-id <id>", "a stored blueprint");
  declare(deployments, "inputs [id]", "Show a deployment's inputs", action("deploymentInputs"), "deployment");
  declare(deployments, "outputs [id]", "Show a deployment's outputs", action("deploymentOutputs"), "deployment");
  declare(
    deployments,
    "capabilities [id]",
    "Show a deployment's capabilities",
    action("deploymentCapabilities"),
    "deployment",
  );
  declare(
    deployments,
    "update [id]",
    "Apply changed inputs or a changed blueprint, and repair drift",
    async () => (await import("./update.js")).update,
    "deployment",
    "inputs",
    "yes",
    "run",
  )
    .option("-b, --blueprint-id <id|file>", "a stored blueprint, or a blueprint's file")
    .option("--skip-install", "do not install added nodes")
    .option("--skip-uninstall", "forget removed nodes without uninstalling them")
    .option("--ignore-failure", "go on when uninstalling a removed node fails");
  declare(deployments, "delete <id>", "Delete an uninstalled deployment", action("deleteDeployment")).option(
    "-f, --force",
    "forget it even if it is installed; its machines stay as they are",
  );

  const executions = program.command("executions").description("Start, list, cancel and resume workflows");
  declare(executions, "start <workflow>", "Run a workflow", running("start"), "deployment", "parameters", "yes", "run")
    .option("--allow-custom-parameters", "pass parameters that the workflow does not declare")
    .option("--dry-run", "list the operations and run none");
  declare(executions, "list", "List executions", action("listExecutions"), "deployment");
  declare(executions, "get <id>", "Show an execution", action("getExecution"));
  declare(
    executions,
    "cancel [id]",
    "Cancel an execution (default: the running one)",
    running("cancel"),
    "deployment",
  ).option("-f, --force", "do not wait for running operations");
  declare(
    executions,
    "resume [id]",
    "Finish a failed or cancelled execution (default: the latest)",
    running("resume"),
    "deployment",
    "yes",
    "run",
  );

  declare(
    program.command("nodes").description("List a deployment's nodes"),
    "list",
    "List nodes",
    action("listNodes"),
    "deployment",
  );
  const instances = program.command("node-instances").description("Show node instances");
  declare(instances, "list", "List node instances", action("listInstances"), "deployment").option(
    "-n, --node-id <id>",
    "only those of one node",
  );
  declare(instances, "get <id>", "Show an instance and its runtime properties", action("getInstance"));

  declare(
    program.command("events").description("Show what executions did"),
    "list [execution]",
    "List the events of an execution or a deployment",
    action("listEvents"),
    "deployment",
  )
    .option("-e, --execution-id <id>", "the execution")
    .option("--tail", "follow until the execution ends");

  const secrets = program.command("secrets").description("Keep encrypted secrets");
  const withValue = (command: Command): Command =>
    command
      .option("-s, --secret-string <value>", "the value; other users of this machine can see command lines")
      .option("-f, --secret-file <file>", "a file that holds the value (default: standard input)");
  withValue(declare(secrets, "create <key>", "Store a secret", secret("create")))
    .option("-u, --update-if-exists", "replace it if it exists")
    .option("--hidden-value", "mark it as hidden");
  withValue(declare(secrets, "update <key>", "Replace a secret's value", secret("update")));
  declare(secrets, "get <key>", "Print a secret's value", secret("get"));
  declare(secrets, "list", "List the secrets' names", secret("list"));
  declare(secrets, "delete <key>", "Delete a secret", secret("remove"));

  const workflows = program.command("workflows").description("Show a deployment's workflows");
  declare(workflows, "list", "List the workflows", action("listWorkflows"), "deployment");
  declare(workflows, "get <workflow>", "Describe a workflow's parameters", action("getWorkflow"), "deployment");
}
