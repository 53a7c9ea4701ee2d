/** The properties of a Host, Master or Worker: what applies to every machine of one pool. */
import * as z from "zod";
import { type Setting, setting } from "./define.js";
import { labelItems, labelsIn, malformed, taintItems, taintsIn } from "./labels.js";
import { machineList } from "./machine.js";
import { parseSettings } from "./parse.js";
import { atLeast, flag, flags } from "./values.js";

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

export const countOf = (least: number): Setting<number> =>
  setting(atLeast(least), {
    description:
      "How many of the pool's machines to use. Omit it to use all; real Cloudify then needs a rendered blueprint.",
    derived: "all hosts",
  });

export const masterProperties = {
  labels: setting(labelItems, {
    default: {},
    description: 'Labels for the pool\'s nodes, as a mapping or as "a=b c=d".',
  }),
  taints: setting(taintItems, {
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

export interface NamedPool {
  name: string;
  /** It is an entry of `worker_pools`. */
  listed?: boolean;
}

/** The input that gives one of a pool's settings, such as worker_hosts or worker_pools.db.hosts. */
export function poolInput({ name, listed }: NamedPool, key: string): string {
  return listed ? `worker_pools.${name}.${key}` : `${name.replace(/s$/, "")}_${key}`;
}

export function parseNodeSettings(properties: unknown, pool: NamedPool): NodeSettings {
  const given = parseSettings(schema, properties, (key) => poolInput(pool, key));
  return {
    labels: labelsIn(given.labels),
    taints: taintsIn(given.taints),
    kubeletArgs: given.kubelet_args,
    userKubeconfig: given.user_kubeconfig,
    faults: (["labels", "taints"] as const).flatMap((kind) =>
      malformed(kind, given[kind]).map((message) => ({ input: poolInput(pool, kind), message })),
    ),
  };
}
