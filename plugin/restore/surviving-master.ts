/** Finds the master whose data a cluster without quorum is rebuilt from. */
import type { Cluster } from "../cluster/cluster.js";
import { joinedMasters } from "../cluster/record.js";
import { pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { printRevision } from "../kubeadm/etcd-data.js";
import { inspectMachines, type Inspections } from "./inspect.js";

function noSurvivor(message: string): KubewrightError {
  return new KubewrightError({
    code: "no-survivor",
    message,
    advice: "Check master_hosts, or restore a backup with --file. No machine was changed.",
  });
}

async function refuseQuorum(cluster: Cluster, candidates: string[], inspections: Inspections): Promise<void> {
  const anyQuorum = (found: Inspections): boolean => candidates.some((address) => found.get(address)?.hasQuorum);
  // Where a majority is up, it may only be holding an election.
  const couldAgree = candidates.length > joinedMasters(cluster.record).length / 2;
  const again = async (): Promise<boolean> => anyQuorum(await inspectMachines(cluster, candidates));
  if (anyQuorum(inspections) || (couldAgree && (await pollFor(cluster.ctx.signal, 60, again)))) {
    throw new KubewrightError({
      code: "quorum-intact",
      message: "etcd has quorum, so there is nothing to rebuild.",
      advice: "Run `kubewright heal` to replace lost masters. No machine was changed.",
    });
  }
  const unasked = candidates.find((address) => inspections.get(address)?.etcdUnasked);
  if (!couldAgree || !unasked) return;
  throw new KubewrightError({
    code: "quorum-intact",
    host: unasked,
    message: `etcd may have quorum. It runs here, but could not be asked: ${inspections.get(unasked)?.etcdUnasked}.`,
    advice: "Mend that, or stop etcd on this master. No machine was changed.",
  });
}

async function mostRecent(cluster: Cluster, candidates: string[]): Promise<string> {
  if (candidates.length === 1) return candidates[0]!;
  const ranked = await Promise.all(
    candidates.map(async (address) => {
      const { stdout } = await cluster.host(address).attempt("read etcd's revision", printRevision);
      const revision = new Answers(stdout).number("revision");
      cluster.ctx.logger.info(`${address} ${revision ? `has revision ${revision}` : "has no readable data"}`);
      return { address, revision };
    }),
  );
  const [best] = ranked.sort((a, b) => b.revision - a.revision);
  if (best?.revision) return best.address;
  throw noSurvivor(`etcd's data cannot be read on any of ${candidates.join(", ")}.`);
}

export async function chooseSurvivingMaster(
  cluster: Cluster,
  inspections: Inspections,
  { quick = false } = {},
): Promise<{ address: string; id: string; version: string }> {
  const { record, pools } = cluster;
  const listed = pools.filter(({ role }) => role === "master").flatMap(({ machines }) => machines);
  const masters = [...listed, ...joinedMasters(record)].map(({ address }) => address);
  const found = [...inspections].flatMap(([address, { marker, hasData, membership, version }]) => {
    const ours = marker && (!record.initialised || marker.cluster === record.id);
    const current = masters.includes(address) && !record.replaced.some((old) => old.address === address);
    return ours && current && hasData && membership === "member" ? [{ address, id: marker.cluster, version }] : [];
  });
  const addresses = found.map(({ address }) => address);
  if (found.length === 0) throw noSurvivor("No master that answers holds this cluster's data.");
  if (new Set(found.map(({ id }) => id)).size > 1)
    throw noSurvivor(`${addresses.join(", ")} are masters of different clusters.`);
  if (quick) return found[0]!;
  // A restore that stopped halfway may have brought quorum back itself.
  if (!record.restore?.pending.length) await refuseQuorum(cluster, addresses, inspections);
  const chosen = await mostRecent(cluster, addresses);
  return found.find(({ address }) => address === chosen)!;
}
