/** What the checks ask a master. */
import type { Cluster } from "../cluster/cluster.js";
import { listItems, onMaster } from "../kubernetes/kubectl.js";
import { sh } from "../ssh/shell.js";
import type { RemotePod } from "./findings.js";
import { ignoresPolicies } from "../networks/network.js";
import { networkOf } from "../networks/networks.js";

const CONTROLLERS = ["kube-scheduler", "kube-controller-manager"];
/** They renew their leases every 2 s, and a successor takes over after 15. */
const IDLE_SECONDS = 60;

interface Lease {
  metadata: { name: string };
  spec: { renewTime?: string };
}

/**
 * Why no new pod would be made or given a node, which the static probe would not notice. Without leader election, a
 * lease tells nothing.
 */
export async function idleControllers(cluster: Cluster): Promise<string | undefined> {
  const script = sh`date +%s
    echo $(grep -ls -e --leader-elect=false /etc/kubernetes/manifests/*.yaml)
    kubectl get --request-timeout 20s --raw /apis/coordination.k8s.io/v1/namespaces/kube-system/leases`;
  const [now, unelected = "", ...json] = (await onMaster(cluster, "read the controllers' leases", script)).split("\n");
  const idle = ((JSON.parse(json.join("\n")) as { items: Lease[] | null }).items ?? [])
    .filter(({ metadata: { name } }) => CONTROLLERS.includes(name) && !unelected.includes(name))
    .filter(({ spec }) => Number(now) - Date.parse(spec.renewTime ?? "") / 1000 > IDLE_SECONDS)
    .map(({ metadata }) => metadata.name);
  return idle.length > 0
    ? `New pods cannot start: no ${idle.join(" and no ")} has been at work for a minute.`
    : undefined;
}

export interface Policy {
  metadata: { name: string };
  spec: { podSelector?: { matchLabels?: object; matchExpressions?: object[] }; policyTypes: string[] };
}

/** The NetworkPolicies that hold for every pod of kube-system, and so for the probe. */
export async function policiesOnProbe(cluster: Cluster): Promise<Policy[]> {
  if (ignoresPolicies(networkOf(cluster.settings), cluster.settings)) return [];
  const path = "/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies";
  return (await listItems<Policy>(cluster, "list the network policies", path)).filter(
    ({ spec: { podSelector } }) =>
      Object.keys(podSelector?.matchLabels ?? {}).length === 0 && !podSelector?.matchExpressions?.length,
  );
}

interface EndpointSlice {
  ports?: { port: number; protocol: string }[] | null;
  endpoints?: { addresses: string[]; nodeName?: string; conditions?: { ready?: boolean } }[] | null;
}

export async function listDnsPods(cluster: Cluster): Promise<RemotePod[]> {
  const path =
    "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices?labelSelector=kubernetes.io/service-name=kube-dns";
  return (await listItems<EndpointSlice>(cluster, "find cluster DNS", path)).flatMap(({ ports, endpoints }) => {
    const port = ports?.find(({ protocol }) => protocol === "TCP")?.port ?? 53;
    return (endpoints ?? []).flatMap(({ addresses: [address], nodeName: node, conditions }) =>
      address && node && conditions?.ready !== false ? { address, port, node } : [],
    );
  });
}
