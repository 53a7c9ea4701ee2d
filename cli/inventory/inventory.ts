/** What `init --from` takes from another tool's list of machines. */
import { KubewrightError } from "../../plugin/errors.js";
import { isMapping } from "../../plugin/settings/kubeadm-documents.js";

export type Values = Record<string, unknown>;

/** A machine, with the keys of an entry of `master_hosts`. */
export type HostEntry = Values & { address: string };

export interface Inventory {
  masters: HostEntry[];
  workers: HostEntry[];
  /** Further pools of workers, by name. */
  pools: Record<string, HostEntry[]>;
  /** Other inputs that the file settles. */
  inputs: Values;
  /** A sentence for each thing that was not carried over. None quotes a value, which may be a password. */
  leftOut: string[];
}

/** The groups or outputs that the user has named with --masters and --workers. */
export interface Chosen {
  masters?: string[];
  workers?: string[];
}

export function badInventory(message: string, advice: string): KubewrightError {
  return new KubewrightError({ code: "bad-inventory", message, advice });
}

export const MASTER_WORDS = /^(masters?|control|controlplanes?|controllers?|cp|servers?)$/;
export const WORKER_WORDS = /^(workers?|nodes?|agents?|minions?)$/;

export const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter(Boolean);

export const mappingOr = (value: unknown): Values => (isMapping(value) ? value : {});

/** Names the first few, and counts the rest. */
export function some(names: string[], most = 12): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
