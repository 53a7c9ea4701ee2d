import type { Run } from "./run.js";
import type { Instances } from "./topology.js";

/** A parameter that may be one name, a list of names, or empty. */
export function namesIn(value: unknown): string[] {
  return [value].flat().filter((name): name is string => typeof name === "string" && name !== "");
}

/** The instances that pass the workflow's filters. A name that does not exist is an error, not an empty choice. */
export function selected({ state: { topology }, parameters }: Run): Instances {
  const types = namesIn(parameters.type_names);
  const nodes = namesIn(parameters.node_ids).map((id) => topology.node(id).id);
  const ids = new Set(namesIn(parameters.node_instance_ids).map((id) => topology.get(id).id));
  return topology.instances.filter(
    (instance) =>
      (ids.size === 0 || ids.has(instance.id)) &&
      (nodes.length === 0 || nodes.includes(instance.node_id)) &&
      (types.length === 0 || topology.nodeOf(instance).type_hierarchy.some((type) => types.includes(type))),
  );
}
