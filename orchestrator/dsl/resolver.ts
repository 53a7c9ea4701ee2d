/** Replaces functions by their values. It knows those that need only the plan and the inputs. */
import { KubewrightError } from "../../plugin/errors.js";
import { argumentsOf, asCall, type Call, type FunctionName, hasCalls, misuseOf } from "./calls.js";
import type { Roles } from "./holders.js";
import { LIMITS } from "./limits.js";
import type { Plan, PlanNode, Values } from "./plan.js";
import { PURE_FUNCTIONS } from "./strings.js";
import { isMapping, mapValues, own, show } from "./values.js";

/** Stands for a value that is not known yet. The call stays in place. */
export const LATER = Symbol("later");

export function failure(name: FunctionName, reason: string): KubewrightError {
  return new KubewrightError({
    code: "function-failed",
    message: `${name}: ${reason}.`,
    advice: "Correct the function's arguments in the blueprint, or the value that it reads.",
  });
}

/** One step into a list or mapping; undefined when there is nothing there. */
export function step(value: unknown, key: unknown): unknown {
  if (Array.isArray(value)) return Number.isInteger(key) ? value.at(key as number) : undefined;
  return isMapping(value) && typeof key !== "object" ? own(value, `${key as string}`) : undefined;
}

export function describePath(path: unknown[]): string {
  return path.map((key) => (typeof key === "string" ? key : show(key))).join(".");
}

export class Resolver {
  /** The inputs and properties being read, outermost first. */
  private readonly reading: string[] = [];
  /** Calls left in place. Data that merely looks like a call is not among them. */
  private readonly postponed = new WeakSet<object>();
  private steps = 0;
  private characters = 0;

  constructor(
    protected readonly plan: Plan,
    private readonly inputs: Values,
  ) {}

  /** Returns a copy. */
  resolve(value: unknown, roles: Roles): unknown {
    if (typeof value === "string") this.characters += value.length;
    if (++this.steps > 4 * LIMITS.values || this.characters > 4 * LIMITS.characters) {
      throw new KubewrightError({
        code: "limit-exceeded",
        message: "The blueprint's functions expand to too much data.",
        advice: "Look for properties or inputs that repeat each other many times over.",
      });
    }
    if (Array.isArray(value)) return value.map((item) => this.resolve(item, roles));
    if (!isMapping(value)) return value;
    const written = asCall(value);
    if (!written) return this.resolveEach(value, roles);
    const call = { name: written.name, args: this.resolve(written.args, roles) };
    const result = this.isPending(call.args) ? LATER : this.apply(call, roles);
    if (result !== LATER) return result;
    const kept = { [call.name]: call.args };
    this.postponed.add(kept);
    return kept;
  }

  /** For a table of names, which is never itself a call, even if its only name is `merge`. */
  resolveEach(values: Values, roles: Roles): Values {
    return mapValues(values, (value) => this.resolve(value, roles));
  }

  /** The functions that need a deployment. */
  protected lookUp(_name: FunctionName, _args: unknown[], _roles: Roles): unknown {
    return LATER;
  }

  /** The node that an argument names, and the roles within that node's own properties. */
  protected findNode(name: FunctionName, reference: unknown, roles: Roles): { node: PlanNode; roles: Roles } {
    const id = this.roleOf(name, reference, roles) ?? reference;
    const node = this.plan.nodes.find((each) => each.id === id);
    if (!node) throw failure(name, `there is no node ${describePath([id])}`);
    return { node, roles: { self: node.id } };
  }

  protected roleOf(name: FunctionName, reference: unknown, roles: Roles): string | undefined {
    if (reference !== "SELF" && reference !== "SOURCE" && reference !== "TARGET") return undefined;
    const id = roles[reference.toLowerCase() as keyof Roles];
    if (id === undefined) throw failure(name, `${reference} has no meaning here`);
    return id;
  }

  /** Follows a path through values that may hold functions, and evaluates only those on the way and at its end. */
  protected read(name: FunctionName, owner: string, table: Values, path: unknown[], roles: Roles): unknown {
    const label = `${owner}.${describePath(path)}`;
    if (this.reading.includes(label)) {
      throw failure(name, `values refer to each other in a cycle: ${[...this.reading, label].join(" -> ")}`);
    }
    if (this.reading.length > LIMITS.depth)
      throw failure(name, `${label} is more than ${LIMITS.depth} references away`);
    this.reading.push(label);
    try {
      let value = step(table, path[0]);
      let isResolved = false;
      for (const key of path.slice(1)) {
        if (!isResolved && asCall(value)) [value, isResolved] = [this.resolve(value, roles), true];
        if (isMapping(value) && this.postponed.has(value)) return LATER;
        value = step(value, key);
      }
      return isResolved ? value : this.resolve(value, roles);
    } finally {
      this.reading.pop();
    }
  }

  private isPending(value: unknown): boolean {
    if (typeof value !== "object" || value === null) return false;
    return this.postponed.has(value) || Object.values(value).some((child) => this.isPending(child));
  }

  private apply(call: Call, roles: Roles): unknown {
    const { name } = call;
    const misuse = misuseOf(call);
    if (misuse) throw failure(name, misuse.replace(name, "it").slice(0, -1));
    const args = argumentsOf(call);
    const pure = PURE_FUNCTIONS[name];
    if (pure) {
      return pure(args, (reason) => {
        throw failure(name, reason);
      });
    }
    if (name === "get_input") return this.input(args, roles);
    return name === "get_property" ? this.property(args, roles) : this.lookUp(name, args, roles);
  }

  private input(path: unknown[], roles: Roles): unknown {
    const value = this.read("get_input", "inputs", this.inputs, path, roles);
    if (value !== undefined) return value;
    const name = describePath(path.slice(0, 1));
    if (own(this.plan.inputs, name)?.required === false && (own(this.inputs, name) ?? null) === null) return null;
    throw failure("get_input", `the inputs have no ${describePath(path)}`);
  }

  private property([reference, ...path]: unknown[], outer: Roles): unknown {
    const { node, roles } = this.findNode("get_property", reference, outer);
    const value = this.read("get_property", node.id, node.properties, path, roles);
    if (value === undefined) throw failure("get_property", `${node.id} has no property ${describePath(path)}`);
    // Moved to another node, a call that says SELF would mean that node.
    const isForeign = roles.self !== outer.self && hasCalls(value) && JSON.stringify(value).includes('"SELF"');
    return isForeign && this.isPending(value) ? LATER : value;
  }
}
