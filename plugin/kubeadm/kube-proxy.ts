/** What kubewright sets in kube-proxy's DaemonSet. kubeadm has no setting for it, and drops it whenever it writes that. */
import type { Cluster } from "../cluster/cluster.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { onMaster, printJson } from "../kubernetes/kubectl.js";
import { apiUrl } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { addonsWanted } from "./config.js";

/** Every API certificate has this name, and no proxy is used for it. */
const API_NAME = "kubernetes.default.svc";

/**
 * With balancers, the API's name leads kube-proxy first to its own machine: to a worker's balancer or a master's API
 * server. A node that someone else has joined has neither, and goes on to the published master.
 */
export function proxyOverrides(cluster: Cluster): { args: string[]; hostAliases?: object[] } {
  const args = Object.entries(cluster.settings.kube_proxy_args).map(([name, value]) => `--${name}=${value}`);
  const published = cluster.record.endpoint?.host;
  if (!published || !isBalanced(cluster)) return { args };
  const hostAliases = ["127.0.0.1", published].map((ip) => ({ ip, hostnames: [API_NAME] }));
  return { args: [`--master=${apiUrl(API_NAME)}`, ...args], hostAliases };
}

export async function applyProxyOverrides(cluster: Cluster, { restart = false } = {}): Promise<void> {
  const { args, hostAliases } = proxyOverrides(cluster);
  if (!addonsWanted(cluster).proxy || (args.length === 0 && !restart)) return;
  const metadata = restart ? { annotations: { "kubectl.kubernetes.io/restartedAt": new Date().toISOString() } } : {};
  const withoutAliases = cluster.record.inherited ? undefined : null;
  const spec = {
    containers: [{ name: "kube-proxy", args }],
    hostAliases: hostAliases ? [...hostAliases, { $patch: "replace" }] : withoutAliases,
  };
  const script = sh`${printJson({ spec: { template: { metadata, spec } } })} | kubectl -n kube-system patch daemonset kube-proxy --patch-file /dev/stdin`;
  await onMaster(cluster, "set kube-proxy's arguments", script);
}
