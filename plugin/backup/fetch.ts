/** Fetches a snapshot and the keys from a healthy master into an archive. */
import { randomUUID } from "node:crypto";
import { access, constants, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { KubewrightError, messageOf } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { readEtcd } from "../kubeadm/etcd.js";
import { missingKeys, parseMasterFiles, printMasterFiles, printVersion } from "../kubeadm/master-files.js";
import { sh } from "../ssh/shell.js";
import { compactTime, type Manifest, unwritable, withoutExecutionState, writeArchive } from "./archive.js";
import type { Archive } from "./inputs.js";

/** A folder gets a file with a new name. An earlier backup is never overwritten. */
export async function chooseFile(given: string, deployment: string): Promise<string> {
  const found = await stat(given).catch(() => undefined);
  if (found && !found.isDirectory()) throw unwritable(given, "it exists already");
  const time = compactTime(new Date());
  const file =
    found || given.endsWith("/") ? join(given, `${deployment}-${time}-${randomUUID().slice(0, 6)}.kwb`) : given;
  await access(dirname(file), constants.W_OK).catch((error: unknown) => {
    throw unwritable(file, messageOf(error));
  });
  return file;
}

export async function healthyMaster(cluster: Cluster): Promise<ClusterNode> {
  if (!cluster.record.initialised)
    throw new KubewrightError({ code: "not-installed", message: "There is no cluster yet.", advice: "Run install." });
  const via = (await readEtcd(cluster))?.via;
  const node = cluster.nodes("master").find(({ member }) => member.address === via?.address);
  if (node) return node;
  throw new KubewrightError({
    code: "quorum-lost",
    message: "No etcd member is healthy, so no snapshot can be taken.",
    advice: "Run `kubewright heal`. If most masters are gone for good: kubewright restore --from-survivor",
  });
}

async function readManifest({ cluster, host }: ClusterNode, snapshot: string): Promise<Manifest> {
  const script = sh`stat -L -c 'bytes %s' ${snapshot}; stat -L -c 'time %Y' ${snapshot}
    echo "sha256 $(sha256sum <${snapshot} | cut -c1-64)"
    ${printVersion}
    ${printMasterFiles}`;
  const output = await host.run("read the keys", script);
  const [answers, files] = [new Answers(output), parseMasterFiles(output)];
  const missing = missingKeys(files);
  if (missing.length > 0) {
    throw new KubewrightError({
      code: "keys-missing",
      host: host.address,
      message: `A restore would need ${missing.join(", ")}, which this master lacks.`,
      advice: "Copy them from another master, or from where the CA is kept.",
    });
  }
  const record = withoutExecutionState(cluster.record);
  record.version = answers.text("version") || record.version;
  return {
    takenAt: answers.number("time"),
    deployment: cluster.ctx.deploymentId,
    snapshot: { bytes: answers.number("bytes"), sha256: answers.text("sha256") },
    files,
    record,
  };
}

export async function fetchArchive(
  node: ClusterNode,
  snapshot: string,
  { file, passphrase }: Archive,
): Promise<Manifest> {
  const manifest = await readManifest(node, snapshot);
  const fetched = new PassThrough().on("error", () => undefined);
  const fetching = node.host.download("fetch the snapshot", snapshot, fetched).catch((error: unknown) => {
    fetched.destroy(error as Error);
  });
  try {
    await writeArchive(file, passphrase, manifest, fetched, node.cluster.ctx.signal);
  } finally {
    fetched.destroy();
    await fetching;
  }
  return manifest;
}
