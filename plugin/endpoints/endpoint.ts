import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { Member } from "../cluster/record.js";
import type { ManagedFile } from "../host/system/files.js";
import type { NodeKind } from "../kinds/node-kind.js";
import type { Settings } from "../settings/cluster.js";
import type { Shape } from "../settings/define.js";
import type { Endpoint } from "../settings/ranges.js";
import type { Script } from "../ssh/shell.js";

export type ClusterView = Pick<Cluster, "settings" | "record"> & Partial<Pick<Cluster, "pools">>;

/** A way for nodes to reach the API. To add one, write a file that exports one of these, and list it in endpoints.ts. */
export interface EndpointKind extends NodeKind {
  /** Its own inputs, which become properties of the Cluster. Read them with `readInputs`. */
  inputs?: Shape;
  isChosen(cluster: ClusterView): boolean;
  /** kubeadm's `controlPlaneEndpoint`, which the secrets name too. A cluster without one has only one master. */
  address?(cluster: ClusterView): Endpoint | undefined;
  /** For a kind whose `address` is one master's: where a node reaches the API without depending on that master. */
  localAddress?(member: Member): Endpoint;
  /** `kubewright bundle` has no settings, and asks for the default ones. */
  workerImages?(settings?: Settings): string[];
  /** Refuses a running cluster that cannot move to this kind. It gets the masters as they would be, and changes nothing. */
  checkMove?(masters: ClusterNode[]): Promise<void>;
  /** Takes the place of `files` during a move, while some nodes still use the endpoint of the `former` settings. */
  filesDuringMove?(node: ClusterNode, former: Settings): ManagedFile[];
  /** Succeeds once a worker runs with its present `files`, and no longer with the ones before. `kubectl` works in it. */
  runsFiles?(node: ClusterNode): Script;
  /** Succeeds on a machine that has this kind's files, so that they are removed when the cluster takes another kind. */
  isInstalled?: Script;
}
