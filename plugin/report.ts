/** What the Cluster's `kubeadm.status` operation returns: the source of `status`, the dashboard and automatic heal. */

export type MachineState = "active" | "waiting" | "maintenance" | "blocked";

export interface MachineStatus {
  address: string;
  /** A `replaced` machine is one that heal gave up on. */
  role: "master" | "worker" | "spare" | "replaced";
  /** Also the name of the scaling group. */
  pool: string;
  state: MachineState;
  /** Empty when all is well. */
  reason: string;
  name?: string;
  version?: string;
  /** The Host instance, which `heal` and `scale` take. */
  hostInstance?: string;
  /** The Master or Worker instance. */
  instance?: string;
}

export interface StatusReport {
  healthy: boolean;
  version?: string;
  endpoint?: string;
  machines: MachineStatus[];
  etcd?: { members: number; healthy: number; quorum: boolean };
  certificateDaysLeft?: number;
  newestSnapshotAgeSeconds?: number;
  warnings: string[];
}

/** `skipped`: the way the cluster is set up rules the check out. `unknown`: the check could not run. */
export type CheckResult = "passed" | "failed" | "skipped" | "unknown";

export interface NodeCheck {
  address: string;
  name: string;
  result: CheckResult;
  /** What was proved, or why it was not. */
  detail: string;
  /** It failed only because the operator has yet to supply the network or the cloud's controller. */
  awaitsOperator?: boolean;
}

/** What the Cluster's `kubeadm.verify` operation returns. */
export interface VerifyReport {
  nodes: NodeCheck[];
  /** What is wrong with the system pods that the failed nodes rely on, with their last lines. */
  pods: string[];
}
