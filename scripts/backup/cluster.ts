import { chooseFile, fetchArchive, healthyMaster } from "../../plugin/backup/fetch.js";
import { badRequest, readRequest } from "../../plugin/backup/inputs.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { withSnapshot } from "../../plugin/kubeadm/snapshot.js";

const SHORTEST_PASSPHRASE = 8;

/** Fetches an etcd snapshot and the keys into one encrypted archive, and verifies it. The cluster is not changed. */
export default async function backup(ctx: Context): Promise<{ file: string }> {
  const cluster = await clusterOf(ctx);
  const { logger, deploymentId } = ctx;
  const { plan, archive } = await readRequest(cluster);
  if (!archive) throw badRequest("from_survivor is a parameter of restore.", "Leave it out.");
  if (archive.passphrase.length < SHORTEST_PASSPHRASE) {
    const message = `The passphrase has fewer than ${SHORTEST_PASSPHRASE} characters.`;
    throw badRequest(message, "The archive holds the cluster's keys: make one with `openssl rand -base64 24`.");
  }
  const file = await chooseFile(archive.file, deploymentId);
  const node = await healthyMaster(cluster);
  if (plan) {
    logger.info(`Would take a snapshot on ${node.member.address}, and write it with the keys to ${file}`);
    return { file };
  }
  logger.info(`Taking a snapshot on ${node.member.address}`);
  const manifest = await withSnapshot(node, (snapshot) => fetchArchive(node, snapshot, { ...archive, file }));
  const written = { execution: ctx.executionId, file };
  await ctx.updateTarget(cluster.instanceId, (properties) => void (properties.last_backup = written));
  logger.info(`Wrote and verified ${file}, with ${(manifest.snapshot.bytes / 1e6).toFixed(1)} MB of etcd's data`);
  return { file };
}
