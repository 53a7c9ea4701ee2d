/** The inputs of backup and restore. */
import * as z from "zod";
import type { Cluster } from "../cluster/cluster.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { KubewrightError } from "../errors.js";
import { expandHome } from "../home.js";
import { parseSettings } from "../settings/parse.js";
import { readSource } from "../settings/sources.js";

const schema = z.object({
  plan: z.boolean().default(false),
  file: z.string().default("").transform(expandHome),
  passphrase_file: z.string().default(""),
  passphrase_secret: z.string().default(""),
  from_survivor: z.boolean().default(false),
});

export interface Archive {
  file: string;
  passphrase: string;
}

export function badRequest(message: string, advice: string): KubewrightError {
  return new KubewrightError({ code: "bad-parameters", message, advice });
}

/** A restore from a surviving master has no archive. */
export async function readRequest(cluster: Cluster): Promise<{ plan: boolean; archive?: Archive }> {
  const { ctx } = cluster;
  const { plan, file, passphrase_file, passphrase_secret, from_survivor } = parseSettings(schema, ctx.inputs);
  if (!hasStackedEtcd(cluster)) {
    throw new KubewrightError({
      code: "etcd-not-ours",
      message: "This cluster's etcd does not run on masters of this deployment.",
      advice: "Back it up and restore it with its own tools, and keep a copy of a master's /etc/kubernetes/pki.",
    });
  }
  if (from_survivor) {
    if (file) throw badRequest("file and from_survivor exclude each other.", "Give one.");
    return { plan };
  }
  if (!file) throw badRequest("No archive is named.", "Give --file, which is the parameter file.");
  if (Boolean(passphrase_file) === Boolean(passphrase_secret))
    throw badRequest("An archive needs one passphrase.", "Give either --passphrase-file or --passphrase-secret.");
  const input = passphrase_file ? "passphrase_file" : "passphrase_secret";
  const text = await readSource(ctx, input, { file: passphrase_file, secret: passphrase_secret });
  return { plan, archive: { file, passphrase: text.replace(/[\r\n]+$/, "") } };
}
