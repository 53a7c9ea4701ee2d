/**
 * Keeps two operators apart, by a Lease in the cluster. The Lease also names the last execution that changed the
 * cluster. A state that has never heard of that execution is out of date.
 */
import { hostname, userInfo } from "node:os";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { sh } from "../ssh/shell.js";
import type { Cluster } from "./cluster.js";
import { attemptOnMaster, type ControlOptions, failureOf, onMaster, printJson, unlessApiDown } from "./control.js";
import { EXECUTION, judgeLease, type Lease, LEASE_NAME, REVISION, secondsLeft, takenLease } from "./lease.js";
import { joinedMasters } from "./record.js";
import { Sharing } from "./sharing.js";

const RENEW_MS = 20_000;
const ONCE = { patienceSeconds: 0 };
/** These never start without the lock. Any other workflow may be the one that brings the API back. */
const NEED_THE_API = ["scale", "maintain", "reclaim", "adopt"];
const REFUSALS = ["cluster-locked", "cluster-lock-lost", "state-outdated"];

/** Whether this is the install that follows an adopt. It leaves the machines and the network as they are. */
export function isTakingOver({ ctx, record }: Cluster): boolean {
  return ctx.workflow === "install" && record.lock.adopted === true;
}

async function readLease(cluster: Cluster, options?: ControlOptions): Promise<{ lease?: Lease; now: number }> {
  const script = sh`date +%s; kubectl -n kube-system get lease ${LEASE_NAME} --request-timeout 15s --ignore-not-found -o json`;
  const [seconds, ...json] = (await onMaster(cluster, "read the cluster's lock", script, options)).trim().split("\n");
  return { lease: json.length ? (JSON.parse(json.join("\n")) as Lease) : undefined, now: Number(seconds) * 1000 };
}

function refusal({ ctx, record }: Cluster, lease: Lease, now: number): KubewrightError {
  const adopt = `kubewright adopt BLUEPRINT -d ${ctx.deploymentId} -i INPUTS`;
  const left = secondsLeft(lease, now);
  if (record.lock.execution === ctx.executionId) {
    return new KubewrightError({
      code: "cluster-lock-lost",
      message: `The cluster's lock has passed to another operator${left ? ` (${lease.spec.holderIdentity})` : ""}, so this workflow stops.`,
      advice: `Wait until their work has ended, then bring this state up to date: ${adopt}`,
    });
  }
  if (left > 0) {
    return new KubewrightError({
      code: "cluster-locked",
      message: `Another operator is changing this cluster: ${lease.spec.holderIdentity}.`,
      advice: `Wait until that has ended; if it has crashed, its lock expires in ${left} s. Then run: ${adopt}`,
    });
  }
  return new KubewrightError({
    code: "state-outdated",
    message: "Another operator has changed this cluster since this state last saw it.",
    advice: `Bring the state up to date: ${adopt}`,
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

async function acquire(cluster: Cluster, options: ControlOptions): Promise<void> {
  const { executionId: execution, workflow } = cluster.ctx;
  const changes = workflow !== "adopt" && !isTakingOver(cluster);
  const holder = { execution, identity: `${workflow} by ${operatorName()}`, changes };
  const step = "lock the cluster";
  for (;;) {
    const { lease, now } = await readLease(cluster, options);
    await cluster.refresh();
    if (lease && judgeLease(lease, cluster.record.lock, now) !== "free") throw refusal(cluster, lease, now);
    // Noted first, so that a crash just after the write does not lock us out.
    await cluster.change(({ lock }) => void (lock.revisions.includes(execution) || lock.revisions.push(execution)));
    const write = sh`${printJson(takenLease(lease, holder, now))} | kubectl ${lease ? "replace" : "create"} --request-timeout 15s --validate=false -f -`;
    const outcome = await attemptOnMaster(cluster, step, write, options);
    if (outcome.code === 0) break;
    if (!/\((Conflict|AlreadyExists)\)/.test(outcome.stderr)) throw failureOf(step, outcome);
  }
  await cluster.change((record) => {
    record.lock = { ...(changes ? { revisions: [execution] } : record.lock), execution, renewedAt: Date.now() };
    // An unfinished restore keeps the next one's guards off. That ends once the cluster is in other use.
    if (changes && workflow !== "restore" && record.restore?.seeded && record.restore.pending.length > 0)
      delete record.restore;
  });
}

const acquiring = new Sharing<void>();

async function hold(cluster: Cluster): Promise<void> {
  const { executionId, workflow, inputs, logger } = cluster.ctx;
  const { initialised, lock } = cluster.record;
  if (!initialised || cluster.settings.existing || inputs.plan === true) return;
  const held = lock.execution === executionId;
  if (held && Date.now() - (lock.renewedAt ?? 0) < RENEW_MS) return;
  // An uninstall removes the API server, and the lock with it.
  if (held && workflow === "uninstall") return;
  const required = !held && NEED_THE_API.includes(workflow);
  // A hiccup of the API must not let an outdated state destroy the cluster.
  const destroys = workflow === "uninstall" && joinedMasters(cluster.record).length > 0;
  const options = required ? {} : destroys ? { patienceSeconds: 20 } : ONCE;
  try {
    await acquiring.ask(executionId, () => acquire(cluster, options));
  } catch (error) {
    if (!isKubewrightError(error, "api-unavailable", "kubectl-failed")) throw error;
    if (required) throw new KubewrightError({ ...error.problem, code: "cluster-lock-failed" });
    logger.debug(`Going on without ${held ? "renewing " : ""}the lock: ${error.problem.message}`);
    // Its other operations need not wait again.
    if (destroys) await cluster.change((record) => void (record.lock.execution = executionId));
  }
  await cluster.refresh();
}

/**
 * Runs `work`, which changes the cluster or a machine, under the lock. The lock lasts until the workflow ends. If it
 * passes to another operator, as after a laptop's sleep, `work` is cancelled.
 */
export async function withLock<T>(cluster: Cluster, work: () => Promise<T>): Promise<T> {
  await hold(cluster);
  let lost: KubewrightError | undefined;
  const renew = async (): Promise<void> => {
    try {
      await cluster.refresh();
      await hold(cluster);
    } catch (error) {
      if (isKubewrightError(error, ...REFUSALS)) cluster.cancel((lost = error));
      else if (!cluster.ctx.signal.aborted) cluster.ctx.logger.warn(`The lock was not renewed: ${messageOf(error)}`);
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
  });
  const patch = [
    { op: "test", path: `/metadata/annotations/${EXECUTION.replace("/", "~1")}`, value: executionId },
    { op: "remove", path: "/spec/holderIdentity" },
  ];
  const script = sh`kubectl -n kube-system patch lease ${LEASE_NAME} --request-timeout 15s --type json -p ${JSON.stringify(patch)}`;
  // If this fails, the lock expires by itself.
  await unlessApiDown(attemptOnMaster(cluster, "unlock the cluster", script, ONCE));
}

/** For adopt and restore: declares this state up to date. Refused while another operator is at work, unless `steal`. */
export async function acceptRevision(cluster: Cluster, { steal = false } = {}): Promise<void> {
  const { lease, now } = await readLease(cluster);
  if (lease && !steal && judgeLease(lease, cluster.record.lock, now) === "held") throw refusal(cluster, lease, now);
  const { [EXECUTION]: execution, [REVISION]: seen } = lease?.metadata.annotations ?? {};
  const own = execution !== undefined && (steal || cluster.record.lock.revisions.includes(execution));
  await cluster.change((record) => void (record.lock = { revisions: own ? [execution] : [], ...(seen && { seen }) }));
}
