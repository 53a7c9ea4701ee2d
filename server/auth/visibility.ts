/** What viewers and operators see of values that an admin gave. Any of those may be a credential, in any form. */
import { isMapping, mapValues } from "../../orchestrator/dsl/values.js";
import type { Properties } from "../../plugin/context.js";
import { callerOf, type Caller } from "./roles.js";
import { isOperatorParameter } from "./workflow-roles.js";

const HIDDEN = "[hidden]";

/** The plugin's inputs, outputs and runtime properties that hold no credential. */
const HARMLESS = new Set(
  `kubernetes_version cluster_name install_from image_repository worker_pools network pod_cidr service_cidr dns_domain
  virtual_ip control_plane_endpoint extra_sans snapshots batch_size secret_prefix ignore_checks ingress storage
  load_balancer endpoint next_steps ip pool operation`.split(/\s+/),
);
const OF_A_POOL = /^\w+_(hosts|count|labels|taints)$/;
/** Parameters that hold further named values. */
const NESTED = ["operation_kwargs", "inputs"];

type Request = { caller?: Caller };

export function seesAll(request: Request): boolean {
  return callerOf(request).role === "admin";
}

function shown(name: string, value: unknown): unknown {
  if (NESTED.includes(name) && isMapping(value)) return mapValues(value, (each, key) => shown(key, each));
  const isBlank = value === undefined || ["null", '""', "[]", "{}"].includes(JSON.stringify(value));
  const isHarmless = HARMLESS.has(name) || OF_A_POOL.test(name) || isOperatorParameter(name);
  return isBlank || isHarmless || typeof value === "boolean" ? value : HIDDEN;
}

export function visibleValues(request: Request, values: Properties): Properties {
  return seesAll(request) ? values : mapValues(values, (value, name) => shown(name, value));
}

/** For declarations of inputs, parameters and outputs. A constraint may list values too. */
export function visibleDefinitions(request: Request, definitions: object): object {
  if (seesAll(request)) return definitions;
  return mapValues(definitions as Record<string, Properties>, (definition, name) => {
    const { default: fallback, value: _value, constraints, ...rest } = definition;
    return {
      ...rest,
      ...(shown(name, fallback) === HIDDEN ? { required: false } : { default: fallback }),
      ...(shown(name, constraints) !== HIDDEN && { constraints }),
    };
  });
}
