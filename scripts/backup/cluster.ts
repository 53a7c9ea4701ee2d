import { sendsBackups } from "../../plugin/backup/backup-timer.js";
import { seriesOf } from "../../plugin/backup/bucket.js";
import { chooseFile, fetchNewSnapshot, healthyMaster } from "../../plugin/backup/fetch.js";
import * as inputs from "../../plugin/backup/inputs.js";
import { sendBackup, shareRecord } from "../../plugin/backup/schedule.js";
import { type Cluster, clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";

/** Puts an etcd snapshot and the keys into one encrypted archive: in a file, or else in the bucket. The cluster is not changed. */
export default async function backup(ctx: Context): Promise<{ file: string }> {
  const cluster = await clusterOf(ctx);
  const request = inputs.readRequest(cluster);
  if (request.from_survivor || request.from_s3 || request.from_snapshot)
    throw inputs.badRequest("from_survivor, from_s3 and from_snapshot are parameters of restore.", "Leave them out.");
  const file = await (request.file ? toFile(cluster, request) : toBucket(cluster, request));
  const written = { execution: ctx.executionId, file };
  if (!request.plan)
    await ctx.updateTarget(cluster.instanceId, (properties) => void (properties.last_backup = written));
  return { file };
}

async function toFile(cluster: Cluster, request: inputs.Request): Promise<string> {
  const { logger, deploymentId } = cluster.ctx;
  const passphrase = await inputs.passphraseFor(cluster, request);
  inputs.checkPassphrase(passphrase);
  const file = await chooseFile(request.file, deploymentId);
  const node = await healthyMaster(cluster);
  if (request.plan) {
    logger.info(`Would take a snapshot on ${node.member.address}, and write it with the keys to ${file}`);
    return file;
  }
  logger.info(`Taking a snapshot on ${node.member.address}`);
  const { snapshot } = await fetchNewSnapshot(node, { file, passphrase });
  logger.info(`Wrote and verified ${file}, with ${(snapshot.bytes / 1e6).toFixed(1)} MB of etcd's data`);
  return file;
}

async function toBucket(cluster: Cluster, request: inputs.Request): Promise<string> {
  const { ctx, settings, record } = cluster;
  const { s3 } = settings.backups;
  if (!s3 || !sendsBackups(cluster) || request.passphrase_file || request.passphrase_secret)
    throw inputs.noArchiveNamed();
  const folder = `s3://${s3.bucket}/${s3.prefix}${seriesOf(record)}/`;
  const node = await healthyMaster(cluster);
  ctx.logger.info(`${request.plan ? "Would send" : "Sending"} an archive from ${node.member.address} to ${folder}`);
  if (request.plan) return folder;
  await shareRecord(cluster);
  const file = `${folder}${await sendBackup(node, "now")}`;
  ctx.logger.info(`Sent ${file}`);
  return file;
}
