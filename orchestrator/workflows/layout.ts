/** Which instances a plan has: nodes and scaling groups form a tree, and each has a count per instance of its parent. */
import { randomInt } from "node:crypto";
import type { Plan, PlanNode, PlanRelationship, ScalableProperties } from "../dsl/plan.js";
import type { InstanceRecord, Unit } from "../store/records.js";

export function isContainment(relationship: PlanRelationship): boolean {
  return relationship.type_hierarchy.includes("cloudify.relationships.contained_in");
}

/** The units that an instance is in, itself last. */
export function pathOf(instance: InstanceRecord): Unit[] {
  return [...instance.ancestors, { name: instance.node_id, id: instance.id }];
}

export function isWithin(instance: InstanceRecord, unitIds: ReadonlySet<string>): boolean {
  return unitIds.has(instance.id) || instance.ancestors.some(({ id }) => unitIds.has(id));
}

/** The instances of a node or group, oldest first, by the id of their parent ("" at the top). */
export function unitsOf(entity: string, instances: readonly InstanceRecord[]): Map<string, Set<string>> {
  const units = new Map<string, Set<string>>();
  for (const instance of instances) {
    const path = pathOf(instance);
    const at = path.findIndex(({ name }) => name === entity);
    const unit = path[at];
    const parent = path[at - 1]?.id ?? "";
    if (unit) units.set(parent, (units.get(parent) ?? new Set<string>()).add(unit.id));
  }
  return units;
}

export function countOf(entity: string, instances: readonly InstanceRecord[]): number {
  return [...unitsOf(entity, instances).values()].reduce((most, units) => Math.max(most, units.size), 0);
}

export class Layout {
  readonly #nodes: Map<string, PlanNode>;
  readonly #parents = new Map<string, string | undefined>();

  constructor(private readonly plan: Plan) {
    this.#nodes = new Map(plan.nodes.map((node) => [node.id, node]));
    const groups = Object.entries(plan.scaling_groups);
    for (const entity of [...this.#nodes.keys(), ...groups.map(([name]) => name)]) {
      const group = groups.find(([, { members }]) => members.includes(entity));
      this.#parents.set(entity, group?.[0] ?? this.#containerOf(entity));
    }
  }

  get entities(): string[] {
    return [...this.#parents.keys()];
  }

  parentOf(entity: string): string | undefined {
    return this.#parents.get(entity);
  }

  limitsOf(entity: string): ScalableProperties | undefined {
    return this.plan.scaling_groups[entity]?.properties ?? this.#nodes.get(entity)?.capabilities.scalable.properties;
  }

  /** New instances for every node and group, at their default counts unless `counts` names a top-level one. */
  create(deploymentId: string, counts: Record<string, number> = {}): InstanceRecord[] {
    return this.#childrenOf(undefined).flatMap((entity) => this.grow(deploymentId, [], entity, counts[entity]));
  }

  /** New instances for `count` more of a node or group, with all that they contain, in each instance of its parent. */
  grow(deploymentId: string, existing: readonly InstanceRecord[], entity: string, count?: number): InstanceRecord[] {
    const made: InstanceRecord[] = [];
    const taken = new Set(existing.flatMap((instance) => pathOf(instance).map(({ id }) => id)));
    const lastIndex = new Map<string, number>();
    for (const { node_id, index } of existing) lastIndex.set(node_id, Math.max(index, lastIndex.get(node_id) ?? 0));

    const add = (name: string, ancestors: Unit[], times = this.limitsOf(name)?.default_instances ?? 1): void => {
      const node = this.#nodes.get(name);
      const children = this.#childrenOf(name);
      for (let i = 0; i < times; i++) {
        const id = freshId(name, taken);
        const path = [...ancestors, { name, id }];
        if (node) {
          const index = (lastIndex.get(name) ?? 0) + 1;
          lastIndex.set(name, index);
          const host_id = path.find((unit) => unit.name === node.host_id)?.id ?? null;
          const position = { id, node_id: name, deployment_id: deploymentId, host_id, index, ancestors };
          made.push({ ...position, state: "uninitialized", version: 1, runtime_properties: {}, system_properties: {} });
        }
        for (const child of children) add(child, path);
      }
    };
    for (const path of this.#parentPaths(entity, existing)) add(entity, path, count);
    return made;
  }

  #parentPaths(entity: string, existing: readonly InstanceRecord[]): Unit[][] {
    const parent = this.parentOf(entity);
    if (parent === undefined) return [[]];
    const paths = new Map<string, Unit[]>();
    for (const path of existing.map(pathOf)) {
      const at = path.findIndex(({ name }) => name === parent);
      const unit = path[at];
      if (unit) paths.set(unit.id, path.slice(0, at + 1));
    }
    return [...paths.values()];
  }

  #childrenOf(parent: string | undefined): string[] {
    return this.entities.filter((entity) => this.parentOf(entity) === parent);
  }

  /** A group lies within whatever contains its members. */
  #containerOf(entity: string): string | undefined {
    const node = this.#nodes.get(entity);
    if (node) return node.relationships.find(isContainment)?.target_id;
    const member = this.plan.scaling_groups[entity]?.members[0];
    return member === undefined ? undefined : this.#containerOf(member);
  }
}

function freshId(name: string, taken: Set<string>): string {
  for (;;) {
    const suffix = randomInt(36 ** 6).toString(36);
    const id = `${name}_${suffix.padStart(6, "0")}`;
    if (taken.has(id)) continue;
    taken.add(id);
    return id;
  }
}
