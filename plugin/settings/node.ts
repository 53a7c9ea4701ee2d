/** The properties of a Master or Worker: what applies to every node of one pool. */
import * as z from "zod";
import { parseSettings } from "./parse.js";
import { flag, flags, scalar } from "./values.js";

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

/** A string is judged item by item later. */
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

const schema = z.object({
  labels: items(LABEL, LABEL_FORM, (key, value) => `${key}=${value}`),
  taints: items(TAINT, TAINT_FORM, (key, value) => `${key}${value.includes(":") ? "=" : ":"}${value}`),
  kubelet_args: flags,
  user_kubeconfig: flag.default(false),
});

export function parseNodeSettings(properties: unknown, pool: string): NodeSettings {
  const given = parseSettings(schema, properties, (key) => `${inputPrefix(pool)}_${key}`);
  const settings: NodeSettings = {
    labels: {},
    taints: [],
    kubeletArgs: given.kubelet_args,
    userKubeconfig: given.user_kubeconfig,
    faults: [],
  };
  const refuse = (key: string, item: string, form: string): void =>
    void settings.faults.push({
      input: `${inputPrefix(pool)}_${key}`,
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

/** The pool `workers` has the inputs `worker_hosts`, `worker_labels` and so on. */
export function inputPrefix(pool: string): string {
  return pool.replace(/s$/, "");
}
