/** Logins have fields that name a secret. The plugin refuses inline ones too, but only when it runs. */
import { type Fault, throwFaults } from "../dsl/faults.js";
import type { Plan } from "../dsl/plan.js";
import { PLUGIN } from "../dsl/plugin.js";
import { isMapping } from "../dsl/values.js";

const CREDENTIAL = /^(?:key|private_key|passphrase|password|sudo_password)$/;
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

export function refuseInlineCredentials({ nodes }: Plan): void {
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
