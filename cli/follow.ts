/** Runs an execution in the foreground: shows its events, turns Ctrl-C into a cancel, and reports how it ended. */
import { setImmediate } from "node:timers/promises";
import type { Properties } from "../plugin/context.js";
import { describeProblem } from "../plugin/errors.js";
import { hasEnded, type Event, type Execution } from "../orchestrator/store/resources.js";
import type { RunOptions } from "../orchestrator/manager/executions.js";
import type { User } from "../orchestrator/workflows/consent.js";
import { Board, lineView, type View } from "./progress.js";
import { onInterrupt, type Session } from "./session.js";
import { asYaml, colors, duration, indent, printable } from "./text.js";

const EXIT_CANCELLED = 130;
export const CONSENT_ADVICE = "Run it again on a terminal and type the deployment's name, or pass --yes.";

export async function follow(
  session: Session,
  deploymentId: string,
  launch: (options: RunOptions) => Promise<Execution>,
): Promise<Execution> {
  const { events, executions } = session.manager;
  let after = events.list({}, { size: 1, descending: true })[0]?.id ?? 0;
  let interrupts = 0;
  let view: View | undefined;
  const user: User = {
    advice: CONSENT_ADVICE,
    async confirm(losses) {
      const shown = view;
      if (!shown) return session.confirm(deploymentId, losses);
      // An update asks as it runs. Its changes so far are shown first, and the live view must not redraw the question.
      await setImmediate();
      shown.close();
      const answer = await session.confirm(deploymentId, losses);
      view = viewFor(session, started);
      return answer;
    },
  };
  const started = await launch({ concurrency: session.flags.concurrency, user });
  const stopListening = onInterrupt(() => {
    if (hasEnded(executions.get(started.id))) return;
    if (interrupts === 0) process.stderr.write("\nCancelling. Press Ctrl-C again not to wait for running steps.\n");
    executions.cancel(started.id, { force: interrupts++ > 0 });
  });
  session.say(`Running ${started.workflow_id} on ${started.deployment_id} ${colors.dim(`(execution ${started.id})`)}`);

  view = viewFor(session, started);
  const show = (event: Event): void => {
    after = event.id;
    view?.show(event);
  };
  const unsubscribe = events.subscribe({ executionId: started.id, after }, show);
  try {
    return await executions.wait(started.id);
  } finally {
    unsubscribe();
    events.list({ executionId: started.id, after }).forEach(show);
    view.close();
    stopListening();
  }
}

export function runWorkflow(
  session: Session,
  id: string,
  workflow: string,
  parameters: Properties = {},
): Promise<Execution> {
  const { dryRun, allowCustomParameters } = session.flags;
  const request = { parameters, dryRun, allowCustomParameters };
  return follow(session, id, (options) => session.manager.executions.start(id, workflow, { ...request, ...options }));
}

/** What -p gives, read with the types that the workflow declares. */
export function parametersFor(session: Session, id: string, name: string): Properties {
  const workflow = session.manager.deployments.get(id).workflows.find((each) => each.name === name);
  return session.parameters({ ...workflow?.operation_inputs, ...workflow?.parameters });
}

/** The parameters that --force and --drain-timeout stand for. */
export function drainFlags({ flags: { force, drainTimeout } }: Session): Properties {
  return { ...(force && { force }), ...(drainTimeout !== undefined && { drain_timeout: drainTimeout }) };
}

export function succeeded({ status }: Execution): boolean {
  return status === "terminated";
}

/** The command's last words and its exit code. */
export function conclude(session: Session, execution: Execution, summary?: () => string): void {
  if (!succeeded(execution)) {
    session.result(execution, () => "");
    return reportFailure(session, execution);
  }
  const headline = colors.green(
    `${execution.workflow_id} of ${execution.deployment_id} finished in ${timeOf(execution)}.`,
  );
  session.result(execution, () => [headline, summary?.()].filter(Boolean).join("\n"));
}

function timeOf({ started_at, ended_at }: Execution): string {
  return duration((Date.parse(ended_at ?? "") - Date.parse(started_at)) / 1000);
}

export function reportFailure(session: Session, execution: Execution): void {
  const { workflow_id: workflow, deployment_id: id, status, problems } = execution;
  const lines = problems.map(
    (problem) => `${colors.red(`error [${problem.code}]:`)} ${printable(describeProblem(session.locate(problem)))}`,
  );
  const ending = `${workflow} of ${id} ${status === "failed" ? "failed" : "was cancelled"} after ${timeOf(execution)}.`;
  const next = status === "failed" ? "" : " Run the same command again to finish it.";
  process.stderr.write(`${[...lines, ending + next].join("\n")}\n`);
  process.exitCode = status === "failed" ? 1 : EXIT_CANCELLED;
}

export function describeOutputs(session: Session, id: string): string {
  const isEmpty = (value: unknown): boolean => ["null", '""', "[]", "{}"].includes(JSON.stringify(value ?? null));
  const { next_steps: next, ...others } = session.manager.deployments.outputs(id);
  const shown = Object.entries(others).filter(([, value]) => !isEmpty(value));
  const steps = [next].flat().filter((step) => typeof step === "string" && step !== "");
  return [
    shown.length > 0 && indent(asYaml(Object.fromEntries(shown))),
    steps.length > 0 && `Next:\n${indent(printable(steps.join("\n").trimEnd()))}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function viewFor(session: Session, { deployment_id, is_dry_run }: Execution): View {
  const { json, verbose = false, plan } = session.flags;
  const isLive = process.stdout.isTTY && process.env.TERM !== "dumb" && !json && !verbose && !plan && !is_dry_run;
  if (!isLive) return lineView((line) => session.say(line), verbose);
  const rows = new Map<string, string>();
  return new Board((instanceId) => {
    if (!rows.has(instanceId)) {
      for (const { id, host_id } of session.manager.deployments.instances(deployment_id)) rows.set(id, host_id ?? id);
      if (!rows.has(instanceId)) rows.set(instanceId, instanceId);
    }
    return rows.get(instanceId) ?? instanceId;
  });
}
