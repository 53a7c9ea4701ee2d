import type { Endpoint } from "../settings/ranges.js";
import type { ClusterView, EndpointKind } from "./endpoint.js";
import { loadBalancer } from "./load-balancer.js";
import { virtualIp } from "./virtual-ip.js";

/** Nodes use the address of the only master. */
const singleMaster: EndpointKind = { isChosen: () => true };

/** A cluster has the first kind that its settings choose. */
export const ENDPOINTS: EndpointKind[] = [virtualIp, loadBalancer, singleMaster];

export function endpointKindOf(cluster: ClusterView): EndpointKind {
  return ENDPOINTS.find((kind) => kind.isChosen(cluster)) ?? singleMaster;
}

/** The address that leads to any master, if the cluster has one. */
export function stableEndpoint(cluster: ClusterView): Endpoint | undefined {
  return endpointKindOf(cluster).address?.(cluster.settings);
}
