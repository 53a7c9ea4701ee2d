import type { Member } from "../cluster/record.js";
import type { Endpoint } from "../settings/ranges.js";
import type { ClusterView, EndpointKind } from "./endpoint.js";
import { loadBalancer } from "./load-balancer.js";
import { nodeBalancer } from "./node-balancer.js";
import { virtualIp } from "./virtual-ip.js";

/** Nodes use the address of the only master. */
const singleMaster: EndpointKind = { isChosen: () => true };

/** A cluster has the first kind that its settings choose. */
export const ENDPOINTS: EndpointKind[] = [virtualIp, loadBalancer, nodeBalancer, singleMaster];

export function endpointKindOf(cluster: ClusterView): EndpointKind {
  return ENDPOINTS.find((kind) => kind.isChosen(cluster)) ?? singleMaster;
}

/** kubeadm's `controlPlaneEndpoint`, if the cluster has one. */
export function stableEndpoint(cluster: ClusterView): Endpoint | undefined {
  return endpointKindOf(cluster).address?.(cluster);
}

/** Whether the published address is that of one master among several, so that nodes must not depend on it. */
export function isBalanced(cluster: ClusterView): boolean {
  return endpointKindOf(cluster).localAddress !== undefined;
}

/** Where the programs of that node reach the API, once the cluster exists. */
export function endpointFor(cluster: ClusterView, member: Member): Endpoint | undefined {
  return endpointKindOf(cluster).localAddress?.(member) ?? cluster.record.endpoint;
}
