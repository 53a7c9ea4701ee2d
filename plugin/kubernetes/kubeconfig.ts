import yaml from "js-yaml";
import { KubewrightError } from "../errors.js";
import { apiUrl, type Endpoint } from "../settings/ranges.js";
import { toYaml } from "../settings/kubeadm-documents.js";

export const base64 = (text: string): string => Buffer.from(text).toString("base64");

/** A kubeconfig with one context. `user` holds the credentials as kubeconfig fields. */
export function renderKubeconfig(name: string, { host, port }: Endpoint, caCertificate: string, user?: object): string {
  const cluster = { server: apiUrl(host, port), "certificate-authority-data": base64(caCertificate) };
  const config = { apiVersion: "v1", kind: "Config" };
  // kubeadm takes a discovery file in the shape of cluster-info: one cluster without a name, and no context.
  if (!user) return toYaml([{ ...config, clusters: [{ name: "", cluster }] }]);
  const contexts = [{ name, context: { cluster: name, user: name } }];
  return toYaml([
    { ...config, clusters: [{ name, cluster }], users: [{ name, user }], contexts, "current-context": name },
  ]);
}

interface Kubeconfig {
  "current-context"?: string;
  contexts: { name: string; context: { cluster: string; user: string } }[];
  clusters: { name: string; cluster: { server: string; "certificate-authority-data": string } }[];
  users: { name: string; user: Record<string, string> }[];
}

/** The current context of a kubeconfig whose CA is inline. */
export function readKubeconfig(text: string): {
  endpoint: Endpoint;
  caCertificate: string;
  user: Record<string, string>;
} {
  try {
    const config = yaml.load(text) as Kubeconfig;
    const { context } = config.contexts.find(({ name }) => name === config["current-context"]) ?? config.contexts[0]!;
    const { cluster } = config.clusters.find(({ name }) => name === context.cluster)!;
    const url = new URL(cluster.server);
    return {
      endpoint: { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || 443) },
      caCertificate: Buffer.from(cluster["certificate-authority-data"], "base64").toString(),
      user: config.users.find(({ name }) => name === context.user)!.user,
    };
  } catch {
    throw new KubewrightError({
      code: "bad-kubeconfig",
      message: "The kubeconfig has no context with a server, an inline CA and a user.",
      advice: "Make one with `kubectl config view --minify --flatten`.",
    });
  }
}

/** The same kubeconfig with another server. The rest of the text stays as it is. */
export function withServer(kubeconfig: string, server: string): string {
  return kubeconfig.replace(/^( *server:) .*$/gm, (_line, key: string) => `${key} ${server}`);
}
