/** The inputs of backup and restore. */
import * as z from "zod";
import type { Cluster } from "../cluster/cluster.js";
import type { Context } from "../context.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { KubewrightError } from "../errors.js";
import { expandHome } from "../home.js";
import { parseSettings } from "../settings/parse.js";
import { readSource, type Source } from "../settings/sources.js";

const SHORTEST_PASSPHRASE = 8;

const schema = z.object({
  plan: z.boolean().default(false),
  file: z.string().default("").transform(expandHome),
  passphrase_file: z.string().default(""),
  passphrase_secret: z.string().default(""),
  from_survivor: z.boolean().default(false),
  from_s3: z.string().default(""),
  from_snapshot: z.string().default(""),
});

export type Request = z.output<typeof schema>;

export interface Archive {
  file: string;
  passphrase: string;
}

export function badRequest(message: string, advice: string): KubewrightError {
  return new KubewrightError({ code: "bad-parameters", message, advice });
}

export function readRequest(cluster: Cluster): Request {
  const request = parseSettings(schema, cluster.ctx.inputs);
  if (!hasStackedEtcd(cluster)) {
    throw new KubewrightError({
      code: "etcd-not-ours",
      message: "This cluster's etcd does not run on masters of this deployment.",
      advice: "Back it up and restore it with its own tools, and keep a copy of a master's /etc/kubernetes/pki.",
    });
  }
  const sources = (["file", "from_s3", "from_snapshot", "from_survivor"] as const).filter((name) => request[name]);
  if (sources.length > 1) throw badRequest(`${sources.join(" and ")} exclude each other.`, "Give one.");
  return request;
}

export const noArchiveNamed = (): KubewrightError =>
  badRequest("No archive is named.", "Give --file, which is the parameter file.");

/** What an editor adds to a file is no part of it, so the same passphrase can also be typed. */
export async function readPassphrase(ctx: Context, input: string, source: Source): Promise<string> {
  return (await readSource(ctx, input, source)).replace(/^\uFEFF|[\r\n]+$/g, "");
}

/** The one that the request names, or else that of the scheduled backups. */
export async function passphraseFor({ ctx, settings }: Cluster, request: Request): Promise<string> {
  const { passphrase_file: file, passphrase_secret: secret } = request;
  if (!file && !secret && settings.backups.s3)
    return readPassphrase(ctx, "backups.passphrase_secret", { secret: settings.backups.passphrase_secret });
  if (Boolean(file) === Boolean(secret))
    throw badRequest("An archive needs one passphrase.", "Give either --passphrase-file or --passphrase-secret.");
  return readPassphrase(ctx, file ? "passphrase_file" : "passphrase_secret", { file, secret });
}

/** For a new archive. */
export function checkPassphrase(passphrase: string): void {
  if (passphrase.length >= SHORTEST_PASSPHRASE) return;
  throw badRequest(
    `The passphrase has fewer than ${SHORTEST_PASSPHRASE} characters.`,
    "The archive holds the cluster's keys: make one with `openssl rand -base64 24`.",
  );
}
