/** What a restore would start from, and what it would do with each machine. It changes nothing. */
import { randomUUID } from "node:crypto";
import { type Manifest, verifyArchive } from "../backup/archive.js";
import { seriesOf } from "../backup/bucket.js";
import type { Archive } from "../backup/inputs.js";
import type { Cluster } from "../cluster/cluster.js";
import { type ClusterRecord, frozenOf, type Member, membersOf } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { parseJson } from "../json.js";
import { RECORD_COPY } from "../kubeadm/timers.js";
import { checkSecretsFree } from "../secrets/cluster-secrets.js";
import { DEFAULTS } from "../settings/cluster.js";
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { type Assignment, assignMachines, type RestoreState } from "./assignments.js";
import { inspectMachines, type Inspections, inspectUnlisted } from "./inspect.js";
import { isMasterOf, isSeparateCopy, mastersIn } from "./old-masters.js";
import type { RestoreSource } from "./source.js";
import { chooseSurvivingMaster } from "./surviving-master.js";
import { hardeningOfBackup } from "../hardening/recorded.js";

export type Backup = Archive & { manifest: Manifest };

export interface RestoreSurvey {
  plan: boolean;
  backup?: Backup;
  /** The record of the restored cluster. Its machines are still those of before. */
  record: ClusterRecord;
  inspections: Inspections;
  assignments: Assignment[];
  firstMaster: Assignment;
  /** The members that the deployment or the backup knows. */
  former: Member[];
  /** The masters that will not be in the restored cluster. */
  oldMasters: { running: Member[]; unreachable: Member[] };
}

async function openBackup({ ctx, record }: Cluster, archive: Archive): Promise<Backup> {
  const manifest = await verifyArchive(archive.file, archive.passphrase, ctx.signal);
  const { deployment, takenAt, record: saved } = manifest;
  const taken = new Date(takenAt * 1000).toISOString();
  ctx.logger.info(`${archive.file} is sound: ${deployment}, Kubernetes ${saved.version}, taken ${taken}`);
  if (record.id === saved.id || membersOf(record).length === 0) return { ...archive, manifest };
  throw new KubewrightError({
    code: "foreign-backup",
    message: `This is a backup of another cluster (${saved.id}) than the one that ${ctx.deploymentId} runs.`,
    advice: "Choose another deployment with -d, or uninstall this one first. No machine was changed.",
  });
}

/** The data fixes the version and the address ranges. The inputs may move the endpoint. */
function recordFor(cluster: Cluster, { record: saved, files }: Manifest): ClusterRecord {
  const { record, requested } = cluster;
  const { id, version, packageVersion, inherited, networkApplied, addons } = saved;
  const { virtual_ip, control_plane_endpoint } = requested;
  // A backup that is older than a frozen setting was taken with its default.
  const frozen = {
    ...frozenOf(saved.frozen ? DEFAULTS : requested),
    ...saved.frozen,
    virtual_ip,
    control_plane_endpoint,
  };
  // A copy must neither add to the archives of the cluster that it was made from, nor prune them.
  const ofCopy = isSeparateCopy(cluster, saved) ? { replaced: [], backupSeries: randomUUID() } : {};
  const base = record.initialised ? record : { ...saved, machines: record.machines, ...ofCopy };
  const severalMasters = cluster.pools.some(({ role, hosts }) => role === "master" && hosts.length > 1);
  const needsBalancers = severalMasters && !inherited && !virtual_ip && !control_plane_endpoint;
  // The data and the workers may each still be set up for balancers.
  const balanced = [needsBalancers, record.balanced, saved.balanced].includes(true) ? { balanced: true } : {};
  return structuredClone({
    ...base,
    ...balanced,
    ...hardeningOfBackup(saved, files),
    id,
    version,
    packageVersion,
    inherited,
    networkApplied,
    addons,
    frozen,
  });
}

/** A copy has the id of its original, so only the master's own record tells which folder of the bucket is theirs. */
async function backupSeriesOn(host: Host): Promise<string> {
  const text = await host.run("read the master's record", sh`[ ! -e ${RECORD_COPY} ] || cat ${RECORD_COPY}`);
  const { record } = (parseJson(text) ?? {}) as Partial<Manifest>;
  return record ? seriesOf(record) : randomUUID();
}

async function sourceOf(
  cluster: Cluster,
  backup: Backup | undefined,
  inspections: Inspections,
  quick: boolean,
): Promise<Pick<RestoreState, "from"> & { record: ClusterRecord }> {
  if (backup) return { record: recordFor(cluster, backup.manifest), from: { takenAt: backup.manifest.takenAt } };
  const { address, id, version } = await chooseSurvivingMaster(cluster, inspections, { quick });
  const record = structuredClone(cluster.record);
  if (!record.initialised) {
    const frozen = frozenOf(cluster.requested);
    const backupSeries = await backupSeriesOn(cluster.host(address));
    Object.assign(record, { id, version, initialised: true, networkApplied: true, frozen, backupSeries });
  }
  return { record, from: { survivor: address } };
}

/** A deployment that ran the cluster knows its masters better than an older backup does. */
function knownMasters(cluster: Cluster, saved: ClusterRecord | undefined): Member[] {
  const ofBackup = saved && !cluster.record.initialised && !isSeparateCopy(cluster, saved) ? mastersIn(saved) : [];
  const all = [...ofBackup, ...mastersIn(cluster.record)];
  return [...new Map(all.map((master) => [master.address, master])).values()];
}

/** With `quick`, each machine is asked once, and surviving masters are not compared by revision. */
export async function surveyRestore(
  cluster: Cluster,
  { plan, archive }: RestoreSource,
  { quick = false } = {},
): Promise<RestoreSurvey> {
  const { pools } = cluster;
  const backup = archive && (await openBackup(cluster, archive));
  await checkSecretsFree(cluster);
  const saved = backup?.manifest.record;
  const listed = [...pools.flatMap(({ machines }) => machines), ...membersOf(cluster.record)];
  const addresses = [...new Set(listed.map(({ address }) => address))];
  const masters = knownMasters(cluster, saved);
  const unlisted = masters.map(({ address }) => address).filter((address) => !addresses.includes(address));
  const [own, others] = await Promise.all([
    inspectMachines(cluster, addresses, { quick }),
    inspectUnlisted(cluster, unlisted),
  ]);
  const inspections = new Map([...own, ...others]);

  const { record, from } = await sourceOf(cluster, backup, inspections, quick);
  const { assignments, firstMaster } = assignMachines({ pools, record, inspections, from });
  const left = masters.filter(
    (old) => !assignments.some(({ address, action }) => address === old.address && action !== "vacant"),
  );
  const oldMasters = {
    running: left.filter(({ address }) => isMasterOf(record.id, inspections.get(address))),
    unreachable: left.filter(({ address }) => !inspections.has(address)),
  };

  const former = [...membersOf(cluster.record), ...(saved ? membersOf(saved) : [])];
  const lost = former.filter(({ address }) => addresses.includes(address) && !inspections.has(address));
  const aside = [...lost, ...oldMasters.running, ...oldMasters.unreachable, ...record.replaced];
  const byAddress = new Map(aside.map((old) => [old.address, { ...old, joined: false }]));
  record.replaced = [...byAddress.values()].filter(
    (old) => !assignments.some(({ address }) => address === old.address),
  );
  return { plan, backup, record, inspections, assignments, firstMaster, former, oldMasters };
}
