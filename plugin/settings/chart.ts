/** The properties of an Addon node that describe a Helm chart. */
import * as z from "zod";
import { setting } from "./define.js";
import { strictMapping } from "./parse.js";
import { atLeast, flag, matching, text } from "./values.js";

const name = text.refine(Boolean, "is empty");
const withoutLogin = text.refine(
  (given) => !/^\w+:\/\/[^/]*@/.test(given),
  "must not hold a login: give username and password_secret",
);

const valuesSource = strictMapping({
  file: name.optional().describe("A local file."),
  secret: name.optional().describe("The name of a secret."),
  path: matching(
    /^(?:\\\.|[^.[\]])+(?:\.(?:\\\.|[^.[\]])+)*$/,
    "must be keys with dots between them, such as db.password",
  )
    .optional()
    .describe("The one value that the text becomes, such as db.password. Without it, the text is YAML with values."),
}).refine(({ file, secret }) => Boolean(file) !== Boolean(secret), "needs exactly one of file and secret");

export const chartProperties = {
  chart: setting(withoutLogin, {
    default: "",
    description:
      "A Helm chart: a folder or archive such as ./charts/shop, a name in repo, an oci:// reference, or an archive's URL.",
  }),
  repo: setting(
    withoutLogin
      .refine((url) => !url || /^(https?|oci):\/\/[^\s/]/.test(url), "must be an http, https or oci URL")
      .transform((url) => url.replace(/\/+$/, "")),
    { default: "", description: "The URL of the repository that has the chart." },
  ),
  version: setting(matching(/^(v?\d+\.\d+\.\d+([-+][\w.+-]+)?)?$/, "must be one exact version, such as 1.2.3"), {
    default: "",
    description: "The version of a chart from a repository or a registry.",
  }),
  sha256: setting(matching(/^([0-9a-f]{64})?$/i, "must be 64 hexadecimal digits"), {
    default: "",
    description: "The checksum that the chart's archive must have.",
  }),
  username: setting(text, { default: "", description: "The user to log in as, at the repository or registry." }),
  password_secret: setting(text, { default: "", description: "The secret that holds that user's password or token." }),
  ca_file: setting(text, { default: "", description: "The certificate of the CA that signed that server's own." }),
  plain_http: setting(flag, { default: false, description: "Whether the registry speaks HTTP without TLS." }),
  values: setting(z.record(z.string(), z.unknown(), "must be a mapping"), {
    default: {},
    description: "The chart's values. They are laid over those of values_from.",
  }),
  values_from: setting(z.array(valuesSource), {
    default: [],
    description: "Files and secrets that hold values. A later one is laid over an earlier one.",
  }),
  wait: setting(flag, { default: true, description: "Whether Helm waits until the chart's workloads are ready." }),
  timeout: setting(
    atLeast(1).refine((seconds) => seconds <= 86_400, "must be a day at most"),
    {
      default: 300,
      description: "How many seconds Helm waits for the workloads, and for each hook.",
    },
  ),
};

export type ChartSettings = z.output<z.ZodObject<typeof chartProperties>>;

export function chartKind({ chart, repo }: ChartSettings): "local" | "repository" | "registry" | "url" | undefined {
  if (repo) return /^\w[\w./-]*$/.test(chart) ? (repo.startsWith("oci://") ? "registry" : "repository") : undefined;
  if (/^oci:\/\/[^\s/]+\/\S+$/.test(chart)) return "registry";
  if (/^https?:\/\/\S+$/.test(chart)) return "url";
  return /^(\/|(\.\.?|~)(\/|$))/.test(chart) ? "local" : undefined;
}

/** By key, why these settings do not go together. A value of false means that they do. */
export function chartFaults(settings: ChartSettings): Record<string, string | false> {
  const { chart, repo, version, sha256, username, password_secret, ca_file, plain_http, values, values_from } =
    settings;
  if (!chart) {
    const given = [repo, version, sha256, username, password_secret, ca_file, ...values_from, ...Object.keys(values)];
    return { chart: given.some(Boolean) && "is needed, because the add-on has a chart's settings" };
  }
  const kind = chartKind(settings);
  if (!kind) {
    const forms = `must be a path such as ./${chart}, an oci:// reference or an archive's URL, or else come with repo`;
    return { chart: repo ? "must be a chart's name, because repo is given" : forms };
  }
  const isPublished = kind === "repository" || kind === "registry";
  const hasTag = kind === "registry" && /[:@][^/]+$/.test(chart);
  const onlyPublished = "is only for a chart from a repository or a registry";
  return {
    version: version
      ? (!isPublished && onlyPublished) || (hasTag && "is in the chart's reference already")
      : isPublished && !hasTag && "is needed, so that the cluster changes only when the inputs do",
    username:
      (Boolean(username) && !isPublished && onlyPublished) || (!username && Boolean(password_secret) && "is needed"),
    password_secret: Boolean(username) && isPublished && !password_secret && "is needed with username",
    ca_file: Boolean(ca_file) && kind === "local" && "is only for a chart that is downloaded",
    plain_http: plain_http && kind !== "registry" && "is only for a chart from an OCI registry",
  };
}
