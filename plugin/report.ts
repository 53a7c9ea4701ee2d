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
