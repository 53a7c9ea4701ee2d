import pLimit from "p-limit";
import { messageOf } from "../../plugin/errors.js";
import type { StatusReport } from "../../plugin/report.js";
import type { Manager } from "../../orchestrator/manager/manager.js";
import { hasEnded, type Deployment } from "../../orchestrator/store/resources.js";

const OPERATION = "kubeadm.status";
const REFRESH_MS = 8000;
const STALE_MS = 90_000;
const DEADLINE_MS = 120_000;

export interface Status {
  deployment_id: string;
  /** False when the deployment has no status operation, or no cluster to ask. */
  available: boolean;
  report: StatusReport | null;
  error: string | null;
  checked_at: string | null;
  /** The check is old, or from before the latest execution; another is under way. */
  stale: boolean;
}

interface Check {
  report: StatusReport | null;
  error: string | null;
  at: number;
  /** The state of the deployment when the check began. */
  stage: string;
}

/**
 * Checking a cluster takes seconds of SSH, and much longer with a dead machine. So a request gets the last result at
 * once, and starts the next check if one is due. All open pages share one check.
 */
export class Statuses {
  /** Called when a check has ended. */
  readonly listeners = new Set<(id: string, report: StatusReport | null) => void>();
  readonly #checks = new Map<string, Check>();
  readonly #underWay = new Set<string>();
  readonly #inTurn = pLimit(8);
  readonly #closing = new AbortController();

  constructor(private readonly manager: Pick<Manager, "deployments" | "executions" | "inspect">) {}

  of(deployment: Deployment): Status {
    const { id } = deployment;
    const available = this.#hasCluster(deployment);
    if (!available) this.#checks.delete(id);
    const check = this.#checks.get(id);
    const stage = `${deployment.latest_execution} ${deployment.latest_execution_status}`;
    const age = check?.stage === stage ? Date.now() - check.at : Infinity;
    if (available && age > REFRESH_MS && !this.#underWay.has(id)) void this.#check(id, stage);
    return {
      deployment_id: id,
      available,
      report: check?.report ?? null,
      error: check?.error ?? null,
      checked_at: check ? new Date(check.at).toISOString() : null,
      stale: available && age > STALE_MS,
    };
  }

  close(): void {
    this.#closing.abort();
  }

  #hasCluster({ id, latest_execution }: Deployment): boolean {
    const { deployments, executions } = this.manager;
    const latest = latest_execution === null ? undefined : executions.get(latest_execution);
    if (latest && !hasEnded(latest) && ["install", "uninstall"].includes(latest.workflow_id)) return false;
    const node = deployments.nodes(id).find(({ operations }) => OPERATION in operations);
    return (
      node !== undefined &&
      deployments.instances(id).some(({ node_id, state }) => node_id === node.id && state === "started")
    );
  }

  async #check(id: string, stage: string): Promise<void> {
    this.#underWay.add(id);
    const outcome = await this.#inTurn(() => this.#inspect(id)).then(
      (report) => ({ report, error: null }),
      (error: unknown) => ({ report: null, error: messageOf(error) }),
    );
    this.#checks.set(id, { ...outcome, at: Date.now(), stage });
    this.#underWay.delete(id);
    if (this.#closing.signal.aborted) return;
    for (const listener of this.listeners) listener(id, outcome.report);
  }

  async #inspect(id: string): Promise<StatusReport> {
    this.#closing.signal.throwIfAborted();
    const signal = AbortSignal.any([this.#closing.signal, AbortSignal.timeout(DEADLINE_MS)]);
    const report = (await this.manager.inspect(id, OPERATION, {}, { signal })) as Partial<StatusReport> | undefined;
    // A blueprint may map the operation to a script of its own.
    if (!Array.isArray(report?.machines) || !Array.isArray(report.warnings))
      throw new Error(`${OPERATION} did not return a report.`);
    return report as StatusReport;
  }
}
