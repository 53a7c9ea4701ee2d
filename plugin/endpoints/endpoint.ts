import type { Cluster } from "../cluster/cluster.js";
import type { NodeKind } from "../kinds/node-kind.js";
import type { Settings } from "../settings/cluster.js";
import type { Endpoint } from "../settings/ranges.js";

export type ClusterView = Pick<Cluster, "settings" | "record">;

/** A way for nodes to reach the API. To add one, write a file that exports one of these, and list it in endpoints.ts. */
export interface EndpointKind extends NodeKind {
  isChosen(cluster: ClusterView): boolean;
  /** kubeadm's `controlPlaneEndpoint`. A cluster without one can have only one master. */
  address?(settings: Settings): Endpoint | undefined;
}
