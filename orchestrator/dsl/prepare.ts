/** Gives a plan its inputs: what creating a deployment does before any instance exists. */
import { argumentsOf, asCall, hasCalls } from "./calls.js";
import { type Fault, throwFaults } from "./faults.js";
import { operationsOf } from "./holders.js";
import { LIMITS } from "./limits.js";
import { containersOf } from "./nodes.js";
import type { DataType, Definitions, Plan, ScalableProperties, Values } from "./plan.js";
import { Resolver } from "./resolver.js";
import { scalableProperties } from "./scaling.js";
import { conform, conformAll, type Typing } from "./typing.js";
import { agentsWanted } from "./unsupported.js";
import { own, suggest } from "./values.js";
import { checkSize } from "./yaml.js";

type Locations = Record<string, string>;

/** Returns a new plan in which only run-time functions are left, and the inputs with their defaults. */
export function preparePlan(parsed: Plan, given: Values, locations: Locations = {}): { plan: Plan; inputs: Values } {
  const inputs = completeValues(given, parsed.inputs, { dataTypes: parsed.data_types, locations });
  const plan = JSON.parse(JSON.stringify(parsed)) as Plan;
  const resolver = new Resolver(parsed, inputs);
  const faults: Fault[] = [];
  const complain = (message: string, input?: string): void => {
    faults.push({ code: "invalid-input", message, input, location: own(locations, input ?? "") });
  };
  const typing: Typing = { dataTypes: plan.data_types, complain: (_, message) => complain(message) };

  const count = (counts: ScalableProperties, owner: string): ScalableProperties => {
    const call = asCall(counts.default_instances);
    const input = call?.name === "get_input" ? String(argumentsOf(call)[0]) : undefined;
    const resolved = resolver.resolveEach({ ...counts }, { self: owner });
    if (hasCalls(resolved)) complain(`The instance counts of ${owner} must be known before anything runs.`, input);
    return scalableProperties(resolved, owner, (fault) => complain(input ? `${input}: ${fault}` : fault, input));
  };

  for (const node of plan.nodes) {
    const properties = resolver.resolveEach(node.properties, { self: node.id });
    const definitions = plan.node_type_properties[node.type] ?? {};
    // An optional input that was left out arrives as null, which no type should refuse.
    const unset = Object.fromEntries(Object.entries(properties).filter(([, value]) => value === null));
    const checked = Object.fromEntries(
      Object.entries(definitions).map(([key, each]) => [key, key in unset ? {} : each]),
    );
    node.properties = conformAll(properties, checked, { name: node.id, at: [node] }, { ...typing, partial: true });
    node.capabilities.scalable.properties = count(node.capabilities.scalable.properties, node.id);
    for (const link of node.relationships) {
      link.properties = resolver.resolveEach(link.properties, {
        self: node.id,
        source: node.id,
        target: link.target_id,
      });
    }
  }
  for (const { operation, roles } of operationsOf(plan)) {
    operation.inputs = resolver.resolveEach(operation.inputs, roles);
    operation.has_intrinsic_functions = hasCalls(operation.inputs);
  }
  for (const [name, group] of Object.entries(plan.scaling_groups)) group.properties = count(group.properties, name);
  for (const output of [plan.outputs, plan.capabilities].flatMap((table) => Object.values(table))) {
    output.value = resolver.resolve(output.value, {});
  }
  for (const label of Object.values(plan.labels)) label.values = resolver.resolve(label.values, {}) as unknown[];
  plan.deployment_settings = resolver.resolveEach(plan.deployment_settings, {});

  if (faults.length === 0 && countInstances(plan) > LIMITS.instances) {
    complain(`The deployment would have ${countInstances(plan)} instances; the limit is ${LIMITS.instances}.`);
  }
  throwFaults(faults);
  plan.unsupported = [...new Set([...plan.unsupported, ...agentsWanted(plan)])];
  return { plan, inputs };
}

export interface CompleteOptions {
  dataTypes?: Record<string, DataType>;
  locations?: Locations;
}

/** Checks inputs or a workflow's parameters against their definitions, and adds the defaults. */
export function completeValues(given: Values, definitions: Definitions, options: CompleteOptions = {}): Values {
  const { dataTypes = {}, locations = {} } = options;
  checkSize(given, "inputs");
  const faults: Fault[] = [];
  const add = (code: Fault["code"], input: string, message: string): void => {
    faults.push({ code, input, message, location: own(locations, input) });
  };
  for (const name of Object.keys(given).filter((key) => !own(definitions, key))) {
    add("unknown-input", name, `There is no input ${name}.${suggest(name, Object.keys(definitions))}`);
  }
  const values: Values = {};
  for (const [name, definition] of Object.entries(definitions)) {
    const value = own(given, name) ?? definition.default;
    if (value === undefined && definition.required !== false) {
      const about = definition.description
        ?.trim()
        .split(/(?<=\.)\s/)[0]
        ?.replace(/\s+/g, " ");
      add("missing-input", name, `The input ${name} is required.${about ? ` ${about}` : ""}`);
    }
    if (value === undefined) continue;
    if (value === null || (value === "" && definition.default === "")) {
      values[name] = value;
      continue;
    }
    values[name] = conform(
      value,
      definition,
      { name, at: [given, name] },
      {
        dataTypes,
        complain: (_, message, kind) => add(kind === "value" ? "invalid-input" : "constraint-violated", name, message),
      },
    );
  }
  throwFaults(faults);
  return structuredClone(values);
}

/** Containers and groups multiply what is inside them. */
function countInstances(plan: Plan): number {
  const nodes = new Map(plan.nodes.map((node) => [node.id, node]));
  const groups = Object.entries(plan.scaling_groups);
  const groupOf = new Map(groups.flatMap(([name, { members }]) => members.map((member) => [member, name])));
  let total = 0;
  for (const { id } of plan.nodes) {
    const around = new Set([id, ...containersOf(id, nodes)]);
    let copies = 1;
    for (const name of around) {
      const counts = nodes.get(name)?.capabilities.scalable ?? plan.scaling_groups[name];
      copies *= counts?.properties.default_instances ?? 1;
      const group = groupOf.get(name);
      if (group !== undefined) around.add(group);
    }
    total += copies;
  }
  return total;
}
