/** `apply` makes a cluster what its inputs say, and `plan -i` previews that. */
import { KubewrightError } from "../plugin/errors.js";
import type { Execution } from "../orchestrator/store/resources.js";
import { Consent } from "../orchestrator/workflows/consent.js";
import { notCompared } from "../orchestrator/workflows/update.js";
import { canApply, type Goal } from "./apply-goal.js";
import { differs, makePlan, whole, type ApplyPlan, type Step } from "./apply-plan.js";
import {
  CONSENT_ADVICE,
  describeOutputs,
  drainFlags,
  follow,
  reportFailure,
  runWorkflow,
  succeeded,
} from "./follow.js";
import { inputFlags, storeDeployment } from "./install.js";
import { describeChanges, describeLosses, EXIT_CHANGES } from "./preview.js";
import { misuse, type Session } from "./session.js";
import { requireHealthy } from "./status.js";
import { colors } from "./text.js";
import { requireWorking } from "./verify.js";

/** An unfinished install, then an upgrade that must go first, and then all the rest. */
const MOST_ROUNDS = 3;

export async function planApply(session: Session): Promise<void> {
  const plan = await checkedPlan(session, { pods: true });
  const command = `kubewright apply${session.flags.deploymentId ? ` -d ${plan.goal.id}` : ""}${inputFlags(session)}`;
  const text = (): string =>
    differs(plan) ? `${describePlan(plan)}\nNothing was changed. \`${command}\` applies this.` : "No changes.";
  session.result(asData(plan), text);
  if (differs(plan)) process.exitCode = EXIT_CHANGES;
}

export async function apply(session: Session): Promise<void> {
  if (!session.flags.inputs) misuse("There is nothing to apply.", "Give the inputs file with -i FILE.");
  if (!canApply(session)) {
    const advice = "Change it with `kubewright deployments update`, `scale` and `upgrade`.";
    misuse("apply works with the shipped blueprints of a whole cluster, and this deployment has another.", advice);
  }
  const first = await checkedPlan(session);
  const { id } = first.goal;
  const executions: Execution[] = [];
  const report = (applied: boolean) => ({ deployment_id: id, applied, plan: asData(first), executions });

  // The last plan finds nothing to do, which is the proof that the cluster is what the inputs say.
  for (let plan = first, round = 1; ; plan = await checkedPlan(session), round++) {
    if (differs(plan)) {
      if (round > MOST_ROUNDS) throw stillDiffers(plan);
      session.say(describePlan(plan));
      const user = { advice: CONSENT_ADVICE, confirm: (losses: string[]) => session.confirm(id, losses) };
      await new Consent(id, user).obtain(plan.losses);
    }
    for (const step of plan.steps) {
      const execution = await runStep(session, plan.goal, step);
      if (execution) executions.push(execution);
      if (!execution || succeeded(execution)) continue;
      session.result(report(false), () => "");
      return reportFailure(session, execution);
    }
    if (!differs(plan)) break;
  }
  // A new install has just proved this itself. One that was resumed has skipped the nodes that it had finished.
  if (first.isPartial || executions.at(-1)?.workflow_id !== "install") await requireWorking(session, id);
  const verdict = colors.green(`${id} is what its inputs say.`);
  const summary = (): string[] =>
    executions.length > 0 ? [verdict, describeOutputs(session, id)] : ["No changes.", verdict];
  session.result(report(true), () => summary().join("\n"));
}

/**
 * Finding no difference is good news only of a healthy cluster, of which every part was compared. `apply` goes on
 * to verify pods on every node, so only a preview needs status to start `pods`.
 */
async function checkedPlan(session: Session, { pods = false } = {}): Promise<ApplyPlan> {
  session.say("Comparing the machines with the inputs");
  const plan = await makePlan(session);
  const { id, file, inputs } = plan.goal;
  if (!differs(plan) && plan.unchecked.length > 0) throw notCompared(`${id} could not be compared.`, plan.unchecked);
  if (!differs(plan)) await requireHealthy(session, id, { blueprintFile: file, inputs }, { pods });
  if (!session.flags.json) for (const warning of [...plan.warnings, ...plan.unchecked]) session.warn(warning);
  return plan;
}

async function runStep(session: Session, goal: Goal, step: Step): Promise<Execution | undefined> {
  const { deployments, executions } = session.manager;
  const { id, file } = goal;
  const store = (inputs: Goal["inputs"], instances: "keep" | "redo-changed"): Promise<unknown> => {
    const existing = deployments.list().find((deployment) => deployment.id === id);
    return storeDeployment(session, { id, file, existing, inputs, isQuiet: true }, instances);
  };
  switch (step.workflow) {
    case "install":
      await store(goal.inputs, "redo-changed");
      return runWorkflow(session, id, "install");
    case "store":
      return void (await store(step.inputs, "keep"));
    case "update": {
      const { id: blueprintId } = await session.manager.blueprints.upload(deployments.get(id).blueprint_id, file, {
        replace: true,
      });
      const request = { blueprintId, inputs: whole(goal, step.inputs), skipInstances: step.skip };
      return follow(session, id, (options) => executions.update(id, { ...request, ...options }));
    }
    case "scale":
      return runWorkflow(session, id, "scale", step.parameters);
    case "upgrade":
      deployments.revise(id, { inputs: { ...deployments.get(id).inputs, ...step.inputs }, instances: "keep" });
      return runWorkflow(session, id, "upgrade", { version: step.to, ...drainFlags(session) });
  }
}

function stillDiffers(plan: ApplyPlan): KubewrightError {
  return new KubewrightError({
    code: "still-differs",
    message: `Every step succeeded, but ${plan.goal.id} still differs from its inputs.\n${describePlan(plan)}`,
    advice: "Find out what changes it back, and apply again.",
  });
}

/** Without the inputs, which may hold credentials. */
function asData({ goal, steps, isPartial, ...preview }: ApplyPlan): object {
  const shown = steps.flatMap((step): object[] => {
    const { workflow } = step;
    if (workflow === "scale")
      return [{ workflow, pool: step.pool, from: step.from, to: step.to, machines: step.machines }];
    if (workflow === "upgrade") return [{ workflow, from: step.from, to: step.to }];
    return workflow === "store" ? [] : [{ workflow }];
  });
  return { deployment_id: goal.id, ...preview, steps: shown, is_partial: isPartial };
}

function describeStep(step: Step): string[] {
  switch (step.workflow) {
    case "install":
      return ["Install the cluster."];
    case "store":
      return [];
    case "update":
      return [step.purpose];
    case "scale":
      return [
        `Scale ${step.pool} from ${step.from} to ${step.to}: ${step.to > step.from ? "add" : "remove"} ${step.machines.join(", ")}.`,
      ];
    case "upgrade":
      return [
        step.from === step.to
          ? `Finish the upgrade to ${step.to}.`
          : `Upgrade Kubernetes from ${step.from} to ${step.to}.`,
      ];
  }
}

function describePlan(plan: ApplyPlan): string {
  const steps = [
    ...plan.steps.flatMap(describeStep),
    ...(plan.isPartial ? ["Compare the rest, and show a new plan."] : []),
  ];
  return [
    ...describeChanges(plan),
    colors.bold("Steps"),
    ...steps.map((step, index) => `  ${index + 1}. ${step}`),
    ...describeLosses(plan),
  ].join("\n");
}
