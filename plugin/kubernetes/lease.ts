/** The Lease that keeps two operators apart, and what it means for one of them. */
import type { ClusterRecord } from "../cluster/record.js";

export const LEASE_NAME = "kubewright";
/** The execution that holds the Lease, or held it last. */
export const EXECUTION = "kubewright.io/execution";
/** `EXECUTION@TIME` of the last change. With the time, an execution that is resumed counts as a further change. */
export const REVISION = "kubewright.io/revision";
/** The workflow, user and machine of that change. */
export const CHANGED_BY = "kubewright.io/changed-by";
export const DURATION_SECONDS = 120;

export interface Lease {
  metadata: { resourceVersion?: string; annotations?: Record<string, string | undefined> };
  spec: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

type KnownRevisions = Pick<ClusterRecord["lock"], "revisions" | "seen">;

export function renewedAt({ spec }: Lease): number {
  return Date.parse(spec.renewTime ?? "") || 0;
}

/** Whether a copy of the Lease says nothing that this state has not seen. */
export function isSuperseded(copy: Lease, { seen }: KnownRevisions): boolean {
  return renewedAt(copy) <= Date.parse(seen?.split("@")[1] ?? "");
}

/** `now` is the cluster's time, so that operators' clocks do not matter. */
export function secondsLeft({ spec }: Lease, now: number): number {
  const left = (Date.parse(spec.renewTime ?? "") - now) / 1000 + (spec.leaseDurationSeconds ?? 0);
  return spec.holderIdentity && left > 0 ? Math.ceil(left) : 0;
}

/** A Lease that names one of this state's own executions is free: a state runs one at a time, so that one has crashed. */
export function judgeLease(lease: Lease | undefined, known: KnownRevisions, now: number): "free" | "held" | "outdated" {
  if (!lease) return "free";
  const { [EXECUTION]: execution = "", [REVISION]: revision } = lease.metadata.annotations ?? {};
  if (secondsLeft(lease, now) > 0 && !known.revisions.includes(execution)) return "held";
  if (!revision || revision === known.seen) return "free";
  return known.revisions.includes(revision.split("@")[0] ?? "") ? "free" : "outdated";
}

export interface Holder {
  execution: string;
  /** The workflow, user and machine, as another operator is told them. */
  identity: string;
  /** Whether other states are out of date from now on. */
  changes: boolean;
}

/** The Lease to write. It carries the version that was read, so the write fails if another came first. */
export function takenLease(lease: Lease | undefined, holder: Holder, now: number): Lease & Record<string, unknown> {
  const renewTime = new Date(now).toISOString().replace("Z", "000Z");
  const revision = holder.changes ? `${holder.execution}@${renewTime}` : lease?.metadata.annotations?.[REVISION];
  const changedBy = holder.changes ? holder.identity : lease?.metadata.annotations?.[CHANGED_BY];
  const metadata = {
    name: LEASE_NAME,
    namespace: "kube-system",
    resourceVersion: lease?.metadata.resourceVersion,
    annotations: { [EXECUTION]: holder.execution, [REVISION]: revision, ...(changedBy && { [CHANGED_BY]: changedBy }) },
  };
  const spec = { holderIdentity: holder.identity, leaseDurationSeconds: DURATION_SECONDS, renewTime };
  return { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata, spec };
}
