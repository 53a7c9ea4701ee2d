/** The input `backups`: when the masters send an archive, and where. */
import * as z from "zod";
import { setting } from "./define.js";
import { strictMapping } from "./parse.js";
import { atLeast, flag, matching, text } from "./values.js";

/** The schedule of a cluster that restores from the bucket, but sends nothing by itself. */
export const NEVER = "never";

const secretName = text.refine(Boolean, "is empty");

function originOf(given: string): string | undefined {
  const full = given.includes("://") ? given : `https://${given}`;
  if (!URL.canParse(full)) return undefined;
  const { protocol, origin, href, hostname } = new URL(full);
  const isPlain = /^https?:$/.test(protocol) && href === `${origin}/` && /^([\w.-]+|\[[\da-f:.]+\])$/.test(hostname);
  return isPlain ? origin : undefined;
}

const endpoint = text
  .refine((given) => originOf(given), {
    error: "must be a URL with no path, such as https://s3.eu-west-1.amazonaws.com",
    abort: true,
  })
  .transform((given) => originOf(given)!);

/** These characters need no escape in a URL or in XML. A dot alone would be read as part of a path. */
const prefix = matching(/^[\w./-]*$/, "may hold only letters, digits, dots, dashes, underscores and slashes")
  .refine((given) => !/(^|\/)\.\.?(\/|$)/.test(given), "must not have . or .. as a folder")
  .transform((given) => given.replace(/^\/+/, "").replace(/\/+|(?<=[^/])$/g, "/"));

const s3 = strictMapping({
  endpoint: endpoint.describe("The URL of the storage, without the bucket."),
  bucket: matching(/^[a-z\d][\w.-]*$/i, "must be the name of a bucket, with no slash").describe(
    "The bucket, which must exist.",
  ),
  region: matching(/^[\w-]*$/, "must be the name of a region, such as eu-west-1")
    .prefault("")
    .describe("The bucket's region. The default is the one in an AWS endpoint, or else us-east-1."),
  prefix: prefix.prefault("").describe("The folder in the bucket."),
  access_key_secret: secretName.prefault("s3_access_key").describe("The secret that holds the access key's id."),
  secret_key_secret: secretName.prefault("s3_secret_key").describe("The secret that holds the secret key."),
  ca_file: text.optional().describe("The certificate of the storage's CA, if that is not a public one."),
  ca_secret: text.optional().describe("The secret that holds that certificate."),
  path_style: flag.prefault(true).describe("Whether the bucket goes in the URL's path, and not in its host name."),
})
  .refine(({ ca_file, ca_secret }) => !(ca_file && ca_secret), "takes either ca_file or ca_secret")
  .refine(
    ({ path_style, endpoint }) => path_style || !/\/\/(\[|[\d.]+(:|$))/.test(endpoint),
    "path_style must be true where the endpoint is an IP address",
  );

const DEFAULTS = { schedule: "daily", keep: 14, passphrase_secret: "backup_passphrase" };

const backups = strictMapping({
  schedule: matching(/^[\w *:.,/~+-]+$/, `must be a systemd calendar time, such as daily, or ${NEVER}`)
    .prefault(DEFAULTS.schedule)
    .describe(`When to send one, as a systemd calendar time, or ${NEVER}.`),
  keep: atLeast(1).prefault(DEFAULTS.keep).describe("How many to keep in the bucket."),
  passphrase_secret: secretName
    .prefault(DEFAULTS.passphrase_secret)
    .describe("The secret that holds the archives' passphrase."),
  s3: s3.optional().describe("The storage. Giving it turns backups on."),
});

/** With its defaults filled in, `{schedule: daily}` could not be told from `{}`. */
const needsStorage = (given: unknown, { issues }: z.core.ParsePayload): unknown => {
  const keys = typeof given === "object" && given !== null ? Object.keys(given) : [];
  if (keys.length > 0 && keys.every((key) => key in DEFAULTS))
    issues.push({ code: "custom", path: ["s3"], message: "is needed, with an endpoint and a bucket", input: given });
  return given;
};

export const backupsSetting = setting(z.preprocess(needsStorage, backups), {
  default: {},
  description: "Encrypted archives that the masters send to S3-compatible storage on a schedule.",
});

export type S3Settings = z.output<typeof s3>;

export function regionOf({ region, endpoint }: S3Settings): string {
  const inName = /[/.]s3(?:-fips)?[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com/.exec(
    endpoint,
  );
  return region || (inName?.[1] ?? "us-east-1");
}
