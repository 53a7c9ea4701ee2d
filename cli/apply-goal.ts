/** What `-i` asks of `apply` and `plan`: a deployment, a shipped blueprint, and all of its inputs. */
import { join } from "node:path";
import { inputsOf, SHIPPED } from "../plugin/blueprint/layout.js";
import type { Properties } from "../plugin/context.js";
import { packageRoot } from "../plugin/home.js";
import { parseBlueprintSync } from "../orchestrator/dsl/parse.js";
import { preparePlan } from "../orchestrator/dsl/prepare.js";
import { renderedPlan } from "../orchestrator/manager/blueprints.js";
import type { Deployment } from "../orchestrator/store/resources.js";
import { countIn, readPools, withCount } from "./apply-pools.js";
import { misuse, type Session } from "./session.js";

/** The shipped blueprints that make a whole cluster. Each takes all the inputs of those before it. */
const BLUEPRINTS = ["cluster.yaml", "addons.yaml", "gpu-pool.yaml"] as const;
const DEFAULT_ID = "cluster";

export interface Goal {
  id: string;
  existing: Deployment | undefined;
  /** The blueprint's file name, and its path. */
  blueprint: string;
  file: string;
  /** The names of all the blueprint's inputs. */
  names: string[];
  /** One that is missing has its default. */
  inputs: Properties;
  /** Those that `-i` itself gives, without the stored ones that pairs are laid over. */
  given: Properties;
}

const pathOf = (blueprint: string): string => join(packageRoot(), "blueprints", blueprint);

function chosenDeployment(session: Session): Pick<Goal, "id" | "existing"> {
  const all = session.manager.deployments.list();
  const id = session.flags.deploymentId ?? (all.length === 0 ? DEFAULT_ID : session.deploymentId());
  return { id, existing: all.find((deployment) => deployment.id === id) };
}

/** Only in a shipped blueprint is it known which inputs make which pool. */
export function canApply(session: Session): boolean {
  const { existing } = chosenDeployment(session);
  return !existing || BLUEPRINTS.some((name) => name === existing.shipped_blueprint);
}

/** A file with no masters cannot be a whole cluster. It holds changes, such as `deployments update` takes. */
export function isPartialFile(session: Session): boolean {
  if (!chosenDeployment(session).existing) return false;
  const inputs = session.inputs(parseBlueprintSync(pathOf(BLUEPRINTS.at(-1)!)));
  return session.hasInputsFile && !("master_hosts" in inputs);
}

export function readGoal(session: Session): Goal {
  const { id, existing } = chosenDeployment(session);
  const declared = parseBlueprintSync(pathOf(BLUEPRINTS.at(-1)!));
  const given = session.inputs(declared);
  let inputs = given;
  if (!session.hasInputsFile && !existing) {
    // With nothing stored, a few pairs would pass for a whole cluster, and all that they leave out would be removed.
    misuse(`There is no deployment ${id} here for these pairs to change.`, "Give the whole inputs file with -i FILE.");
  }

  const namesOf = (name: (typeof BLUEPRINTS)[number]): string[] => Object.keys(inputsOf(SHIPPED[name]));
  const smallest = Math.max(
    0,
    BLUEPRINTS.findIndex((name) => name === existing?.shipped_blueprint),
  );
  const blueprint = BLUEPRINTS.slice(smallest).find((name) =>
    Object.keys(inputs).every((key) => namesOf(name).includes(key)),
  )!;
  if (!session.hasInputsFile) inputs = overStored(existing!, session.inputs(declared, existing!.inputs), blueprint);
  const file = pathOf(blueprint);
  preparePlan(renderedPlan(file, inputs)!, inputs, session.locations);
  return { id, existing, blueprint, file, names: namesOf(blueprint), inputs, given };
}

/** Pairs change only what they name. The stored version and counts are not the truth after an upgrade or a scale. */
function overStored(deployment: Deployment, pairs: Properties, blueprint: string): Properties {
  const { kubernetes_version: _, ...stored } = deployment.inputs;
  let inputs = { ...stored, ...pairs };
  for (const pool of readPools(inputs, blueprint)) {
    const current = deployment.scaling_groups[pool.name]?.properties.current_instances;
    // A pair such as worker_pools.db.labels.a=b brings along what is stored beside it.
    const isStored = pool.input.includes(".") && countIn(pairs, pool) === countIn(stored, pool);
    const isNamed = countIn(pairs, pool) !== undefined && !isStored;
    if (current !== undefined && !isNamed) inputs = withCount(inputs, pool, current);
  }
  return inputs;
}
