/** The commands that show or store a resource, and run nothing. */
import { basename } from "node:path";
import { shippedLayout } from "../plugin/blueprint/for-inputs.js";
import { inputsOf } from "../plugin/blueprint/layout.js";
import type { Shape } from "../plugin/settings/define.js";
import { KubewrightError } from "../plugin/errors.js";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import { findBlueprint } from "../orchestrator/dsl/sources.js";
import { preparePlan } from "../orchestrator/dsl/prepare.js";
import { renderedPlan } from "../orchestrator/manager/blueprints.js";
import { type Event, hasEnded } from "../orchestrator/store/resources.js";
import { addressOf } from "./machines.js";
import { eventLine } from "./progress.js";
import type { Session } from "./session.js";
import { asYaml, table } from "./text.js";
import { type Definition, type Definitions } from "../orchestrator/dsl/plan.js";

type Columns<Item> = Record<string, (item: Item) => string | number | null | undefined>;

function showList<Item>(session: Session, items: Item[], columns: Columns<Item>): void {
  const rows = (): ReturnType<Columns<Item>[string]>[][] =>
    items.map((item) => Object.values(columns).map((cell) => cell(item)));
  session.result(items, () => table(Object.keys(columns), rows()));
}

/** `settings` tell which of them the engine derives if they are left out. */
function describeParameters(parameters: Definitions, settings: Shape = {}): string {
  const fallback = (name: string, each: Definition): string =>
    each.default !== undefined
      ? JSON.stringify(each.default).slice(0, 40)
      : each.required === false
        ? ""
        : `(${settings[name]?.definition.derived ?? "required"})`;
  const rows = Object.entries(parameters).map(([name, each]) => [
    name,
    each.type,
    fallback(name, each),
    each.description,
  ]);
  return table(["NAME", "TYPE", "DEFAULT", "DESCRIPTION"], rows);
}

/** With no -d, a list covers every deployment. */
function filterOf(session: Session): string | undefined {
  return session.flags.deploymentId === undefined ? undefined : session.deploymentId();
}

export async function validateBlueprint(session: Session, file: string): Promise<void> {
  const plan = await parseBlueprint(file);
  if (session.flags.inputs) {
    const inputs = session.inputs(plan);
    preparePlan(renderedPlan(findBlueprint(file), inputs) ?? plan, inputs, session.locations);
  }
  const { warnings, unsupported } = plan;
  for (const warning of [...warnings, ...unsupported]) session.warn(warning);
  const caveat = unsupported.length > 0 ? ", but the embedded engine cannot install it" : "";
  session.result({ valid: true, warnings, unsupported }, () => `${file} is valid${caveat}.`);
}

export async function uploadBlueprint(session: Session, file: string): Promise<void> {
  const id = session.flags.blueprintId ?? basename(file).replace(/\.ya?ml$/, "");
  session.result(await session.manager.blueprints.upload(id, file), () => `Stored the blueprint ${id}.`);
}

export function listBlueprints(session: Session): void {
  const { blueprints } = session.manager;
  const gist = (description: string | null): string | undefined => description?.split(/(?<=\.)\s/)[0];
  const stored = blueprints.list();
  session.result(stored, () =>
    table(
      ["ID", "KIND", "DESCRIPTION"],
      [
        ...stored.map(({ id, description }) => [id, "stored", gist(description)]),
        ...blueprints.shipped().map(({ name, description }) => [`${name}.yaml`, "shipped", gist(description)]),
      ],
    ),
  );
}

export async function blueprintInputs(session: Session, name: string): Promise<void> {
  const { blueprints } = session.manager;
  const stored = blueprints.list().find(({ id }) => id === name);
  const { inputs } = stored?.plan ?? (await parseBlueprint(name));
  const file = stored?.main_file_name ?? findBlueprint(name);
  const isShipped = stored ? blueprints.isShipped(name) : renderedPlan(file, {}) !== undefined;
  session.result(inputs, () => describeParameters(inputs, isShipped ? inputsOf(shippedLayout(basename(file))) : {}));
}

export function deleteBlueprint(session: Session, id: string): void {
  session.manager.blueprints.delete(id);
  session.result({ id }, () => `Deleted the blueprint ${id}.`);
}

export function listDeployments(session: Session): void {
  showList(session, session.manager.deployments.list(), {
    ID: (each) => each.id,
    BLUEPRINT: (each) => each.blueprint_id,
    INSTALLATION: (each) => each.installation_status,
    STATUS: (each) => each.deployment_status,
    CREATED: (each) => each.created_at,
  });
}

export function createDeployment(session: Session, id: string): void {
  const { blueprints, deployments } = session.manager;
  const { id: blueprintId, plan } = blueprints.get(session.flags.blueprintId ?? "");
  const request = { blueprintId, inputs: session.inputs(plan), locations: session.locations };
  session.result(deployments.create(id, request), () => `Created the deployment ${id}.`);
}

export function deleteDeployment(session: Session, id: string): void {
  session.manager.deployments.delete(id, { force: session.flags.force });
  session.result({ id }, () => `Deleted the deployment ${id}.`);
}

export function deploymentInputs(session: Session, operand?: string): void {
  const { inputs } = session.manager.deployments.get(session.deploymentId(operand));
  session.result(inputs, () => asYaml(inputs));
}

export function deploymentOutputs(session: Session, operand?: string): void {
  const deployment_id = session.deploymentId(operand);
  const outputs = session.manager.deployments.outputs(deployment_id);
  session.result({ deployment_id, outputs }, () => asYaml(outputs));
}

export function deploymentCapabilities(session: Session, operand?: string): void {
  const deployment_id = session.deploymentId(operand);
  const capabilities = session.manager.deployments.capabilities(deployment_id);
  session.result({ deployment_id, capabilities }, () => asYaml(capabilities));
}

export function listExecutions(session: Session): void {
  showList(session, session.manager.executions.list(filterOf(session)), {
    ID: (each) => each.id,
    DEPLOYMENT: (each) => each.deployment_id,
    WORKFLOW: (each) => each.workflow_id,
    STATUS: (each) => each.status_display,
    STARTED: (each) => each.started_at,
    ERROR: (each) => each.problems[0]?.code,
  });
}

export function getExecution(session: Session, id: string): void {
  const execution = session.manager.executions.get(id);
  session.result(execution, () => asYaml({ ...execution, problems: undefined }));
}

export function listNodes(session: Session): void {
  showList(session, session.manager.deployments.nodes(filterOf(session)), {
    ID: (each) => each.id,
    DEPLOYMENT: (each) => each.deployment_id,
    TYPE: (each) => each.type,
    INSTANCES: (each) => each.actual_number_of_instances,
  });
}

export function listInstances(session: Session): void {
  const all = session.manager.deployments.instances(filterOf(session));
  const addresses = new Map(all.map((instance) => [instance.id, addressOf(instance)]));
  const chosen = all.filter(({ node_id }) => node_id === (session.flags.nodeId ?? node_id));
  showList(session, chosen, {
    ID: (each) => each.id,
    DEPLOYMENT: (each) => each.deployment_id,
    NODE: (each) => each.node_id,
    MACHINE: (each) => addresses.get(each.host_id ?? each.id),
    STATE: (each) => each.state,
  });
}

export function getInstance(session: Session, id: string): void {
  const instance = session.manager.deployments.instance(id);
  session.result(instance, () => asYaml({ ...instance }));
}

export async function listEvents(session: Session, operand?: string): Promise<void> {
  const { events, executions } = session.manager;
  const executionId = operand ?? session.flags.executionId;
  const candidates =
    executionId === undefined ? executions.list(session.deploymentId()) : [executions.get(executionId)];
  const filter = executionId === undefined ? { deploymentId: session.deploymentId() } : { executionId };
  const running = session.flags.tail ? candidates.find((execution) => !hasEnded(execution)) : undefined;
  let after = 0;
  if (running) {
    const show = (event: Event): void => {
      if (session.flags.json) return;
      after = event.id;
      session.say(eventLine(event));
    };
    await executions.wait(running.id).finally(events.subscribe({ ...filter, after }, show));
  }
  const rest = events.list({ ...filter, after });
  session.result(rest, () => rest.map(eventLine).join("\n"));
}

export function listWorkflows(session: Session): void {
  showList(session, session.manager.deployments.get(session.deploymentId()).workflows, {
    NAME: (each) => each.name,
    AVAILABLE: (each) => (each.is_available ? "yes" : "no"),
    PARAMETERS: (each) =>
      Object.keys(each.parameters.operation?.default ? each.operation_inputs : each.parameters).join(", "),
  });
}

export function getWorkflow(session: Session, name: string): void {
  const workflow = session.manager.deployments.get(session.deploymentId()).workflows.find((each) => each.name === name);
  if (!workflow) {
    const advice = "`kubewright workflows list` shows them.";
    throw new KubewrightError({ code: "unknown-workflow", message: `There is no workflow "${name}".`, advice });
  }
  session.result(workflow, () => describeParameters({ ...workflow.operation_inputs, ...workflow.parameters }));
}
