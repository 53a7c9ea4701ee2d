/** The inputs that harden the control plane. */
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { setting } from "./define.js";
import { strictMapping } from "./parse.js";
import { atLeast, flag, matching, scalar, text, words } from "./values.js";

/** `auto` is on for a new cluster, and leaves a running one as it is. */
export const onOffOrAuto = z
  .preprocess(
    (value) => flag.safeParse(value).data ?? value,
    z.literal(["auto", true, false], "must be true, false or auto"),
  )
  .meta({ enum: ["auto", true, false] });

const auditOptions = strictMapping({
  policy_file: text.optional().describe("An audit policy of your own, in place of kubewright's."),
  max_size: atLeast(1).prefault(100).describe("The size in megabytes at which the log is rotated."),
  keep: atLeast(1).prefault(10).describe("How many rotated logs to keep."),
  max_age: atLeast(1).prefault(30).describe("How many days to keep a rotated log."),
});

export type Audit = z.output<typeof auditOptions>;

const audit = z
  .unknown()
  .transform((value, check): Audit | false => {
    const given = flag.safeParse(value).data ?? value;
    if (given === false) return false;
    const { data, error } = auditOptions.safeParse(given === true ? {} : given);
    for (const { code, path, message } of error?.issues ?? []) {
      const isWrongKind = code === "invalid_type" && path.length === 0;
      check.addIssue({ code: "custom", path, message: isWrongKind ? "must be true, false or a mapping" : message });
    }
    return data ?? z.NEVER;
  })
  .meta({ anyOf: [{ type: "boolean" }, z.toJSONSchema(auditOptions, { io: "input", target: "draft-7" })] });

const oneLine = matching(/^[^\r\n]*$/, "must be one line");
const prefix = oneLine.refine((given) => !given.startsWith("system:"), "must not start with system:");
const isIssuer = (url: string): boolean => /^https:\/\/[^\s?#@]+$/.test(url) && URL.canParse(url);
const ALGORITHMS = ["RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"] as const;

const oidcOptions = strictMapping({
  issuer_url: text
    .refine(isIssuer, "must be an https:// URL without a login, a query or a fragment")
    .optional()
    .describe("The provider's URL, exactly as its tokens name it."),
  client_id: oneLine.optional().describe("The client that tokens must be issued for."),
  username_claim: oneLine.refine(Boolean, "is empty").prefault("sub").describe("The claim that names the user."),
  username_prefix: prefix.prefault("oidc:").describe("What is put before each user's name."),
  groups_claim: oneLine.prefault("groups").describe("The claim that lists the user's groups."),
  groups_prefix: prefix.prefault("oidc:").describe("What is put before each group's name."),
  required_claims: z
    .record(z.string().regex(/^[^=\s]+$/), scalar.pipe(z.string().regex(/^[^\r\n]*$/, "must be one line")))
    .prefault({})
    .describe("Claims that a token must have, with their values."),
  signing_algorithms: words
    .pipe(z.array(z.enum(ALGORITHMS, `must be among ${ALGORITHMS.join(", ")}`)).min(1, "is empty"))
    .prefault(["RS256"])
    .describe("The algorithms that tokens may be signed with."),
  ca_file: text.optional().describe("The certificate of the CA that signed the provider's, if it is a private one."),
  ca_secret: text.optional().describe("The secret that holds that certificate."),
  wait: flag
    .prefault(true)
    .describe(
      "Whether a master must reach the provider when it starts. Turn it off for one that runs in this cluster.",
    ),
});

const oidc = oidcOptions.check(({ value, issues }) => {
  const refuse = (message: string): void => void issues.push({ code: "custom", message, input: value });
  const { issuer_url, client_id, ca_file, ca_secret } = value;
  if (!(issuer_url && client_id) && !isDeepStrictEqual(value, oidcOptions.parse({})))
    refuse("needs both issuer_url and client_id");
  if (ca_file && ca_secret) refuse("takes only one of ca_file and ca_secret");
});

export const hardeningShape = {
  encrypt_secrets: setting(onOffOrAuto, {
    default: "auto",
    type: "any",
    description:
      "Whether Secrets are encrypted in etcd. With auto, a new cluster encrypts them, and a running one stays as it is.",
  }),
  audit: setting(audit, {
    default: false,
    type: "any",
    description: "Whether each master keeps an audit log: true, or a mapping with a policy or limits of your own.",
  }),
  oidc: setting(oidc, { default: {}, description: "An OpenID Connect provider whose tokens log in to the cluster." }),
  cis_defaults: setting(onOffOrAuto, {
    default: "auto",
    type: "any",
    description:
      "Whether to apply the CIS benchmark's settings that break no workload. With auto, a new cluster gets them, and a running one stays as it is.",
  }),
};
