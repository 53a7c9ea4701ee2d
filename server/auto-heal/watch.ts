import { messageOf } from "../../plugin/errors.js";
import type { StatusReport } from "../../plugin/report.js";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Deployment, LogLevel } from "../../orchestrator/store/resources.js";
import { afterAttempt, decide, NO_HISTORY, observe } from "./decision.js";
import { readPolicy } from "./policy.js";

export type Engine = Pick<Manager, "deployments" | "executions" | "events" | "settings" | "inspect">;

const STATUS_TIMEOUT_MS = 300_000;

/** Automatic heal of one deployment. Its history is in memory: after a restart every grace time begins anew. */
export class Watch {
  #history = NO_HISTORY;
  #lastNote = "";

  constructor(
    private readonly engine: Engine,
    private readonly id: string,
    private readonly now = () => performance.now() / 1000,
  ) {}

  /** Checks the cluster once, and heals if that is due. */
  async check(signal: AbortSignal): Promise<void> {
    try {
      const before = this.engine.deployments.get(this.id);
      if (!this.#isIdle(before)) return;
      const options = { signal: AbortSignal.any([signal, AbortSignal.timeout(STATUS_TIMEOUT_MS)]) };
      const report = (await this.engine.inspect(this.id, "kubeadm.status", {}, options)) as StatusReport;

      // The report is discarded if an execution began, or automatic heal was turned off, while it was being made.
      const deployment = this.engine.deployments.get(this.id);
      const { enabled, grace_seconds } = readPolicy(this.engine, deployment);
      if (signal.aborted || !enabled || deployment.latest_execution !== before.latest_execution) return;
      await this.#act(report, grace_seconds);
    } catch (error) {
      if (signal.aborted) return;
      this.#forgetGraceTimes();
      this.#note("warning", `cannot act: ${messageOf(error)}`);
    }
  }

  #isIdle({ deployment_status, installation_status }: Deployment): boolean {
    if (deployment_status !== "in_progress" && installation_status === "active") return true;
    if (deployment_status !== "in_progress") this.#note("info", "waits: the deployment is not fully installed.");
    this.#forgetGraceTimes();
    return false;
  }

  #forgetGraceTimes(): void {
    this.#history = { ...this.#history, blockedSince: {} };
  }

  async #act(report: StatusReport, graceSeconds: number): Promise<void> {
    this.#history = observe(this.#history, report, this.now());
    const decision = decide(report, this.#history, graceSeconds, this.now());
    if (decision.action === "none") return this.#note("info", "has nothing to do: no machine is blocked.");
    if (decision.action !== "heal") {
      return this.#note(decision.action === "wait" ? "info" : "error", `${decision.action}s: ${decision.reason}`);
    }

    const parameters = { node_instance_id: decision.hostInstance, allow_reinstall: false };
    const { id } = await this.engine.executions.start(this.id, "heal", { parameters });
    this.#note("warning", `started execution ${id}: ${decision.reason}`);
    const { status, error } = await this.engine.executions.wait(id);
    this.#history = afterAttempt(this.#history, decision.hostInstance, this.now());
    if (status === "terminated") this.#note("info", `completed execution ${id}.`);
    else this.#note("error", `did not complete execution ${id}: ${error || status}`);
  }

  /** A decision that stays the same is recorded once. */
  #note(level: LogLevel, text: string): void {
    if (text !== this.#lastNote) this.engine.events.log(this.id, level, `Automatic heal ${text}`);
    this.#lastNote = text;
  }
}
