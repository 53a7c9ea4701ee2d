/**
 * The order in which encryption is turned on, turned off or given a new key. At every moment each API server can read
 * all that is stored and all that any other may write. So it can stop anywhere, and begins again from what it finds.
 */
import { allFinished } from "../async/wait.js";
import { allKeys, type Keyring, keyringOf, newKey } from "./keyring.js";

export type Goal = "on" | "off" | "new key";

/** A master, as it was found. */
export interface KeyHolder {
  keyring?: Keyring;
  /** Whether its API server has the flag that names the key file. */
  hasFlag: boolean;
  /** Writes the file. The API server takes it up at some later time. */
  store(keyring: Keyring): Promise<void>;
  /** Writes the file, and waits until the API server has taken it up. */
  load(keyring: Keyring): Promise<void>;
  /** Restarts the API server with or without the flag. */
  setFlag(on: boolean): Promise<void>;
  deleteKeys(): Promise<void>;
}

export interface KeyedCluster {
  /** All of them: a master that is left out could not read what the others write. */
  masters: KeyHolder[];
  /** Records whether masters have the flag, which those that join later follow. */
  record(encrypted: boolean): Promise<void>;
  /** Stores every Secret again, and fails unless all are now under this key, or unencrypted without one. */
  rewriteSecrets(writer: string | undefined): Promise<void>;
  log(message: string): void;
}

/** Whether the masters encrypt with one and the same key, and no change is unfinished. */
export function isSettled(masters: Pick<KeyHolder, "keyring" | "hasFlag">[]): boolean {
  const secrets = new Set(masters.map(({ keyring }) => JSON.stringify(keyring?.keys)));
  return secrets.size <= 1 && masters.every(({ keyring, hasFlag }) => hasFlag && keyring && !keyring.changing);
}

export async function changeKeys(cluster: KeyedCluster, goal: Goal): Promise<void> {
  const { masters } = cluster;
  const found = masters.flatMap(({ keyring }) => keyring ?? []);
  const known = allKeys(found);
  const keys = goal === "new key" || known.length === 0 ? [newKey(known), ...known] : known;
  const target = goal === "off" ? undefined : keys[0];
  const onEach = (work: (master: KeyHolder) => Promise<void>): Promise<void[]> => allFinished(masters.map(work));

  cluster.log("Giving every master all the keys to read with");
  await onEach((master) => {
    const keyring = { keys, writer: (master.keyring ?? found[0])?.writer, changing: true };
    return master.hasFlag && masters.length > 1 ? master.load(keyring) : master.store(keyring);
  });
  if (target) {
    await cluster.record(true);
    for (const master of masters.filter(({ hasFlag }) => !hasFlag)) await master.setFlag(true);
  }

  cluster.log(target ? `Having every master write with ${target.name}` : "Having every master write unencrypted");
  const keyring = { keys, writer: target?.name, changing: true };
  await onEach((master) => (target || master.hasFlag ? master.load(keyring) : master.store(keyring)));

  cluster.log("Rewriting every Secret");
  await cluster.rewriteSecrets(target?.name);

  cluster.log("Removing the keys that are no longer needed");
  if (target) return void (await onEach((master) => master.store(keyringOf(target))));
  for (const master of masters.filter(({ hasFlag }) => hasFlag)) await master.setFlag(false);
  await cluster.record(false);
  await onEach((master) => master.deleteKeys());
}
