/** Gives Ingresses an address. Traefik copies it from the status of its Service, which follows the pool's nodes. */
import type { Cluster } from "../cluster/cluster.js";
import { listItems, onMaster, printJson } from "../kubernetes/kubectl.js";
import { POOL_LABEL } from "../kubernetes/labels.js";
import { type KubeNode, listNodes } from "../kubernetes/nodes.js";
import { lines, sh } from "../ssh/shell.js";
import { INGRESS_POOL_LABEL } from "./traefik.js";

export interface IngressService {
  metadata: { name: string; namespace: string; labels: Record<string, string> };
  status?: { loadBalancer?: { ingress?: { ip?: string }[] } };
}

export interface Publication {
  pool: string;
  service: IngressService["metadata"];
  addresses: string[];
}

function addressOf({ status: { addresses = [] } }: KubeNode): string[] {
  const ofType = (wanted: string): string | undefined => addresses.find(({ type }) => type === wanted)?.address;
  const address = ofType("ExternalIP") ?? ofType("InternalIP");
  return address ? [address] : [];
}

/** The Services whose status differs from the addresses of their pool's nodes. */
export function publicationsDue(services: IngressService[], nodes: KubeNode[]): Publication[] {
  return services.flatMap(({ metadata: service, status }) => {
    const pool = service.labels[INGRESS_POOL_LABEL] ?? "";
    const addresses = nodes.filter(({ metadata }) => metadata.labels?.[POOL_LABEL] === pool).flatMap(addressOf);
    const published = (status?.loadBalancer?.ingress ?? []).map(({ ip }) => ip);
    return String(published) === String(addresses.sort()) ? [] : { pool, service, addresses };
  });
}

export async function readPublicationsDue(cluster: Cluster): Promise<Publication[]> {
  const path = `/api/v1/services?labelSelector=${INGRESS_POOL_LABEL}`;
  const services = await listItems<IngressService>(cluster, "list the ingress controllers", path);
  return services.length > 0 ? publicationsDue(services, await listNodes(cluster)) : [];
}

/** Nodes that join side by side may publish a list that is out of date, so each looks again after it has written. */
export async function publishAddresses(cluster: Cluster): Promise<void> {
  for (let round = 0; round < 5; round++) {
    const due = await readPublicationsDue(cluster);
    if (due.length === 0) return;
    const patches = due.map(({ service: { name, namespace }, addresses }) => {
      // With the mode Proxy, kube-proxy leaves traffic to these addresses alone.
      const status = { loadBalancer: { ingress: addresses.map((ip) => ({ ip, ipMode: "Proxy" })) } };
      return sh`${printJson({ status })} | kubectl -n ${namespace} patch service ${name} --subresource status --type merge --patch-file /dev/stdin`;
    });
    await onMaster(cluster, "publish the ingress addresses", lines(patches));
  }
}
