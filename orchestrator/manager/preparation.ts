import { isDeepStrictEqual } from "node:util";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { secretsNamed } from "../dsl/evaluate.js";
import { preparePlan } from "../dsl/prepare.js";
import type { BlueprintRecord, DeploymentRecord } from "../store/records.js";
import { sealValues } from "../store/sealing.js";
import type { Store } from "../store/store.js";
import type { Revision } from "../workflows/revision.js";
import { renderedFor } from "./blueprints.js";
import { refuseInlineCredentials } from "./inline-credentials.js";

export interface PrepareOptions {
  /** `file:line` of each input, for errors. */
  locations?: Record<string, string>;
  /** Leaves a shipped blueprint as it was last rendered. */
  keepsNodes?: boolean;
}

/** Gives a blueprint its inputs, and refuses whatever could not run. */
export function prepare(
  store: Store,
  stored: BlueprintRecord,
  given: Properties,
  options: PrepareOptions = {},
): Revision {
  const blueprint = options.keepsNodes ? stored : renderedFor(stored, given);
  if (blueprint.plan.unsupported.length > 0) {
    const advice = "Remove these from the blueprint, or run it with real Cloudify. Nothing was changed.";
    throw new KubewrightError({ code: "unsupported", message: blueprint.plan.unsupported.join("\n"), advice });
  }
  // Constraints apply to the values themselves, so they are sealed only once they have passed.
  const checked = preparePlan(blueprint.plan, given, options.locations);
  refuseInlineCredentials(checked.plan);
  const sealed = sealValues(checked.inputs, (value) => store.secrets.sealInline(value));
  const { plan, inputs } = isDeepStrictEqual(sealed, checked.inputs) ? checked : preparePlan(blueprint.plan, sealed);
  const missing = secretsNamed(plan).filter((name) => !store.secrets.has(name));
  if (missing.length > 0) {
    const message = `The blueprint reads secrets that do not exist: ${missing.join(", ")}.`;
    const advice = `Create each with \`kubewright secrets create ${missing[0]} --secret-file FILE\`, or set KUBEWRIGHT_SECRET_${missing[0]!.replace(/[.-]/g, "_")}.`;
    throw new KubewrightError({ code: "missing-secret", message, advice });
  }
  return { blueprint, plan, inputs };
}

/** As in Cloudify, an input that is not given keeps its value. */
export function prepareUpdate(store: Store, old: DeploymentRecord, blueprint: BlueprintRecord, given = {}): Revision {
  const kept = Object.entries(old.inputs).filter(([name]) => name in blueprint.plan.inputs);
  return prepare(store, blueprint, { ...Object.fromEntries(kept), ...given });
}

export function newDeployment(id: string, revision: Revision): DeploymentRecord {
  const now = new Date().toISOString();
  return { id, ...revision, installed: false, created_at: now, updated_at: now };
}
