/**
 * Keeps two operators apart, by a Lease in the cluster. The Lease also names the last execution that changed the
 * cluster. A state that has never heard of that execution is out of date.
 */
import { KubewrightError, messageOf } from "../errors.js";
import { sh } from "../ssh/shell.js";
import type { Cluster } from "./cluster.js";
import { attemptOnMaster, failureOf, onMaster, printJson, unlessApiDown } from "./control.js";
import { hostname, userInfo } from "node:os";

const NAME = "kubewright";
const REVISION = "kubewright.io/revision";
const DURATION_SECONDS = 120;
const RENEW_MS = 30_000;
const ONCE = { patienceSeconds: 0 };

export interface Lease {
  metadata: { resourceVersion?: string; annotations?: Record<string, string> };
  spec: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

/** `now` is the cluster's time, so that operators' clocks do not matter. */
export function judgeLease(lease: Lease | undefined, known: string[], now: number): "free" | "held" | "outdated" {
  const revision = lease?.metadata.annotations?.[REVISION];
  if (!lease || !revision || known.includes(revision)) return "free";
  return isHeld(lease, now) ? "held" : "outdated";
}

function isHeld({ spec }: Lease, now: number): boolean {
  return (
    Boolean(spec.holderIdentity) && Date.parse(spec.renewTime ?? "") + (spec.leaseDurationSeconds ?? 0) * 1000 > now
  );
}

async function readLease(cluster: Cluster): Promise<{ lease?: Lease; now: number }> {
  const script = sh`date +%s; kubectl -n kube-system get lease ${NAME} --request-timeout 15s --ignore-not-found -o json`;
  const [seconds, ...json] = (await onMaster(cluster, "read the cluster's lock", script, ONCE)).trim().split("\n");
  return { lease: json.length ? (JSON.parse(json.join("\n")) as Lease) : undefined, now: Number(seconds) * 1000 };
}

function heldError(lease: Lease | undefined): KubewrightError {
  return new KubewrightError({
    code: "cluster-locked",
    message: `Another operator is changing this cluster: ${lease?.spec.holderIdentity}.`,
    advice: "Wait until that has ended, then bring your state up to date with `kubewright adopt`.",
  });
}

async function acquire(cluster: Cluster): Promise<void> {
  const { executionId, workflow } = cluster.ctx;
  for (;;) {
    const { lease, now } = await readLease(cluster);
    await cluster.refresh();
    const verdict = judgeLease(lease, cluster.record.lock.revisions, now);
    if (verdict === "held") throw heldError(lease);
    if (verdict === "outdated") {
      throw new KubewrightError({
        code: "state-outdated",
        message: "Another operator has changed this cluster since this state last saw it.",
        advice: "Bring the state up to date: kubewright adopt BLUEPRINT -d ID -i INPUTS",
      });
    }
    // Noted first, so that a crash just after the write does not lock us out.
    await cluster.change(({ lock }) => void (lock.revisions.includes(executionId) || lock.revisions.push(executionId)));
    const next = {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: {
        name: NAME,
        namespace: "kube-system",
        resourceVersion: lease?.metadata.resourceVersion,
        annotations: { [REVISION]: executionId },
      },
      spec: {
        holderIdentity: `${workflow} by ${userInfo().username}@${hostname()}`,
        leaseDurationSeconds: DURATION_SECONDS,
        renewTime: new Date(now).toISOString().replace("Z", "000Z"),
      },
    };
    const step = "lock the cluster";
    const write = sh`${printJson(next)} | kubectl ${lease ? "replace" : "create"} --request-timeout 15s --validate=false -f -`;
    const outcome = await attemptOnMaster(cluster, step, write, ONCE);
    if (outcome.code === 0) break;
    if (!/\((Conflict|AlreadyExists)\)/.test(outcome.stderr)) throw failureOf(step, outcome);
  }
  await cluster.change((record) => {
    record.lock = { execution: executionId, renewedAt: Date.now(), revisions: [executionId] };
  });
}

/** Operations of one process that want the lock at the same moment share one request. */
const acquiring = new Map<string, Promise<void>>();

async function hold(cluster: Cluster): Promise<void> {
  const { executionId } = cluster.ctx;
  const { initialised, lock } = cluster.record;
  if (!initialised || cluster.settings.existing || cluster.ctx.inputs.plan === true) return;
  const held = lock.execution === executionId;
  if (held && Date.now() - (lock.renewedAt ?? 0) < RENEW_MS) return;
  // An uninstall removes the API server, and the lock with it.
  if (held && cluster.ctx.workflow === "uninstall") return;
  const shared = acquiring.get(executionId) ?? acquire(cluster).finally(() => acquiring.delete(executionId));
  acquiring.set(executionId, shared);
  // Without an API server nobody can hold the lock, and heal and restore must still work.
  await unlessApiDown(shared);
  await cluster.refresh();
}

/** Runs `work`, which changes the cluster or a machine, under the lock. The lock lasts until the workflow ends. */
export async function withLock<T>(cluster: Cluster, work: () => Promise<T>): Promise<T> {
  await hold(cluster);
  const renew = (): void => {
    hold(cluster).catch((error: unknown) => cluster.ctx.logger.warn(`The lock was not renewed: ${messageOf(error)}`));
  };
  const timer = setInterval(renew, RENEW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

export async function releaseLock(cluster: Cluster): Promise<void> {
  const { executionId } = cluster.ctx;
  await acquiring.get(executionId)?.catch(() => undefined);
  await cluster.refresh();
  if (cluster.record.lock.execution !== executionId) return;
  await cluster.change((record) => void (record.lock = { revisions: record.lock.revisions }));
  const patch = [
    { op: "test", path: `/metadata/annotations/${REVISION.replace("/", "~1")}`, value: executionId },
    { op: "remove", path: "/spec/holderIdentity" },
  ];
  const script = sh`kubectl -n kube-system patch lease ${NAME} --request-timeout 15s --type json -p ${JSON.stringify(patch)}`;
  // If this fails, the lock expires by itself.
  await unlessApiDown(attemptOnMaster(cluster, "unlock the cluster", script, ONCE));
}

/** For adopt and restore: declares this state up to date. Refused while another operator is at work, unless `steal`. */
export async function acceptRevision(cluster: Cluster, { steal = false } = {}): Promise<void> {
  const { lease, now } = await readLease(cluster);
  if (!steal && judgeLease(lease, cluster.record.lock.revisions, now) === "held") throw heldError(lease);
  const revision = lease?.metadata.annotations?.[REVISION];
  await cluster.change((record) => void (record.lock = { revisions: revision ? [revision] : [] }));
}
