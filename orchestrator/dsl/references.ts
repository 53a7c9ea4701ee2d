/** Checks, before there are any inputs, that every function is well formed and names something that exists. */
import { argumentsOf, type Call, forEachCall, misuseOf, NODE_FUNCTIONS } from "./calls.js";
import type { Site } from "./operations.js";
import { type Roles, valuesOf } from "./holders.js";
import type { Plan } from "./plan.js";
import { own, suggest } from "./values.js";

const ROLE_USE = {
  SELF: "a node's own properties and operations",
  SOURCE: "a relationship",
  TARGET: "a relationship",
};

export function checkReferences(plan: Plan, { blueprint, findings }: Site): void {
  const faultOf = (call: Call, roles: Roles): string | undefined => {
    const [first, second] = argumentsOf(call);
    if (typeof first !== "string") return undefined;
    if (call.name === "get_input" && !own(plan.inputs, first)) {
      return `There is no input ${first}.${suggest(first, Object.keys(plan.inputs))}`;
    }
    if (!NODE_FUNCTIONS.has(call.name)) return undefined;
    const use = own(ROLE_USE, first);
    const id = use ? roles[first.toLowerCase() as keyof Roles] : first;
    if (id === undefined) return `${first} has a meaning only in ${use}. Name the node.`;
    const template = own(blueprint.node_templates, id);
    if (!template) return `There is no node ${id}.${suggest(id, Object.keys(blueprint.node_templates))}`;
    const declared = own(plan.node_type_properties, template.type);
    if (call.name === "get_property" && typeof second === "string" && declared && !own(declared, second)) {
      return `${id} has no property ${second}.${suggest(second, Object.keys(declared))}`;
    }
    return undefined;
  };
  for (const { value, roles } of valuesOf(plan)) {
    forEachCall(value, (call, holder) => {
      const fault = misuseOf(call) ?? faultOf(call, roles);
      if (fault) findings.error([holder], fault);
    });
  }
  // What SELF means in an input's default depends on where the input is used.
  forEachCall(Object.values(plan.inputs), (call, holder) => {
    const fault = misuseOf(call) ?? (call.name === "get_input" ? faultOf(call, {}) : undefined);
    if (fault) findings.error([holder], fault);
  });
}
