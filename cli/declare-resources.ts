/** The commands that follow cfy's: a resource, then a verb. */
import type { Command } from "commander";
import { actionsOf, declare } from "./options.js";

const action = actionsOf(() => import("./resources.js"));
const running = actionsOf(() => import("./executions.js"));
const secret = actionsOf(() => import("./secrets.js"));

export function registerResources(program: Command): void {
  const blueprints = program.command("blueprints").description("Validate, store and list blueprints");
  declare(blueprints, "validate <blueprint>", action("validateBlueprint"), "inputs").description(
    "Check a blueprint, and inputs if given",
  );
  declare(blueprints, "render [blueprint]", async () => (await import("./render.js")).render, "inputs").description(
    "Print the plain blueprint for those inputs, which real Cloudify takes",
  );
  declare(blueprints, "upload <blueprint>", action("uploadBlueprint"))
    .description("Store a blueprint")
    .option("-b, --blueprint-id <id>", "its name (default: the file's)");
  declare(blueprints, "list", action("listBlueprints")).description("List the stored and the shipped blueprints");
  declare(blueprints, "inputs <blueprint>", action("blueprintInputs")).description(
    "Describe the inputs of a file or a stored blueprint",
  );
  declare(blueprints, "delete <id>", action("deleteBlueprint")).description("Delete a stored blueprint");

  const deployments = program.command("deployments").description("List, inspect and update deployments");
  declare(deployments, "list", action("listDeployments")).description("List the deployments");
  declare(deployments, "create <id>", action("createDeployment"), "inputs")
    .description("Create a deployment without installing it")
    .requiredOption("-b, --blueprint-id <id>", "a stored blueprint");
  declare(deployments, "inputs [id]", action("deploymentInputs"), "deployment").description(
    "Show a deployment's inputs",
  );
  declare(deployments, "outputs [id]", action("deploymentOutputs"), "deployment").description(
    "Show a deployment's outputs",
  );
  declare(deployments, "capabilities [id]", action("deploymentCapabilities"), "deployment").description(
    "Show a deployment's capabilities",
  );
  declare(
    deployments,
    "update [id]",
    async () => (await import("./update.js")).update,
    "deployment",
    "inputs",
    "yes",
    "run",
  )
    .description("Apply changed inputs or a changed blueprint, and repair drift")
    .option("-b, --blueprint-id <id|file>", "a stored blueprint, or a blueprint's file")
    .option("--skip-install", "do not install added nodes")
    .option("--skip-uninstall", "forget removed nodes without uninstalling them")
    .option("--ignore-failure", "go on when uninstalling a removed node fails");
  declare(deployments, "delete <id>", action("deleteDeployment"))
    .description("Delete an uninstalled deployment")
    .option("-f, --force", "forget it even if it is installed; its machines stay as they are");

  const executions = program.command("executions").description("Start, list, cancel and resume workflows");
  declare(executions, "start <workflow>", running("start"), "deployment", "parameters", "yes", "run")
    .description("Run a workflow")
    .option("--allow-custom-parameters", "pass parameters that the workflow does not declare")
    .option("--dry-run", "list the operations and run none");
  declare(executions, "list", action("listExecutions"), "deployment").description("List executions");
  declare(executions, "get <id>", action("getExecution")).description("Show an execution");
  declare(executions, "cancel [id]", running("cancel"), "deployment")
    .description("Cancel an execution (default: the running one)")
    .option("-f, --force", "do not wait for running operations");
  declare(executions, "resume [id]", running("resume"), "deployment", "yes", "run").description(
    "Finish a failed or cancelled execution (default: the latest)",
  );

  const nodes = program.command("nodes").description("List a deployment's nodes");
  declare(nodes, "list", action("listNodes"), "deployment").description("List nodes");
  const instances = program.command("node-instances").description("Show node instances");
  declare(instances, "list", action("listInstances"), "deployment")
    .description("List node instances")
    .option("-n, --node-id <id>", "only those of one node");
  declare(instances, "get <id>", action("getInstance")).description("Show an instance and its runtime properties");

  const events = program.command("events").description("Show what executions did");
  declare(events, "list [execution]", action("listEvents"), "deployment")
    .description("List the events of an execution or a deployment")
    .option("-e, --execution-id <id>", "the execution")
    .option("--tail", "follow until the execution ends");

  const secrets = program.command("secrets").description("Keep encrypted secrets");
  const withValue = (command: Command): Command =>
    command
      .option("-s, --secret-string <value>", "the value; other users of this machine can see command lines")
      .option("-f, --secret-file <file>", "a file that holds the value (default: standard input)");
  withValue(declare(secrets, "create <key>", secret("create")).description("Store a secret"))
    .option("-u, --update-if-exists", "replace it if it exists")
    .option("--hidden-value", "mark it as hidden");
  withValue(declare(secrets, "update <key>", secret("update")).description("Replace a secret's value"));
  declare(secrets, "get <key>", secret("get")).description("Print a secret's value");
  declare(secrets, "list", secret("list")).description("List the secrets' names");
  declare(secrets, "delete <key>", secret("remove")).description("Delete a secret");

  const workflows = program.command("workflows").description("Show a deployment's workflows");
  declare(workflows, "list", action("listWorkflows"), "deployment").description("List the workflows");
  declare(workflows, "get <workflow>", action("getWorkflow"), "deployment").description(
    "Describe a workflow's parameters",
  );
}
