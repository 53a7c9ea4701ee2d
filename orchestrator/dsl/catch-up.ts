/** Brings a plan that an older kubewright parsed up to date with the package's plugin.yaml. */
import { isDeepStrictEqual } from "node:util";
import { asCall } from "./calls.js";
import type { Plan, PlanNode, PlanOperation, PlanOperations } from "./plan.js";
import { PLUGIN } from "./plugin.js";
import { mapValues, own } from "./values.js";

export interface Current {
  /** A plan of the package, with a node of each of the plugin's types. */
  plugin: Plan;
  /** If the stored plan is of a shipped blueprint, that blueprint as it is now. */
  shipped?: Plan;
  /** Whether a script is one of the blueprint's own files. */
  isOwnScript(path: string): boolean;
}

/** Values, and operations that the blueprint replaced or turned off, stay as they are. */
export function catchUp(stored: Plan, current: Current): Plan {
  const plan = structuredClone(stored);
  const { plugin, shipped } = current;
  plan.inputs = { ...shipped?.inputs, ...plan.inputs };
  let usesPlugin = false;
  for (const node of plan.nodes) {
    const ofType = plugin.nodes.find(({ type }) => node.type_hierarchy.some((name) => unprefixed(name) === type));
    if (!ofType) continue;
    usesPlugin = true;
    const definitions = plugin.node_type_properties[ofType.type] ?? {};
    const wired = Object.entries(shipped?.nodes.find(({ id }) => id === node.id)?.properties ?? {});
    const defaults = Object.entries(definitions).map(([name, definition]) => [name, definition.default] as const);
    const added = [...defaults, ...wired.filter(([, value]) => asCall(value))];
    node.properties = { ...Object.fromEntries(added), ...node.properties };
    // A default image gets fixes, which a deployment must not miss because its blueprint is not read again.
    const { image } = plan.node_type_properties[node.type] ?? {};
    if (image && definitions.image && unprefixed(node.type) === ofType.type) {
      if (node.properties.image === image.default) node.properties.image = definitions.image.default;
      image.default = definitions.image.default;
    }
    node.operations = catchUpOperations(node, ofType, current, gainedSince(stored, ofType.type));
    plan.node_type_properties[node.type] = { ...definitions, ...plan.node_type_properties[node.type] };
  }
  if (!usesPlugin) return plan;

  for (const [name, inputs] of Object.entries(plugin.operation_inputs ?? {})) {
    (plan.operation_inputs ??= {})[name] = { ...plan.operation_inputs[name], ...inputs };
  }
  for (const [name, workflow] of Object.entries(plugin.workflows)) {
    const old = own(plan.workflows, name) ?? workflow;
    const [was, is] = [old, workflow].map((each) => [each.operation, each.parameters.operation?.default]);
    if (!isDeepStrictEqual(was, is)) continue;
    plan.workflows[name] = { ...old, parameters: { ...workflow.parameters, ...old.parameters } };
  }
  return plan;
}

/** In a plan, a standard operation that the type lacked looks the same as one that the blueprint turned off. */
function gainedSince(stored: Plan, type: string): string[] {
  const defines = (property: string): boolean =>
    Object.values(stored.node_type_properties).some((definitions) => Object.hasOwn(definitions, property));
  return PLUGIN.gained_operations
    .filter((gain) => gain.type === type && !defines(gain.with_property))
    .flatMap(({ operations }) => operations);
}

function catchUpOperations(node: PlanNode, ofType: PlanNode, current: Current, gained: string[]): PlanOperations {
  const retriesOf = ({ max_retries, retry_interval }: PlanOperation): unknown[] => [max_retries, retry_interval];
  const usualRetries = Object.values(ofType.operations).flatMap((each) => (each.operation ? [retriesOf(each)] : []));
  const plugin = Object.values(ofType.operations).find((each) => typeof each.inputs.script === "string")?.plugin;
  const caughtUp = mapValues(ofType.operations, (now, name): PlanOperation => {
    const old = own(node.operations, name);
    const isGained = gained.includes(name.slice(name.lastIndexOf(".") + 1));
    // A shipped blueprint turns no operation off.
    if (!old || (!old.operation && (current.shipped || isGained))) return now;
    const { script } = old.inputs;
    if (old.plugin !== plugin || typeof script !== "string" || current.isOwnScript(script)) return old;
    if (!now.operation) return now;
    const retries = usualRetries.some((usual) => isDeepStrictEqual(usual, retriesOf(old))) ? now : old;
    const inputs = { ...now.inputs, ...old.inputs, script: now.inputs.script };
    return { ...old, max_retries: retries.max_retries, retry_interval: retries.retry_interval, inputs };
  });
  return { ...node.operations, ...caughtUp };
}

/** Without the namespace of an import. */
function unprefixed(type: string): string {
  return type.replace(/^.*--/, "");
}
