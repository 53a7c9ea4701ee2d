import { KubewrightError } from "../../plugin/errors.js";
import type { Plan, PlanNode, PlanRelationship } from "../dsl/plan.js";
import type { NodeInstance } from "../store/resources.js";
import type { InstanceRecord } from "../store/records.js";
import { isContainment } from "./layout.js";

export type Instances = readonly InstanceRecord[];

export interface Link {
  relationship: PlanRelationship;
  /** Sources with the same targets share this array, which keeps all-to-all relationships linear in size. */
  targets: Instances;
}

/** The instances of a plan and the relationships between them. */
export class Topology {
  readonly #nodes: Map<string, PlanNode>;
  readonly #byId: Map<string, InstanceRecord>;
  /** Keyed by a node's id alone, or followed by the id of a group instance. */
  readonly #members = new Map<string, InstanceRecord[]>();
  readonly #links = new Map<InstanceRecord, Link[]>();
  #dependents: Map<InstanceRecord, Instances[]> | undefined;

  constructor(
    readonly plan: Plan,
    readonly instances: Instances,
  ) {
    this.#nodes = new Map(plan.nodes.map((node) => [node.id, node]));
    this.#byId = new Map(instances.map((instance) => [instance.id, instance]));
    for (const instance of instances) {
      append(this.#members, instance.node_id, instance);
      for (const { id } of this.#groupsOf(instance)) append(this.#members, `${instance.node_id} ${id}`, instance);
    }
  }

  find(id: string | null): InstanceRecord | undefined {
    return id === null ? undefined : this.#byId.get(id);
  }

  get(id: string): InstanceRecord {
    return this.find(id) ?? missing(`Node instance "${id}"`);
  }

  node(id: string): PlanNode {
    return this.#nodes.get(id) ?? missing(`Node "${id}"`);
  }

  nodeOf(instance: InstanceRecord): PlanNode {
    return this.node(instance.node_id);
  }

  implements(instance: InstanceRecord, operation: string): boolean {
    return Boolean(this.nodeOf(instance).operations[operation]?.operation);
  }

  machineOf(instance: InstanceRecord): string | null {
    const ip = (this.find(instance.host_id) ?? instance).runtime_properties.ip;
    return typeof ip === "string" ? ip : null;
  }

  linksOf(instance: InstanceRecord): Link[] {
    let links = this.#links.get(instance);
    if (!links) {
      const { relationships } = this.nodeOf(instance);
      links = relationships.map((relationship) => ({ relationship, targets: this.#targets(instance, relationship) }));
      this.#links.set(instance, links);
    }
    return links;
  }

  /** The instances that have this one as a target, in shared arrays. */
  dependentsOf(instance: InstanceRecord): Instances[] {
    if (!this.#dependents) {
      const sources = new Map<Instances, InstanceRecord[]>();
      for (const source of this.instances) {
        for (const { targets } of this.linksOf(source)) append(sources, targets, source);
      }
      this.#dependents = new Map();
      for (const [targets, group] of sources) for (const target of targets) append(this.#dependents, target, group);
    }
    return this.#dependents.get(instance) ?? [];
  }

  relationshipsOf(instance: InstanceRecord): NodeInstance["relationships"] {
    return this.linksOf(instance).flatMap(({ relationship: { type }, targets }) =>
      targets.map((target) => ({ type, target_id: target.id, target_name: target.node_id })),
    );
  }

  /** The REST resource. Relationships are worked out when read, as most readers want few of them. */
  describe(instance: InstanceRecord): NodeInstance {
    const { ancestors, ...fields } = instance;
    const relationships = (): NodeInstance["relationships"] => this.relationshipsOf(instance);
    return {
      ...fields,
      scaling_groups: this.#groupsOf(instance),
      get runtime_properties() {
        return instance.runtime_properties;
      },
      get relationships() {
        return relationships();
      },
    };
  }

  #groupsOf(instance: InstanceRecord): NodeInstance["scaling_groups"] {
    return instance.ancestors.filter(({ name }) => name in this.plan.scaling_groups).reverse();
  }

  /** A relationship stays within the innermost scaling group that holds both ends. */
  #targets(source: InstanceRecord, relationship: PlanRelationship): Instances {
    const { target_id, properties } = relationship;
    const container = isContainment(relationship) && source.ancestors.find(({ name }) => name === target_id);
    if (container) return [this.get(container.id)];
    const keys = [...this.#groupsOf(source).map(({ id }) => `${target_id} ${id}`), target_id];
    const targets = keys.map((key) => this.#members.get(key)).find(Boolean) ?? [];
    return properties.connection_type === "all_to_one" ? targets.slice(0, 1) : targets;
  }
}

function append<K, V>(map: Map<K, V[]>, key: K, value: V): void {
  const values = map.get(key);
  if (values) values.push(value);
  else map.set(key, [value]);
}

function missing(what: string): never {
  const advice = "`kubewright node-instances list` shows what there is.";
  throw new KubewrightError({ code: "not-found", message: `${what} not found in this deployment.`, advice });
}
