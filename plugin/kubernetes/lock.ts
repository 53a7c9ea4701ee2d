/**
 * Keeps two operators apart, by a Lease in the cluster. The Lease also names the last execution that changed the
 * cluster. A state that has never heard of that execution is out of date.
 */
import { hostname, userInfo } from "node:os";
import { type ErrorCode, isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { flag } from "../settings/values.js";
import type { Cluster } from "../cluster/cluster.js";
import { hasControl } from "./kubectl.js";
import {
  CHANGED_BY,
  DURATION_SECONDS,
  EXECUTION,
  isSuperseded,
  judgeLease,
  type Lease,
  REVISION,
  secondsLeft,
  takenLease,
} from "./lease.js";
import { findLeaseKeepers, leaseInApi, leaseOnMachines, type LeaseStore, type Reading } from "./lease-store.js";
import { readSecret } from "../secrets/cluster-secrets.js";
import { Sharing } from "../async/sharing.js";
import type { Host } from "../ssh/host.js";

const RENEW_MS = 20_000;
const REFUSALS: ErrorCode[] = ["cluster-locked", "cluster-lock-lost", "state-outdated"];

interface Policy {
  /** How long to wait for an API server. */
  patienceSeconds?: number;
  /** After which errors of the API the lock is taken on the machines instead. After any other, the workflow stops. */
  onMachinesAfter: ErrorCode[];
}

const NEEDS_THE_API: Policy = { onMachinesAfter: [] };
const WORKS_WITHOUT_THE_API: Policy = { patienceSeconds: 0, onMachinesAfter: ["api-unavailable"] };
/** Also where the API refuses the admin, as it does once the certificates have expired. */
const REPAIRS_THE_API: Policy = { patienceSeconds: 0, onMachinesAfter: ["api-unavailable", "kubectl-failed"] };

const POLICIES: Record<string, Policy> = {
  install: WORKS_WITHOUT_THE_API,
  heal: WORKS_WITHOUT_THE_API,
  update: WORKS_WITHOUT_THE_API,
  upgrade: WORKS_WITHOUT_THE_API,
  start: WORKS_WITHOUT_THE_API,
  stop: WORKS_WITHOUT_THE_API,
  restart: WORKS_WITHOUT_THE_API,
  execute_operation: WORKS_WITHOUT_THE_API,
  uninstall: { ...WORKS_WITHOUT_THE_API, patienceSeconds: 20 },
  restore: REPAIRS_THE_API,
  renew_certificates: REPAIRS_THE_API,
};

export const isHeld = ({ ctx, record }: Cluster): boolean => record.lock.execution === ctx.executionId;
const isFresh = (cluster: Cluster): boolean =>
  isHeld(cluster) &&
  !(cluster.record.lock.beforeInit && cluster.record.initialised) &&
  Date.now() - (cluster.record.lock.renewedAt ?? 0) < RENEW_MS;

const isForcedUninstall = ({ ctx }: Cluster): boolean =>
  ctx.workflow === "uninstall" && ctx.parameters.ignore_failure === true;

function policyOf(cluster: Cluster): Policy {
  const { ctx, settings } = cluster;
  // The holder itself may be restarting the API.
  if (isHeld(cluster) || isForcedUninstall(cluster)) return REPAIRS_THE_API;
  // An install that only adds workers cannot bring an API back.
  if (settings.existing && ctx.workflow === "install") return NEEDS_THE_API;
  return POLICIES[ctx.workflow] ?? NEEDS_THE_API;
}

/** The holder, a restore and a forced uninstall go on even if no machine answers to keep the lock. */
function goesOnUnreachable(cluster: Cluster): boolean {
  return isHeld(cluster) || cluster.ctx.workflow === "restore" || isForcedUninstall(cluster);
}

/** Runs `use` on the Lease in the API or, where the policy allows it, on the machines. */
async function withStore(cluster: Cluster, policy: Policy, use: (store: LeaseStore) => Promise<void>): Promise<void> {
  const isBeforeInit = !cluster.record.initialised && cluster.ctx.workflow === "install";
  if (!isBeforeInit && (await hasControl(cluster))) {
    try {
      return await use(leaseInApi(cluster, { patienceSeconds: policy.patienceSeconds }));
    } catch (error) {
      if (!isKubewrightError(error, ...policy.onMachinesAfter) || policy.onMachinesAfter.length === 0) throw error;
      cluster.ctx.logger.debug(`The lock is kept on the machines: ${error.problem.message}`);
    }
  }
  const {
    hosts: [first, ...others],
    sshFaults,
  } = await findLeaseKeepers(cluster);
  if (first) return use(leaseOnMachines(first, ...others));
  // With no sshFaults either, no machine is in the cluster yet, or any more.
  if (sshFaults.length === 0 || goesOnUnreachable(cluster)) return;
  // A changed host key or a refused login has an error of its own.
  await cluster.nodes()[0]?.host.probe({ strict: true });
  throw new KubewrightError({
    code: "cluster-lock-failed",
    message: ["The cluster cannot be locked, because none of its machines answers.", ...sshFaults.slice(0, 5)].join(
      "\n  ",
    ),
    advice:
      "Bring a master back. If all are gone for good, run `kubewright restore` or `kubewright uninstall --ignore-failure`.",
  });
}

function judge({ record, settings }: Cluster, { lease, isCopy, now }: Reading): ReturnType<typeof judgeLease> {
  if (lease && isCopy && isSuperseded(lease, record.lock)) return "free";
  const verdict = judgeLease(lease, record.lock, now);
  // A deployment that only adds workers shares no record with the cluster's own, so neither outdates the other.
  // A first install has no record that could be out of date.
  return verdict === "outdated" && (settings.existing || !record.initialised) ? "free" : verdict;
}

/** Whether this is the install that follows an adopt. It leaves the machines and the network as they are. */
export function isTakingOver({ ctx, record }: Cluster): boolean {
  return ctx.workflow === "install" && record.lock.adopted === true;
}

function refusal({ ctx, record, settings }: Cluster, lease: Lease, now: number): KubewrightError {
  const id = ctx.deploymentId;
  const catchUp = `Only apply catches up by itself. Before any other command, run: kubewright adopt BLUEPRINT -d ${id} -i INPUTS`;
  const left = secondsLeft(lease, now);
  if (record.lock.execution === ctx.executionId) {
    return new KubewrightError({
      code: "cluster-lock-lost",
      message: `The cluster's lock has passed to another operator${left ? ` (${lease.spec.holderIdentity})` : ""}, so this workflow stops.`,
      advice: `Wait until their work has ended. ${catchUp}`,
    });
  }
  if (left > 0) {
    return new KubewrightError({
      code: "cluster-locked",
      message: `Another operator is changing this cluster: ${lease.spec.holderIdentity}.`,
      advice: `Wait until that has ended; if it has crashed, its lock expires in ${left} s. ${settings.existing ? "Then try again." : catchUp}`,
    });
  }
  const changedBy = lease.metadata.annotations?.[CHANGED_BY];
  return new KubewrightError({
    code: "state-outdated",
    message: `Another operator has changed this cluster since this state last saw it${changedBy ? ` (${changedBy})` : ""}.`,
    advice: catchUp,
  });
}

function operatorName(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // In a container, the user may have no entry in /etc/passwd.
    return hostname();
  }
}

async function acquire(cluster: Cluster, store: LeaseStore): Promise<void> {
  const beforeInit = !cluster.record.initialised;
  const { executionId: execution, workflow } = cluster.ctx;
  const readsOnly = workflow === "adopt" || isTakingOver(cluster);
  const holder = {
    execution,
    identity: `${workflow} by ${operatorName()}`,
    changes: !readsOnly && !cluster.settings.existing,
  };
  let taken: Lease | undefined;
  while (!taken) {
    const reading = await store.read();
    await cluster.refresh();
    // Under Cloudify, another operation of this execution may have been faster.
    if (isFresh(cluster)) return;
    if (judge(cluster, reading) !== "free") throw refusal(cluster, reading.lease!, reading.now);
    // Noted first, so that a crash just after the write does not lock us out.
    await cluster.change(({ lock }) => void (lock.revisions.includes(execution) || lock.revisions.push(execution)));
    const next = takenLease(reading.lease, holder, reading.now);
    if (await reading.replace(next)) taken = next;
  }
  const seen = `${execution}@${taken.spec.renewTime}`;
  await cluster.change((record) => {
    record.lock = { ...(readsOnly ? record.lock : { revisions: [execution], seen }), execution, renewedAt: Date.now() };
    if (beforeInit) record.lock.beforeInit = true;
    // An unfinished restore keeps the next one's guards off. That ends once the cluster is in other use.
    if (!readsOnly && workflow !== "restore" && record.restore?.seeded && record.restore.pending.length > 0)
      delete record.restore;
  });
}

function needsLock(cluster: Cluster): boolean {
  const { ctx, record, settings } = cluster;
  if (flag.safeParse(ctx.inputs.plan).data || isFresh(cluster)) return false;
  if (!record.initialised) return ctx.workflow === "install";
  // An uninstall removes the API server and the machines' files, and the lock with them.
  if (isHeld(cluster) && ctx.workflow === "uninstall" && !settings.existing) return false;
  // Where the cluster was made elsewhere, a Host that is being prepared has no kubectl yet, and touches no node.
  return !(settings.existing && ctx.instance.hostId === ctx.instance.id && !record.machines[ctx.instance.id]?.joined);
}

const acquiring = new Sharing<void>();

async function hold(cluster: Cluster): Promise<void> {
  if (!needsLock(cluster)) return;
  // A Cloudify user from whom the cluster's secrets are hidden is refused now, and not halfway through.
  if (!isHeld(cluster) && !cluster.settings.existing) await readSecret(cluster, "bootstrap_token");
  try {
    const take = (): Promise<void> => withStore(cluster, policyOf(cluster), (store) => acquire(cluster, store));
    await acquiring.ask(cluster.ctx.executionId, take);
  } catch (error) {
    if (!isKubewrightError(error, "api-unavailable", "kubectl-failed", "command-failed")) throw error;
    throw new KubewrightError({ ...error.problem, code: "cluster-lock-failed" });
  }
  await cluster.refresh();
}

/**
 * Runs `work`, which changes the cluster or a machine, under the lock. The lock lasts until the workflow ends. If it
 * passes to another operator, as after a laptop's sleep, or expires because it cannot be renewed, `work` is cancelled.
 */
export async function withLock<T>(cluster: Cluster, work: () => Promise<T>): Promise<T> {
  await hold(cluster);
  let lost: KubewrightError | undefined;
  let failingSince: number | undefined;
  const renew = async (): Promise<void> => {
    try {
      await cluster.refresh();
      await hold(cluster);
      failingSince = undefined;
    } catch (error) {
      if (isKubewrightError(error, ...REFUSALS)) return cluster.cancel((lost = error));
      if (cluster.ctx.signal.aborted) return;
      const message = `The lock was not renewed: ${messageOf(error)}`;
      if (failingSince === undefined) cluster.ctx.logger.warn(message);
      failingSince ??= Date.now();
      if (Date.now() - failingSince > DURATION_SECONDS * 1000 - RENEW_MS)
        cluster.cancel((lost = new KubewrightError({ code: "cluster-lock-failed", message })));
    }
  };
  const timer = setInterval(() => void renew(), RENEW_MS / 4);
  return Promise.resolve()
    .then(work)
    .finally(() => {
      clearInterval(timer);
      if (lost) throw lost;
    });
}

export async function releaseLock(cluster: Cluster): Promise<void> {
  const { executionId } = cluster.ctx;
  await acquiring.underWay(executionId)?.catch(() => undefined);
  await cluster.refresh();
  if (cluster.record.lock.execution !== executionId) return;
  await cluster.change(({ lock }) => {
    delete lock.execution;
    delete lock.renewedAt;
    delete lock.beforeInit;
  });
  await withStore(cluster, REPAIRS_THE_API, (store) => store.release(executionId)).catch((error: unknown) => {
    if (!isKubewrightError(error)) throw error;
    cluster.ctx.logger.debug(`The lock is left to expire: ${error.problem.message}`);
  });
}

/** For adopt and restore: declares this state up to date. Refused while another operator is at work, unless `steal`. */
export async function acceptRevision(cluster: Cluster, { steal = false } = {}): Promise<Lease | undefined> {
  let lease: Lease | undefined;
  async function accept(store: LeaseStore): Promise<void> {
    const reading = await store.read();
    ({ lease } = reading);
    if (!steal && judge(cluster, reading) === "held") throw refusal(cluster, reading.lease!, reading.now);
    const { [EXECUTION]: execution, [REVISION]: seen } = reading.lease?.metadata.annotations ?? {};
    const own = execution !== undefined && (steal || cluster.record.lock.revisions.includes(execution));
    const revisions = [...new Set([...(own ? [execution] : []), ...(steal ? [cluster.ctx.executionId] : [])])];
    await cluster.change((record) => void (record.lock = { revisions, ...(seen && { seen }) }));
  }
  // A restore steals the Lease that came back with the data, so then it waits for the API.
  await withStore(cluster, cluster.ctx.workflow === "restore" && !steal ? REPAIRS_THE_API : NEEDS_THE_API, accept);
  return lease;
}

/** Whether nobody has changed the cluster since this state saw it. It refuses while another operator is at work. */
export async function isUpToDate(cluster: Cluster): Promise<boolean> {
  let isOutdated = false;
  await withStore(cluster, REPAIRS_THE_API, async (store) => {
    const reading = await store.read();
    const verdict = judge(cluster, reading);
    if (verdict === "held") throw refusal(cluster, reading.lease!, reading.now);
    isOutdated = verdict === "outdated";
  });
  return !isOutdated;
}

/** Refuses while another operator holds the lock on these machines. */
export async function checkUnlockedOn(cluster: Cluster, [first, ...others]: Host[]): Promise<void> {
  const reading = first && (await leaseOnMachines(first, ...others).read());
  if (reading && judge(cluster, reading) === "held") throw refusal(cluster, reading.lease!, reading.now);
}
