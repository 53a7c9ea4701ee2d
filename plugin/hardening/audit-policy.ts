/** The audit policy: kubewright's own, or the user's without the bodies that hold a Secret or a token. */
import yaml from "js-yaml";
import * as z from "zod";
import { KubewrightError } from "../errors.js";
import { strictMapping } from "../settings/parse.js";

const names = z.array(z.string()).nullish();
const stages = z.array(z.enum(["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"])).nullish();

const groupResources = strictMapping({ group: z.string().nullish(), resources: names, resourceNames: names }).refine(
  ({ resources, resourceNames }) => resources?.length || !resourceNames?.length,
  "resourceNames needs resources",
);

const rule = strictMapping({
  level: z.enum(["None", "Metadata", "Request", "RequestResponse"]),
  users: names,
  userGroups: names,
  verbs: names,
  resources: z.array(groupResources).nullish(),
  namespaces: names,
  nonResourceURLs: z.array(z.string().regex(/^(\*|\/[^*]*\*?)$/, "must start with /, and may end with *")).nullish(),
  omitStages: stages,
  omitManagedFields: z.boolean().nullish(),
}).refine(
  ({ nonResourceURLs, resources, namespaces }) =>
    !nonResourceURLs?.length || !(resources?.length || namespaces?.length),
  "nonResourceURLs excludes resources and namespaces",
);

const policy = strictMapping({
  apiVersion: z.literal("audit.k8s.io/v1"),
  kind: z.literal("Policy"),
  metadata: z.unknown().optional(),
  rules: z.array(rule).min(1, "is empty"),
  omitStages: stages,
  omitManagedFields: z.boolean().nullish(),
});

export type Policy = z.output<typeof policy>;
type Rule = Policy["rules"][number];
type GroupResources = NonNullable<Rule["resources"]>[number];

/** The first rule that matches a request decides. */
export const DEFAULT_POLICY: Policy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  omitManagedFields: true,
  rules: [
    { level: "None", nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"] },
    // These are renewed every few seconds, and would soon push all else out of the log.
    {
      level: "None",
      verbs: ["get", "update"],
      namespaces: ["kube-system", "kube-node-lease"],
      resources: [{ group: "coordination.k8s.io", resources: ["leases"] }],
    },
    {
      level: "Request",
      verbs: ["create", "update", "patch", "delete", "deletecollection"],
      resources: [{ group: "rbac.authorization.k8s.io" }],
    },
    { level: "Metadata" },
  ],
};

/** The resources whose requests or responses hold a Secret or a token, each with the patterns that match it. */
const CONFIDENTIAL = [
  { group: "", resource: "secrets", patterns: ["secrets/*"] },
  { group: "", resource: "serviceaccounts/token", patterns: ["serviceaccounts/*", "*/token"] },
  { group: "authentication.k8s.io", resource: "tokenreviews", patterns: ["tokenreviews/*"] },
];

function confidentialIn({ group, resources, resourceNames }: GroupResources): GroupResources[] {
  return CONFIDENTIAL.filter((each) => group === "*" || each.group === (group ?? ""))
    .filter(
      ({ resource, patterns }) =>
        !resources?.length || resources.some((given) => [resource, "*", ...patterns].includes(given)),
    )
    .map((each) => ({ group: each.group, resources: [each.resource], ...(resourceNames && { resourceNames }) }));
}

/** Puts a rule before each that would log a confidential body. It logs those same requests without their bodies. */
export function withoutConfidentialBodies(given: Policy): Policy {
  const guarded = (each: Rule): Rule[] => {
    if (!each.level.startsWith("Request") || each.nonResourceURLs?.length) return [each];
    const resources = (each.resources?.length ? each.resources : [{ group: "*" }]).flatMap(confidentialIn);
    return resources.length > 0 ? [{ ...each, level: "Metadata", resources }, each] : [each];
  };
  return { ...given, rules: given.rules.flatMap(guarded) };
}

/** An API server does not start with a faulty policy, so the file is checked before any gets it. */
export function parsePolicy(text: string, file: string): Policy {
  const refusal = (reason: string): KubewrightError =>
    new KubewrightError({
      code: "bad-setting",
      message: `audit.policy_file: ${file} is not an audit policy: ${reason}`,
      advice: "Correct the file, or remove policy_file to get kubewright's policy. No machine was changed.",
      input: "audit",
    });
  let documents: unknown[];
  try {
    documents = yaml.loadAll(text).filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    throw refusal(`${error.reason}, in line ${error.mark.line + 1}`);
  }
  if (documents.length !== 1) throw refusal(`it must hold one YAML document, and holds ${documents.length}`);
  const { data, error } = policy.safeParse(documents[0]);
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  throw refusal(faults.join("; "));
}
