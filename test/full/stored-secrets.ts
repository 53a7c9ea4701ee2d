/** Looks at Secrets through one master's own API server, and in its etcd. */
import { KEY_FILE } from "../../plugin/hardening/keyring.js";
import { addressOf, etcdctl, kubectl, on } from "../lab/harness/index.js";

const via = (master: number): string[] => ["--server", `https://${addressOf(master)}:6443`, "--request-timeout", "20s"];

export const contentOf = (name: string): string => `the-content-of-${name}`;

export const createSecret = (master: number, name: string): Promise<string> =>
  kubectl(master, ...via(master), "create", "secret", "generic", name, `--from-literal=value=${contentOf(name)}`);

export async function readSecret(master: number, name: string): Promise<string> {
  return atob(await kubectl(master, ...via(master), "get", "secret", name, "-o", "jsonpath={.data.value}"));
}

/** The names of the keys under which etcd holds the cluster's Secrets, with "plain" for none. */
export async function keysInEtcd(master: number): Promise<string[]> {
  const listed = await etcdctl(master, "get", "--prefix", "/registry/secrets/", "-w", "json");
  const values = (JSON.parse(listed) as { kvs: { value: string }[] }).kvs.map(({ value }) => atob(value));
  return [...new Set(values.map((value) => /^k8s:enc:secretbox:v1:([^:]+):/.exec(value)?.[1] ?? "plain"))].sort();
}

export async function keysInFile(master: number): Promise<string[]> {
  return (await on(master, `grep -o 'key-[0-9]*-[0-9a-f]*' ${KEY_FILE}`)).split("\n");
}

/** Whether the text is anywhere in the member's database file, old revisions and free pages included. */
export async function isInDatabase(master: number, text: string): Promise<boolean> {
  return (await on(master, `grep -acF '${text}' /var/lib/etcd/member/snap/db || [ $? = 1 ]`)) !== "0";
}
