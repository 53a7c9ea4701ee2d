/** What a deployment's workflows take, and when they can run. */
import type { Properties } from "../../plugin/context.js";
import { isKubewrightError, KubewrightError } from "../../plugin/errors.js";
import { takesText } from "../dsl/as-typed.js";
import type { Definitions, Plan, PlanWorkflow } from "../dsl/plan.js";
import { isPluginOperation, PLUGIN } from "../dsl/plugin.js";
import { completeValues } from "../dsl/prepare.js";
import { isMapping, own, suggest } from "../dsl/values.js";
import { coerce } from "../inputs/coerce.js";
import { builtinName } from "../workflows/builtin.js";
import { isLive } from "../workflows/lifecycle.js";
import type { Instances } from "../workflows/topology.js";
import type { Workflow } from "../store/resources.js";

/** The parameter that this engine adds to Cloudify's scale. */
const COUNT = { type: "integer", description: "The number to end with, in place of delta.", required: false };

/** These skip what is done already, and stop and start leave states alone, so no state rules them out. */
const ALWAYS_AVAILABLE = ["install", "uninstall", "start"];

export function describeWorkflows(plan: Plan, instances: Instances): Workflow[] {
  return Object.entries(plan.workflows)
    .filter(([, definition]) => builtinName(definition))
    .map(([name, definition]) => ({
      name,
      parameters: parametersOf(plan, definition),
      operation_inputs: operationInputs(plan, definition.parameters.operation?.default),
      is_available: isAvailable(plan, definition, instances),
      availability_rules: definition.availability_rules ?? null,
    }));
}

export function findWorkflow(plan: Plan, name: string, instances: Instances): PlanWorkflow {
  const definition = own(plan.workflows, name);
  if (!definition) {
    const message = `There is no workflow "${name}".${suggest(name, Object.keys(plan.workflows))}`;
    throw new KubewrightError({ code: "unknown-workflow", message, advice: "`kubewright workflows list` shows them." });
  }
  if (!builtinName(definition)) {
    const message = `The workflow ${name} is ${definition.operation}, which only real Cloudify can run.`;
    throw new KubewrightError({ code: "unsupported", message, advice: "Map it to execute_operation." });
  }
  if (!isAvailable(plan, definition, instances)) {
    const message = `The workflow ${name} is not available in the deployment's present state.`;
    const advice = instances.some(isLive) ? "See its availability_rules." : "Install the deployment first.";
    throw new KubewrightError({ code: "workflow-unavailable", message, advice });
  }
  return definition;
}

/** Converts, checks and completes parameters. Those that name inputs of the operation move into `operation_kwargs`. */
export function resolveParameters(plan: Plan, workflow: PlanWorkflow, given: Properties, custom = false): Properties {
  const declared = parametersOf(plan, workflow);
  const inputs = operationInputs(plan, given.operation ?? declared.operation?.default);
  const part = (test: (name: string) => boolean): Properties =>
    Object.fromEntries(Object.entries(given).filter(([name]) => test(name)));
  const rest = part((name) => !own(declared, name) && !own(inputs, name));
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined && !custom) {
    const hint = suggest(unknown, [...Object.keys(declared), ...Object.keys(inputs)]);
    refuse(`The workflow has no parameter "${unknown}".${hint}`);
  }

  const parameters = convert(
    plan,
    part((name) => name in declared),
    declared,
  );
  if (builtinName(workflow) !== "execute_operation") return { ...rest, ...parameters };
  const folded = part((name) => !own(declared, name) && name in inputs);
  if (!isMapping(parameters.operation_kwargs ?? {})) refuse("operation_kwargs must be a mapping.");
  const kwargs = { ...(parameters.operation_kwargs as Properties), ...folded };
  // A mistyped `plan` must not start the real thing, and the plugin's operations take nothing undeclared.
  const stray = Object.keys({ ...rest, ...kwargs }).find((name) => !own(inputs, name));
  if (stray !== undefined && isPluginOperation(String(parameters.operation))) {
    refuse(`The operation has no input "${stray}".${suggest(stray, Object.keys(inputs))}`);
  }
  const known = Object.entries(inputs).filter(([name]) => name in kwargs);
  const checked = convert(
    plan,
    Object.fromEntries(known.map(([name]) => [name, kwargs[name]])),
    Object.fromEntries(known),
  );
  const override = Object.keys(folded).length > 0 ? { allow_kwargs_override: true } : {};
  return { ...rest, ...parameters, ...override, operation_kwargs: { ...kwargs, ...checked } };
}

function convert(plan: Plan, values: Properties, definitions: Definitions): Properties {
  try {
    return completeValues(coerce(values, definitions, plan.data_types), definitions, { dataTypes: plan.data_types });
  } catch (error) {
    if (!isKubewrightError(error)) throw error;
    refuse(error.problem.message.replaceAll("The input ", "The parameter "));
  }
}

function parametersOf(plan: Plan, workflow: PlanWorkflow): Definitions {
  // Cloudify needs an operation's inputs declared as parameters too. Here they are passed as inputs.
  const inputs = operationInputs(plan, workflow.parameters.operation?.default);
  const declared = Object.entries(workflow.parameters).filter(([name]) => !own(inputs, name));
  const builtin = builtinName(workflow) ?? "";
  const parameters: Definitions = {
    ...(builtin === "scale_entity" && { count: COUNT }),
    ...PLUGIN.workflow_parameters[builtin],
    ...Object.fromEntries(declared),
  };
  // Cloudify leaves this flag untyped with a default of null, so the text "false" would be true.
  const flag = parameters.allow_kwargs_override;
  return flag ? { ...parameters, allow_kwargs_override: { type: "boolean", ...flag } } : parameters;
}

/** The inputs that are the user's to give: not the script, nor what the blueprint works out with a function. */
function operationInputs(plan: Plan, operation: unknown): Definitions {
  if (typeof operation !== "string") return {};
  const implementations = plan.nodes.flatMap((node) => own(node.operations, operation) ?? []);
  const values = Object.assign({}, ...implementations.map(({ inputs }) => inputs)) as Properties;
  const declared = own(plan.operation_inputs, operation) ?? {};
  const isComputed = (name: string): boolean => /"get_\w+":/.test(JSON.stringify(values[name] ?? null));
  const names = [...new Set([...Object.keys(declared), ...Object.keys(values)])].filter(
    (name) => !["script", "script_path", "process"].includes(name) && !isComputed(name),
  );
  const owners = plan.nodes.filter((node) => own(node.operations, operation)).flatMap((node) => node.type_hierarchy);
  const definitionOf = (name: string): Definitions[string] => ({
    ...declared[name],
    default: values[name],
    required: false,
    ...(takesText(owners, declared[name]) && isPluginOperation(operation) && { as_typed: true }),
  });
  return Object.fromEntries(names.map((name) => [name, definitionOf(name)]));
}

function isAvailable(plan: Plan, workflow: PlanWorkflow, instances: Instances): boolean {
  const {
    available,
    node_instances_active: active,
    node_types_required: types = [],
  } = workflow.availability_rules ?? {};
  if (available === false) return false;
  if (types.length > 0 && !plan.nodes.some((node) => node.type_hierarchy.some((type) => types.includes(type))))
    return false;
  if (!active || ALWAYS_AVAILABLE.includes(builtinName(workflow) ?? "")) return true;
  const started = instances.filter(({ state }) => state === "started").length;
  const holds = {
    all: started === instances.length,
    none: started === 0,
    partial: started < instances.length && instances.some(isLive),
  };
  return active.some((rule) => holds[rule]);
}

function refuse(message: string): never {
  const advice = "`kubewright workflows get WORKFLOW` describes the parameters.";
  throw new KubewrightError({ code: "bad-parameters", message, advice });
}
