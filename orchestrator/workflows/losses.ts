/** Says what a workflow would destroy or take out of service, in a sentence each. Nothing here changes anything. */
import type { Properties } from "../../plugin/context.js";
import { describeProblem } from "../../plugin/errors.js";
import { isMapping, own } from "../dsl/values.js";
import { checkDrift } from "./checks.js";
import { mayBeIgnored, problemsOf } from "./failure.js";
import { walk } from "./graph.js";
import { isLive } from "./lifecycle.js";
import { namesIn, type Run, selected } from "./run.js";
import { planScale } from "./scale.js";
import type { Instances } from "./topology.js";

/** The plugin's part of the answer. */
const LOSSES = "kubewright.workflow.losses";

type Finder = (run: Run, instances: Instances) => Promise<string[]>;

/** The engine's own sentence, if it has one, and then the plugin's. */
const finder =
  (workflow: string, sentence?: (machines: string, deployment: string) => string): Finder =>
  async (run, instances) => {
    if (instances.length === 0) return [];
    const first = sentence?.(nameMachines(run, instances), run.state.deployment.id);
    return [...(first ? [first] : []), ...(await askPlugin(run, workflow, instances))];
  };

const uninstalling = finder("uninstall", (machines, id) => `This removes ${id}, with all its data, from ${machines}.`);
const stopping = finder("stop", (machines) => `This takes ${machines} out of service.`);
const scalingIn = finder("scale", (machines) => `This drains and resets ${machines}. Data on their own disks is lost.`);

/** For instances that go while the deployment stays. */
export const lossesOfRemoval: Finder = async (run, instances) => {
  const live = instances.filter(isLive);
  if (live.length === 0) return [];
  const nodes = [...new Set(live.map(({ node_id }) => node_id))].join(", ");
  const hosts = live.filter(({ id, host_id }) => id === host_id);
  return [
    `This uninstalls ${nodes}, with all that ${live.length === 1 ? "it holds" : "they hold"}.`,
    ...(hosts.length > 0 ? [`This resets ${nameMachines(run, hosts)}. Data on their own disks is lost.`] : []),
    ...(await askPlugin(run, "scale", live)),
  ];
};

/** By the last word of an operation's name, since `execute_operation` takes short names too. */
const BY_OPERATION: Record<string, Finder> = {
  stop: stopping,
  delete: lossesOfRemoval,
  update: updating,
  restore: finder("restore", (machines, id) => `This replaces the data of ${id} on ${machines}. Newer data is lost.`),
  reclaim: finder("reclaim", () => "This resets the machines that were replaced. Data on their own disks is lost."),
  upgrade: finder("upgrade"),
  maintain: finder("maintain"),
};

/** By built-in workflow. An update, and a heal that reinstalls, learn their losses as they run and ask then. */
const BY_WORKFLOW: Record<string, (run: Run) => Promise<string[]>> = {
  uninstall,
  reinstall: uninstall,
  stop: (run) => stopping(run, selected(run)),
  restart: (run) => stopping(run, selected(run)),
  async auto_heal_reinstall_node_subgraph(run) {
    if (run.parameters.force !== true) return [];
    const { topology } = run.state;
    const chosen = topology.find(namesIn(run.parameters.node_instance_id)[0] ?? null);
    const machine = (chosen && topology.machineOf(chosen)) ?? "any unhealthy machine";
    // A heal takes a machine out of service as a stop does. Unless one is named, it is not yet known which.
    const stopped = chosen ? await askPlugin(run, "stop", [chosen]) : [];
    const healed = await askPlugin(run, "heal", chosen ? [chosen] : run.state.instances);
    return [`This may reset ${machine}, whatever runs there. Data on its own disks is lost.`, ...stopped, ...healed];
  },
  scale_entity(run) {
    const { delta, instances } = planScale(run.state, run.parameters);
    const leaving = new Set(delta < 0 ? instances : []);
    return scalingIn(
      run,
      run.state.instances.filter(({ id }) => leaving.has(id)),
    );
  },
  async execute_operation(run) {
    const operation = String(run.parameters.operation);
    const find = own(BY_OPERATION, operation.split(".").at(-1) ?? "");
    const chosen = selected(run).filter((instance) => run.state.topology.implements(instance, operation));
    return find && !onlyPlans(run, chosen, operation) ? find(run, chosen) : [];
  },
};

/** `run` must be on a scratch state, with the workflow's resolved parameters. */
export async function lossesOf(run: Run, builtin: string): Promise<string[]> {
  return (await own(BY_WORKFLOW, builtin)?.(run)) ?? [];
}

function uninstall(run: Run): Promise<string[]> {
  const chosen = selected(run);
  return (chosen.length === run.state.instances.length ? uninstalling : lossesOfRemoval)(run, chosen);
}

async function updating(run: Run, instances: Instances): Promise<string[]> {
  const losses: string[] = [];
  await walk(run, instances, { order: "any" }, async (instance, halt) => {
    losses.push(...(await checkDrift(run, instance, halt)).flatMap((drift) => drift.losses ?? []));
  });
  return losses;
}

/** An operation that does not declare the input `plan` would ignore it, and run. */
function onlyPlans(run: Run, instances: Instances, operation: string): boolean {
  const declaresPlan = instances.every(
    (instance) => "plan" in (run.state.topology.nodeOf(instance).operations[operation]?.inputs ?? {}),
  );
  return declaresPlan && flatParameters(run).plan === true;
}

function flatParameters({ parameters }: Run): Properties {
  const nested = [parameters.operation_kwargs, parameters.operation_parms, parameters.stop_parms].filter(isMapping);
  return Object.assign({}, parameters, ...nested) as Properties;
}

/** An error of the plugin's refuses the workflow. Where failures are ignored, the user agrees to go on without knowing. */
async function askPlugin(run: Run, workflow: string, instances: Instances): Promise<string[]> {
  // Only a restore reaches machines that the deployment has not touched yet.
  if (workflow !== "restore" && !instances.some(isLive)) return [];
  const { topology, masker } = run.state;
  const kwargs = { workflow, parameters: flatParameters(run), instances: instances.map(({ id }) => id) };
  const losses: string[] = [];
  for (const instance of topology.instances.filter((each) => topology.implements(each, LOSSES))) {
    try {
      const answer = await run.operation(instance, LOSSES, { kwargs, failFast: true, isCheck: true });
      losses.push(...[answer ?? []].flat().map(String));
    } catch (error) {
      if (run.parameters.ignore_failure !== true || !mayBeIgnored(error)) throw error;
      const causes = problemsOf(error).map((problem) => describeProblem({ ...problem, advice: undefined }));
      losses.push(`What else would be lost is not known: ${causes.join(" ")}`);
    }
  }
  return masker.json(losses);
}

function nameMachines({ state: { topology } }: Run, instances: Instances): string {
  const addresses = new Set(instances.flatMap((instance) => topology.machineOf(instance) ?? []));
  return addresses.size > 0 ? [...addresses].join(", ") : "its machines";
}
