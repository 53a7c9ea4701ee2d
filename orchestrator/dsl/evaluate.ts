/** Evaluates the functions that need a deployment: attributes, secrets, capabilities and labels. */
import { KubewrightError } from "../../plugin/errors.js";
import { argumentsOf, forEachCall, type FunctionName } from "./calls.js";
import { type Roles, valuesOf } from "./holders.js";
import type { Plan, PlanNode, Values } from "./plan.js";
import { describePath, failure, LATER, Resolver, step } from "./resolver.js";
import { own } from "./values.js";

/** The part of a node instance that functions read. */
export interface ScopeInstance {
  id: string;
  node_id: string;
  index?: number | null;
  runtime_properties: Values;
  relationships?: readonly { target_id: string; target_name?: string }[];
  scaling_groups?: readonly { name: string; id: string }[];
}

/** What `evaluate(value, scope)` may look at. A function whose lookup is absent fails with `function-failed`. */
export interface Scope extends Roles {
  /** A prepared plan. */
  plan: Plan;
  inputs: Values;
  instances: readonly ScopeInstance[];
  /** Returns undefined when there is no such secret. */
  secret?: (name: string) => unknown;
  /** An evaluated capability of another deployment; undefined when there is none. */
  capability?: (deploymentId: string, name: string) => unknown;
  labels?: Record<string, readonly string[]>;
  deployment?: { id: string; name?: string; blueprint?: string; owner?: string };
  /** Leaves `get_secret` as it is written, for values that are shown to people. */
  keepSecrets?: boolean;
}

/** Returns a copy with every function replaced. What attributes and secrets hold is data, and is not evaluated. */
export function evaluate<T>(value: T, scope: Scope): T {
  return new RunTimeResolver(scope).resolve(value, scope) as T;
}

/** The secrets that a prepared plan reads, as far as their names are known before it runs. */
export function secretsNamed(plan: Plan): string[] {
  const names = new Set<string>();
  for (const { value } of valuesOf(plan)) {
    forEachCall(value, (call) => {
      const [name] = argumentsOf(call);
      if (call.name === "get_secret" && typeof name === "string") names.add(name);
    });
  }
  return [...names].sort();
}

class RunTimeResolver extends Resolver {
  constructor(private readonly scope: Scope) {
    super(scope.plan, scope.inputs);
  }

  protected override findNode(name: FunctionName, reference: unknown, roles: Roles): { node: PlanNode; roles: Roles } {
    const id = this.roleOf(name, reference, roles);
    const instance = id === undefined ? undefined : this.instance(id);
    if (id !== undefined && !instance) throw failure(name, `there is no instance ${id}`);
    const { node } = super.findNode(name, instance?.node_id ?? reference, {});
    return { node, roles: { self: id ?? this.nearest(node, roles)[0]?.id } };
  }

  protected override lookUp(name: FunctionName, args: unknown[], roles: Roles): unknown {
    const [first, ...rest] = args;
    switch (name) {
      case "get_attribute":
        return this.single(first, rest, roles);
      case "get_attributes_list":
        return this.all(name, first, roles).map((instance) => this.attribute(instance, rest));
      case "get_attributes_dict": {
        const paths = rest.map((path) => (Array.isArray(path) ? (path as unknown[]) : [path]));
        const row = (instance: ScopeInstance): unknown =>
          Object.fromEntries(paths.map((path) => [describePath(path), this.attribute(instance, path)]));
        return Object.fromEntries(this.all(name, first, roles).map((instance) => [instance.id, row(instance)]));
      }
      case "get_secret":
        return this.scope.keepSecrets ? LATER : this.secret(describePath([first]), rest);
      case "get_capability":
        return this.capability(name, args);
      case "get_environment_capability":
        return this.capability(name, [this.label(name, ["csys-obj-parent", 0]), ...args]);
      case "get_label":
        return this.label(name, args);
      case "get_sys":
        return this.system(describePath(args));
      default:
        throw failure(name, "it is not supported");
    }
  }

  private instance(id: string | undefined): ScopeInstance | undefined {
    return this.scope.instances.find((instance) => instance.id === id);
  }

  private all(name: FunctionName, reference: unknown, roles: Roles): ScopeInstance[] {
    const { node } = this.findNode(name, reference, roles);
    return this.scope.instances.filter((instance) => instance.node_id === node.id);
  }

  /** Of a node's instances, the one that the asker is, is related to or shares a scaling group with; else all. */
  private nearest(node: PlanNode, { self, source, target }: Roles): ScopeInstance[] {
    const candidates = this.scope.instances.filter((instance) => instance.node_id === node.id);
    if (candidates.length < 2) return candidates;
    const askers = [self, source, target].flatMap((id) => this.instance(id) ?? []);
    const tests: ((candidate: ScopeInstance) => boolean | undefined)[] = [
      (candidate) => askers.includes(candidate),
      ...askers.map(
        (asker) => (each: ScopeInstance) => asker.relationships?.some((link) => link.target_id === each.id),
      ),
      ...askers
        .flatMap((asker) => asker.scaling_groups ?? [])
        .map((group) => (each: ScopeInstance) => each.scaling_groups?.some(({ id }) => id === group.id)),
    ];
    return tests.map((test) => candidates.filter(test)).find((found) => found.length === 1) ?? candidates;
  }

  private single(reference: unknown, path: unknown[], roles: Roles): unknown {
    const { node, roles: inner } = this.findNode("get_attribute", reference, roles);
    if (reference === node.id && this.nearest(node, roles).length > 1) {
      throw failure("get_attribute", `${node.id} has several instances; get_attributes_list reads them all`);
    }
    const instance = this.instance(inner.self);
    return instance ? this.attribute(instance, path) : null;
  }

  /** A runtime property, else the node's property of that name, else null. */
  private attribute(instance: ScopeInstance, path: unknown[]): unknown {
    if (path.length === 1 && path[0] === "node_instance_id") return instance.id;
    if (path.length === 1 && path[0] === "node_instance_index") return instance.index ?? null;
    const value = path.reduce(step, instance.runtime_properties);
    if (value !== undefined && value !== null) return structuredClone(value);
    const { node } = super.findNode("get_attribute", instance.node_id, {});
    return this.read("get_attribute", instance.id, node.properties, path, { self: instance.id }) ?? null;
  }

  private secret(name: string, path: unknown[]): unknown {
    let value = this.scope.secret?.(name);
    if (value === undefined) {
      throw new KubewrightError({
        code: "secret-missing",
        message: `The blueprint reads the secret ${name}, which does not exist.`,
        advice: `Create it with: kubewright secrets create ${name}`,
      });
    }
    if (path.length === 0) return value;
    try {
      if (typeof value === "string") value = JSON.parse(value);
    } catch {
      throw failure("get_secret", `the secret ${name} is not JSON, so it has no ${describePath(path)}`);
    }
    return within("get_secret", `the secret ${name}`, value, path);
  }

  private capability(name: FunctionName, [deployment, capability, ...path]: unknown[]): unknown {
    const [id, key] = [describePath([deployment]), describePath([capability])];
    const value = this.scope.capability?.(id, key);
    if (value === undefined) throw failure(name, `there is no deployment ${id} with the capability ${key}`);
    return within(name, `the capability ${key} of ${id}`, value, path);
  }

  private label(name: FunctionName, path: unknown[]): unknown {
    const key = describePath(path.slice(0, 1));
    const declared = { [key]: own(this.plan.labels, key)?.values };
    const values = own(this.scope.labels, key) ?? this.read(name, "labels", declared, [key], {});
    if (values === undefined) throw failure(name, `the deployment has no label ${key}`);
    return within(name, `the label ${key}`, values, path.slice(1));
  }

  private system(key: string): string {
    const { id, name = id, blueprint, owner = "admin" } = this.scope.deployment ?? {};
    const known = {
      "tenant.name": "default_tenant",
      "deployment.id": id,
      "deployment.name": name,
      "deployment.blueprint": blueprint,
      "deployment.owner": owner,
    };
    const value = own<string | undefined>(known, key);
    if (value === undefined) throw failure("get_sys", `${key} is not known here`);
    return value;
  }
}

function within(name: FunctionName, owner: string, value: unknown, path: unknown[]): unknown {
  const found = path.reduce(step, value);
  if (found === undefined) throw failure(name, `${owner} has no ${describePath(path)}`);
  return found;
}
