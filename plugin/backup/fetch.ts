/** Fetches a snapshot and the keys from a healthy master into an archive. */
import { randomUUID } from "node:crypto";
import { access, constants, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { KubewrightError, messageOf } from "../errors.js";
import { ENCRYPTED_PREFIX, KEY_FILE } from "../hardening/keyring.js";
import { SNAPSHOTS } from "../host/system/snapshots.js";
import { readEtcd } from "../kubeadm/etcd.js";
import { missingKeys } from "../kubeadm/master-files.js";
import { defineManifest, recordText, SNAPSHOT_MANIFESTS } from "../kubeadm/snapshot-manifest.js";
import { withSnapshot } from "../kubeadm/snapshot.js";
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { compactTime, type Manifest, parseManifest, unwritable, writeArchive } from "./archive.js";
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

async function fetchArchive(
  host: Host,
  snapshot: string,
  text: string,
  { file, passphrase }: Archive,
): Promise<Manifest> {
  const manifest = parseManifest(`The snapshot on ${host.address}`, text);
  const missing = missingKeys(manifest.files);
  if (missing.length > 0) {
    throw new KubewrightError({
      code: "keys-missing",
      host: host.address,
      message: `A restore would need ${missing.join(", ")}, which this master lacks.`,
      advice: "Copy them from another master, or from where the CA is kept.",
    });
  }
  const fetched = new PassThrough().on("error", () => undefined);
  const fetching = host.download("fetch the snapshot", snapshot, fetched).catch((error: unknown) => {
    fetched.destroy(error as Error);
  });
  try {
    await writeArchive(file, passphrase, manifest, fetched, host.signal);
  } finally {
    fetched.destroy();
    await fetching;
  }
  return manifest;
}

export function fetchNewSnapshot(node: ClusterNode, archive: Archive): Promise<Manifest> {
  return withSnapshot(node, (snapshot, manifest) => fetchArchive(node.host, snapshot, manifest, archive));
}

/** A snapshot that an earlier release saved has no manifest, and gets the master's keys and release as they are now. */
export async function fetchStoredSnapshot(cluster: Cluster, host: Host, name: string, archive: Archive): Promise<void> {
  const snapshot = `${SNAPSHOTS}/${name}`;
  const stored = sh`cat ${`${SNAPSHOT_MANIFESTS}/${name}.json`} 2>/dev/null || true`;
  let manifest = await host.run("read the snapshot's manifest", stored);
  if (!manifest) {
    if (!cluster.record.initialised) {
      throw new KubewrightError({
        code: "not-installed",
        message: `${name} was saved by an earlier release, and does not say which cluster it is of.`,
        advice: "Restore it with the deployment that runs the cluster, or run `kubewright adopt` first.",
      });
    }
    host.logger.warn(`${name} was saved without its keys, so those that ${host.address} has now are used.`);
    // Encryption may have been turned on since, and kubewright's key file reads no plain Secret.
    const script = sh`${defineManifest}
      with_keys true
      grep -qaF ${`${ENCRYPTED_PREFIX}key-`} ${snapshot} || keys=$(printf '%s\n' "$keys" | grep -vF ${`:${KEY_FILE}`})
      manifest ${snapshot} ${recordText(cluster)}`;
    manifest = await host.run("read the keys", script);
  }
  await fetchArchive(host, snapshot, manifest, archive);
}
