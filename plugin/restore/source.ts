/** Turns whatever a restore starts from into an archive on this machine, so that all further steps are the same. */
import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { chooseBackup, listSnapshots, ownSeries } from "../backup/catalog.js";
import { fetchStoredSnapshot } from "../backup/fetch.js";
import { type Archive, badRequest, passphraseFor, readRequest, type Request } from "../backup/inputs.js";
import { openStorage } from "../backup/storage.js";
import type { Cluster } from "../cluster/cluster.js";

/** A restore from a surviving master has no archive. */
export interface RestoreSource {
  plan: boolean;
  archive?: Archive;
}

async function fromBucket(cluster: Cluster, request: Request, folder: string): Promise<Archive> {
  const storage = await openStorage(cluster);
  const passphrase = await passphraseFor(cluster, request);
  const { name, bytes } = chooseBackup(storage.archives, request.from_s3, ownSeries(cluster), `in ${storage.label}`);
  cluster.ctx.logger.info(`Downloading ${storage.label}${name}, ${(bytes / 1e6).toFixed(1)} MB`);
  const file = join(folder, basename(name));
  await storage.download(name, file);
  return { file, passphrase };
}

/** The snapshot is encrypted as it arrives, under a passphrase that ends with this operation. */
async function fromMaster(cluster: Cluster, request: Request, folder: string): Promise<Archive> {
  const snapshots = await listSnapshots(cluster);
  const { name, machine } = chooseBackup(snapshots, request.from_snapshot, ownSeries(cluster), "on the masters");
  cluster.ctx.logger.info(`Fetching ${name} from ${machine}`);
  const archive = { file: join(folder, `${name}.kwb`), passphrase: randomUUID() };
  await fetchStoredSnapshot(cluster, cluster.host(machine!), name, archive);
  return archive;
}

export async function withSource<T>(cluster: Cluster, use: (source: RestoreSource) => Promise<T>): Promise<T> {
  const request = readRequest(cluster);
  const { plan, file, from_s3, from_snapshot, from_survivor } = request;
  if (from_survivor) return use({ plan });
  if (file) return use({ plan, archive: { file, passphrase: await passphraseFor(cluster, request) } });
  if (!from_s3 && !from_snapshot)
    throw badRequest("There is nothing to restore from.", "Give file, from_s3, from_snapshot or from_survivor.");
  const folder = await mkdtemp(join(tmpdir(), "kubewright-restore-"));
  try {
    return await use({ plan, archive: await (from_s3 ? fromBucket : fromMaster)(cluster, request, folder) });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
