/** The flags of the control plane's programs, as kubeadm's configuration and the static pods have them. */
import type { Cluster } from "../cluster/cluster.js";
import type { Settings } from "../settings/cluster.js";
import { valueAt } from "../settings/kubeadm-documents.js";
import { documentOf, overlaysOf } from "../settings/kubeadm-inputs.js";
import { type Script, sh } from "../ssh/shell.js";

export type View = Pick<Cluster, "settings" | "record">;

/** By their keys in a ClusterConfiguration. */
export const PROGRAMS = {
  apiServer: { pod: "kube-apiserver", input: "api_server_args" },
  controllerManager: { pod: "kube-controller-manager", input: "controller_manager_args" },
  scheduler: { pod: "kube-scheduler", input: "scheduler_args" },
} as const;

export type Program = keyof typeof PROGRAMS;

export interface Flag {
  name: string;
  value: string;
}

export const flagList = (flags: Record<string, string | undefined>): Flag[] =>
  Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : { name, value }));

/** A list of a document that the user may have written, without the items that are not mappings. */
export function listAt<T extends object>(document: unknown, path: string): T[] {
  const list = valueAt(document, path);
  return Array.isArray(list) ? (list as (T | null)[]).filter((item): item is T => item instanceof Object) : [];
}

/** Of several flags with one name, the last counts. */
export const flagsIn = (document: unknown, program: Program): Record<string, string | undefined> =>
  Object.fromEntries(listAt<Flag>(document, `${program}.extraArgs`).map(({ name, value }) => [name, value]));

/** The flags that the user gives, in either of the two inputs that take them. */
export function ownFlags(settings: Settings, program: Program): Record<string, string | undefined> {
  const document = documentOf(overlaysOf(settings), "ClusterConfiguration");
  return { ...settings[PROGRAMS[program].input], ...flagsIn(document, program) };
}

/** The API server's flags that are not kubewright's: the user's, over those that an adopted cluster came with. */
export function foreignFlags({ settings, record }: View): Record<string, string | undefined> {
  const inherited = documentOf(record.inherited ?? [], "ClusterConfiguration");
  return { ...flagsIn(inherited, "apiServer"), ...ownFlags(settings, "apiServer") };
}

/** On a master, prints the value that a flag has in the program's static pod, or nothing. */
export function printFlag(program: Program, name: string): Script {
  const manifest = `/etc/kubernetes/manifests/${PROGRAMS[program].pod}.yaml`;
  return sh`sed -nE ${`s/^ *- ["']?--${name}=(.*[^"'])["']?$/\\1/p`} ${manifest} 2>/dev/null | tail -n 1`;
}
