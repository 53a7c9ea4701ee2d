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
import { type Fault, throwFaults } from "../dsl/faults.js";
import type { Plan } from "../dsl/plan.js";
import { PLUGIN } from "../dsl/plugin.js";
import { isMapping } from "../dsl/values.js";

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

const CREDENTIAL = /^(?:key|private_key|access_key|secret_key|passphrase|password|sudo_password)$/;
const WITH_LOGIN = /^https?:\/\/[^/]*@|^(?:\w+:\/\/)?[^/@]*:[^/@]*@/;

function faultsIn(value: unknown, path: string, key: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => faultsIn(item, path, key));
  if (isMapping(value)) return Object.entries(value).flatMap(([name, each]) => faultsIn(each, `${path}.${name}`, name));
  if ((typeof value !== "string" && typeof value !== "number") || value === "") return [];
  const text = String(value);
  if (CREDENTIAL.test(key) || text.includes("PRIVATE KEY")) {
    const kind = CREDENTIAL.test(key) ? key.replace("private_", "") : "key";
    return [`${path} cannot be given inline, since inputs are stored and shown: name a secret in ${kind}_secret.`];
  }
  const hasLogin = text.split(/[\s,]+/).some((word) => WITH_LOGIN.test(word));
  return hasLogin ? [`${path} must not hold credentials: name a secret in password_secret.`] : [];
}

/** Logins have fields that name a secret. The plugin refuses inline ones too, but only when it runs. */
function refuseInlineCredentials({ nodes }: Plan): void {
  const faults = nodes.flatMap(({ id, type_hierarchy, properties }) =>
    type_hierarchy
      .flatMap((type) => PLUGIN.logins[type] ?? [])
      .flatMap((input) =>
        faultsIn(properties[input], `${id}.${input}`, input).map((message): Fault => ({
          code: "invalid-input",
          input,
          message,
        })),
      ),
  );
  throwFaults(faults);
}
