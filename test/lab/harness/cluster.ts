/** Looks at a cluster from one of its masters, by other means than the product's. */
import { kubectlOn, onHost } from "../../../lab/hosts/shell.js";

export function kubectl(master: number, ...words: string[]): Promise<string> {
  return kubectlOn(master, words);
}

export async function kubectlJson<T>(master: number, ...words: string[]): Promise<T> {
  return JSON.parse(await kubectlOn(master, ["-o", "json", ...words])) as T;
}

export function kubectlApply(master: number, manifest: string | object): Promise<string> {
  return kubectlOn(master, ["apply", "-f", "-"], typeof manifest === "string" ? manifest : JSON.stringify(manifest));
}

/** The sorted names of the nodes that are Ready. */
export async function readyNodes(master: number): Promise<string[]> {
  type Node = { metadata: { name: string }; status: { conditions?: { type: string; status: string }[] } };
  const { items } = await kubectlJson<{ items: Node[] }>(master, "get", "nodes");
  return items
    .filter((node) => node.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True"))
    .map((node) => node.metadata.name)
    .sort();
}

export function etcdctl(master: number, ...words: string[]): Promise<string> {
  const tls = "--cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key";
  const script = `cd /etc/kubernetes/pki/etcd; xargs -0 etcdctl --command-timeout 30s --endpoints https://127.0.0.1:2379 ${tls}`;
  return onHost(master, script, { input: words.join("\0") });
}

/** The sorted names of etcd's members; one that has not started has an empty name. */
export async function etcdMembers(master: number): Promise<string[]> {
  const { members } = JSON.parse(await etcdctl(master, "member", "list", "-w", "json")) as {
    members: { name?: string }[];
  };
  return members.map((member) => member.name ?? "").sort();
}
