/** The bucket that `backups.s3` names, with its credentials, and the names of the archives in it. */
import type { Cluster } from "../cluster/cluster.js";
import type { ClusterRecord } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { regionOf } from "../settings/backups.js";
import { readCa } from "../settings/certificates.js";
import { readSource } from "../settings/sources.js";
import type { Signer } from "./signature.js";

export interface Bucket extends Signer {
  /** Such as s3://name/prefix/, for messages. */
  label: string;
  /** The scheme, host and port that requests go to. */
  origin: string;
  /** What precedes a key in a URL's path. It ends with a slash. */
  root: string;
  /** It is empty, or ends with a slash. */
  prefix: string;
  /** In PEM. If it is empty, the machine's own CAs are trusted. */
  ca: string;
}

/** After the prefix, an archive's key is SERIES/TIME-KEY.kwb, where KEY tells passphrases apart. */
export const ARCHIVE_FILE = "[0-9]{8}T[0-9]{6}Z-[0-9a-f]{8}[.]kwb";

/** The folder of this cluster's archives. */
export const seriesOf = ({ id, backupSeries = id }: Pick<ClusterRecord, "id" | "backupSeries">): string =>
  backupSeries.replace(/[^\w-]/g, "_");

export function badBackups(input: string, message: string, advice: string): KubewrightError {
  return new KubewrightError({ code: "bad-setting", message: `${input}: ${message}`, advice, input: "backups" });
}

async function readKey({ ctx }: Cluster, name: string, secret: string): Promise<string> {
  const input = `backups.s3.${name}`;
  const key = (await readSource(ctx, input, { secret })).trim();
  if (/^[!-~]+$/.test(key)) return key;
  throw badBackups(input, `the secret "${secret}" is not a key: it is empty, or not one word.`, "Store the key alone.");
}

export async function bucketOf(cluster: Cluster): Promise<Bucket> {
  const { s3 } = cluster.settings.backups;
  if (!s3) throw badBackups("backups.s3", "is not set.", "Give the storage's endpoint and bucket in the inputs.");
  const { endpoint, bucket, prefix, path_style } = s3;
  return {
    label: `s3://${bucket}/${prefix}`,
    origin: path_style ? endpoint : endpoint.replace("://", `://${bucket}.`),
    root: path_style ? `/${bucket}/` : "/",
    prefix,
    region: regionOf(s3),
    accessKey: await readKey(cluster, "access_key_secret", s3.access_key_secret),
    secretKey: await readKey(cluster, "secret_key_secret", s3.secret_key_secret),
    ca: await readCa(cluster.ctx, "backups.s3", s3),
  };
}

const ADVICE: [RegExp, string][] = [
  [/NoSuchBucket/, "Create the bucket, or correct backups.s3.bucket."],
  [/InvalidAccessKeyId/, "Check the secret that backups.s3.access_key_secret names."],
  [/SignatureDoesNotMatch/, "Check the secret that backups.s3.secret_key_secret names."],
  [/AccessDenied/, "Allow this key to list the bucket, and to put, get and delete objects under the prefix."],
  [/AuthorizationHeaderMalformed|Redirect|Region|HTTP 30\d/, "Set backups.s3.region and endpoint to the bucket's own."],
  [/RequestTimeTooSkewed/, "Set the machine's clock right."],
  [/certificate/i, "Check the endpoint's name, and give its CA in backups.s3.ca_file."],
  [/lacks (curl|openssl)/, "Install that program on the masters."],
  [/before a restore/, "Run `kubewright heal`, which fences an old master. If this one is right, delete that object."],
  [/HTTP request to an HTTPS/, "Write backups.s3.endpoint with https."],
  [
    /key to the Secrets/,
    "Copy that file from another master. If none has it, save the Secrets with kubectl before an API server restarts.",
  ],
  [/etcd/, "See `kubewright status`."],
];

export function backupFailed(message: string, host?: string): KubewrightError {
  const withoutUrls = message.replace(/\S+:\/\/\S+/g, "");
  const advice =
    ADVICE.find(([pattern]) => pattern.test(withoutUrls))?.[1] ??
    "Check backups.s3, and that the masters can reach the storage.";
  return new KubewrightError({ code: "backup-failed", host, message, advice });
}
