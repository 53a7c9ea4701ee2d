/** How a deployment's instances follow a new plan. */
import { isDeepStrictEqual } from "node:util";
import { KubewrightError } from "../../plugin/errors.js";
import { asCall } from "../dsl/calls.js";
import type { Plan, PlanNode, Values } from "../dsl/plan.js";
import { mapValues, own } from "../dsl/values.js";
import type { DeploymentRecord } from "../store/records.js";
import { countOf, Layout } from "./layout.js";
import type { Instances } from "./topology.js";

export type Revision = Pick<DeploymentRecord, "blueprint" | "plan" | "inputs">;

export interface Difference {
  kept: Instances;
  added: Instances;
  removed: Instances;
  /** The nodes whose properties or operations differ. */
  changedNodes: Set<string>;
  changedInputs: string[];
  warnings: string[];
}

/** Counts of the nodes and groups that exist stay as they are: only `scale` changes them. */
export function compare(old: DeploymentRecord, instances: Instances, next: Revision): Difference {
  const [before, after] = [new Layout(old.plan), new Layout(next.plan)];
  const existed = new Set(before.entities);
  const oldNodes = new Map(old.plan.nodes.map((node) => [node.id, node]));
  const newNodes = new Map(next.plan.nodes.map((node) => [node.id, node]));
  const kept = instances.filter(({ node_id }) => newNodes.has(node_id));
  const added = [];
  const warnings = [];

  for (const entity of after.entities) {
    const parent = after.parentOf(entity);
    if (!existed.has(entity)) {
      if (parent === undefined || existed.has(parent)) added.push(...after.grow(old.id, instances, entity));
      continue;
    }
    if (parent !== before.parentOf(entity) || oldNodes.get(entity)?.type !== newNodes.get(entity)?.type) {
      throw new KubewrightError({
        code: "update-needs-reinstall",
        message: `The new blueprint changes the type, container or scaling group of ${entity}.`,
        advice: "An update never reinstalls. Give the changed node a new name, so that it replaces the old one.",
      });
    }
    const [current, wanted] = [countOf(entity, instances), after.limitsOf(entity)?.default_instances];
    if (current !== wanted && (parent === undefined || countOf(parent, instances) > 0)) {
      const command = `kubewright scale ${entity} ${wanted} -d ${old.id}`;
      warnings.push(`${entity} has ${current} and the inputs ask for ${wanted}. Only scale changes that: ${command}`);
    }
  }

  const settings = (node?: PlanNode): unknown => [node?.properties, node?.operations];
  const changed = next.plan.nodes.filter((node) => !sameJson(settings(node), settings(oldNodes.get(node.id))));
  return {
    kept,
    added,
    removed: instances.filter(({ node_id }) => !newNodes.has(node_id)),
    changedNodes: new Set(changed.map(({ id }) => id)),
    changedInputs: changedInputs(old, next),
    warnings,
  };
}

/** An input that the blueprint has gained is no change while it has its default. */
export function changedInputs(old: Pick<Revision, "inputs">, { inputs, plan }: Revision): string[] {
  const before = (name: string): unknown => (name in old.inputs ? old.inputs[name] : plan.inputs[name]?.default);
  return Object.keys(inputs).filter((name) => !sameJson(before(name), inputs[name]));
}

/** Compares blueprints before they have their inputs. */
export function blueprintEdits(old: Plan, next: Plan): string[] {
  const differing = (before: object, after: object): string[] =>
    Object.keys({ ...before, ...after }).filter((key) => !sameJson((before as Values)[key], (after as Values)[key]));
  const [before, after] = [old, next].map(({ nodes }) => new Map(nodes.map((node) => [node.id, node])));
  // A newer kubewright may wire a property of an imported blueprint to a new input, and leave its value as it was.
  const orNewDefault = (value: unknown): unknown => {
    const { name, args } = asCall(value) ?? {};
    const isNew = name === "get_input" && typeof args === "string" && !own(old.inputs, args);
    return isNew ? (own(next.inputs, args)?.default ?? value) : value;
  };
  const nodeEdits = [...new Set([...before!.keys(), ...after!.keys()])].flatMap((id) => {
    const [was, is] = [before!.get(id), after!.get(id)];
    if (!was || !is) return [id];
    const parts = differing(was, is).filter((part) => part !== "properties");
    return [...differing(was.properties, mapValues(is.properties, orNewDefault)), ...parts].map(
      (name) => `${id}.${name}`,
    );
  });
  // A reworded description is no edit: it may come from an import that a newer kubewright ships.
  const [was, is] = [old, next].map(({ scaling_groups, outputs, capabilities }) => ({
    scaling_groups,
    outputs: mapValues(outputs, ({ value }) => value),
    capabilities: mapValues(capabilities, ({ value }) => value),
  }));
  const sections = ["scaling_groups", "outputs", "capabilities"] as const;
  return [
    ...nodeEdits,
    ...sections.flatMap((section) => differing(was![section], is![section]).map((name) => `${section}.${name}`)),
  ];
}

/** Stored values have been through JSON, and fresh ones have not. */
function sameJson(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(JSON.parse(JSON.stringify([a])), JSON.parse(JSON.stringify([b])));
}
