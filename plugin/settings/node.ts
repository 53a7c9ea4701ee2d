/** The properties of a Host, Master or Worker: what applies to every machine of one pool. */
import * as z from "zod";
import { setting } from "./define.js";
import { machineList } from "./machine.js";
import { parseSettings } from "./parse.js";
import { atLeast, flag, flags, scalar } from "./values.js";

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface NodeSettings {
  labels: Record<string, string>;
  taints: Taint[];
  kubeletArgs: Record<string, string>;
  userKubeconfig: boolean;
  /** Malformed items of a string. They do not stop a stored deployment from being read, and validation refuses them. */
  faults: { input: string; message: string }[];
}

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?";
const KEY = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${NAME}`;
const LABEL = new RegExp(`^(${KEY})=(${NAME})?$`);
const TAINT = new RegExp(`^(${KEY})(?:=(${NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)$`);

const LABEL_FORM = "key=value";
const TAINT_FORM = "key=value:NoSchedule, or with PreferNoSchedule or NoExecute";

/** A list or mapping is checked here. The items of a string are checked by `parseNodeSettings`. */
function items(pattern: RegExp, example: string, join: (key: string, value: string) => string): z.ZodType<string[]> {
  const strict = z
    .union([
      z.array(z.string()),
      z
        .record(z.string(), scalar.nullable())
        .transform((mapping) => Object.entries(mapping).map(([key, value]) => join(key, value ?? ""))),
    ])
    .check(({ value, issues }) => {
      for (const item of value.filter((candidate) => !pattern.test(candidate))) {
        issues.push({
          code: "custom",
          input: item,
          message: `"${item}" is not of the form ${example}`,
          continue: true,
        });
      }
    });
  return z.union([z.string().transform((text) => text.split(/[\s,]+/).filter(Boolean)), strict]);
}

const labels = items(LABEL, LABEL_FORM, (key, value) => `${key}=${value}`);
const taints = items(TAINT, TAINT_FORM, (key, value) => `${key}${value.includes(":") ? "=" : ":"}${value}`);
const [TEXT, LIST] = [{ type: "string" }, { type: "array", items: { type: "string" } }];
const MAPPING = { type: "object", additionalProperties: { type: ["string", "number", "boolean", "null"] } };

export const poolName = z.string().regex(/^[a-z0-9]([a-z0-9_-]{0,38}[a-z0-9])?$/, "must be a short name in lower case");

export const hostProperties = {
  pool: setting(poolName, { description: "The pool's name, which is also its scaling group's." }),
  machines: setting(machineList, {
    default: [],
    description:
      "The pool's machines. Each is an address, or a mapping that also overrides ssh. Those beyond the count are spares.",
  }),
  agent_config: setting(z.unknown(), { default: { install_method: "none" }, description: "No agent is installed." }),
};

export const countOf = (least: number) =>
  setting(atLeast(least), { description: "How many of the pool's machines to install." });

export const masterProperties = {
  labels: setting(labels.meta({ anyOf: [MAPPING, LIST, TEXT] }), {
    default: {},
    description: 'Labels for the pool\'s nodes, as a mapping or as "a=b c=d".',
  }),
  taints: setting(taints.meta({ anyOf: [LIST, MAPPING, TEXT] }), {
    default: [],
    description: 'Taints for the pool\'s nodes, each written as "key=value:NoSchedule".',
  }),
  kubelet_args: setting(flags, { default: {}, description: "More flags for the pool's kubelets." }),
};

export const workerProperties = {
  ...masterProperties,
  user_kubeconfig: setting(flag, {
    default: false,
    description: "Whether root and the SSH user of each machine get a kubeconfig that may only view.",
  }),
};

const schema = z.object(workerProperties);

export function parseNodeSettings(properties: unknown, pool: NamedPool): NodeSettings {
  const given = parseSettings(schema, properties, (key) => poolInput(pool, key));
  const settings: NodeSettings = {
    labels: {},
    taints: [],
    kubeletArgs: given.kubelet_args,
    userKubeconfig: given.user_kubeconfig,
    faults: [],
  };
  const refuse = (key: string, item: string, form: string): void =>
    void settings.faults.push({
      input: poolInput(pool, key),
      message: `"${item}" is not of the form ${form}`,
    });
  for (const item of given.labels) {
    const [, key, value = ""] = LABEL.exec(item) ?? [];
    if (key) settings.labels[key] = value;
    else refuse("labels", item, LABEL_FORM);
  }
  for (const item of given.taints) {
    const [, key, value, effect] = TAINT.exec(item) ?? [];
    if (key && effect) settings.taints.push({ key, ...(value ? { value } : {}), effect });
    else refuse("taints", item, TAINT_FORM);
  }
  return settings;
}

export interface NamedPool {
  name: string;
}

/** The input that gives one of a pool's settings, such as worker_hosts. */
export function poolInput({ name }: NamedPool, key: string): string {
  return `${name.replace(/s$/, "")}_${key}`;
}
