/** The Cluster's part of a restore: checks the source and every machine, and only then writes the plan. */
import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { checkClaims } from "../cluster/assign.js";
import { Cluster } from "../cluster/cluster.js";
import { withLock } from "../cluster/lock.js";
import { type ClusterRecord, frozenOf, frozenWarnings, type Member, membersOf } from "../cluster/record.js";
import { checkSecretsFree, claimSecrets, secretName } from "../cluster/secrets.js";
import { validateSettings } from "../cluster/validate.js";
import { KubewrightError } from "../errors.js";
import { writeFile } from "../host/files.js";
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { snapshotIn, verifyArchive } from "./archive.js";
import { type Cast, castMachines, type Scene } from "./casting.js";
import { readRequest, type Request } from "./inputs.js";
import type { Manifest } from "./manifest.js";
import { writeMasterFiles } from "./master-files.js";
import { keptFolder, type Restoration, STAGE } from "./restoration.js";
import { sight, type Sightings } from "./sighting.js";
import { chooseSurvivor } from "./survivor.js";
import { checkSchedule } from "./timer.js";

type Backup = NonNullable<Request["archive"]> & { manifest: Manifest };

/** Beyond any revision that a client has seen, even after an earlier restore of the same backup. */
function revisionBump(takenAt = Infinity): number {
  return 1e9 + Math.max(0, Math.round(Date.now() / 1000 - takenAt)) * 1e4;
}

async function openBackup({ ctx, record }: Cluster, archive: NonNullable<Request["archive"]>): Promise<Backup> {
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
function recordFor({ record, requested }: Cluster, saved: ClusterRecord): ClusterRecord {
  const { id, version, packageVersion, inherited, networkApplied, addons } = saved;
  const { virtual_ip, control_plane_endpoint } = requested;
  const frozen = { ...frozenOf(requested), ...saved.frozen, virtual_ip, control_plane_endpoint };
  const base = record.initialised ? record : { ...saved, machines: record.machines };
  return structuredClone({ ...base, id, version, packageVersion, inherited, networkApplied, addons, frozen });
}

async function sourceOf(
  cluster: Cluster,
  backup: Backup | undefined,
  sightings: Sightings,
): Promise<Pick<Scene, "from"> & { record: ClusterRecord }> {
  if (backup) return { record: recordFor(cluster, backup.manifest.record), from: { takenAt: backup.manifest.takenAt } };
  const { address, id, version } = await chooseSurvivor(cluster, sightings);
  const record = structuredClone(cluster.record);
  if (!record.initialised)
    Object.assign(record, {
      id,
      version,
      initialised: true,
      networkApplied: true,
      frozen: frozenOf(cluster.requested),
    });
  return { record, from: { survivor: address } };
}

/** Puts the cast into the draft's record. Only machines that are not known to run as they should are checked. */
async function checkCast(draft: Cluster, casts: Cast[], former: Member[]): Promise<void> {
  const known = (address: string): Member | undefined => former.find((member) => member.address === address);
  const staying = casts.filter(({ part, address }) => (part === "keep" || part === "vacant") && known(address));
  const memberFor = ({ hostId, address, pool }: Cast) => [hostId, { ...known(address)!, pool: pool.name }] as const;
  draft.record.machines = Object.fromEntries(staying.map(memberFor));
  const claims = casts.filter((cast) => !staying.includes(cast));
  const checked = await checkClaims(
    draft,
    claims.map(({ hostId, pool, address, part }) => ({
      hostId,
      pool,
      machine: draft.machine(address),
      rebuilt: part !== "keep",
    })),
  );
  Object.assign(draft.record.machines, checked);
  for (const { hostId, address, part, pool } of casts) {
    const member = draft.record.machines[hostId]!;
    // The seed counts as joined once it serves the restored data.
    if (part !== "vacant" || pool.role === "master") member.joined = pool.role === "worker" && part === "keep";
    if (part === "reset" && known(address)?.adopted) member.adopted = true;
  }
}

function planFor({ ctx, record }: Cluster, casts: Cast[], seed: Cast, former: Member[], backup?: Backup): Restoration {
  const hostsThat = (...parts: Cast["part"][]): string[] =>
    casts.filter(({ part }) => parts.includes(part)).map(({ hostId }) => hostId);
  const standing = Object.entries(record.machines).filter(([hostId, { joined }]) => joined || hostId === seed.hostId);
  const names = new Set([...former, ...membersOf(record)].map(({ name }) => name));
  return {
    id: `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${randomUUID().slice(0, 6)}`,
    execution: ctx.executionId,
    source: backup ? "archive" : "survivor",
    seed: seed.hostId,
    seeded: false,
    revisionBump: revisionBump(backup?.manifest.takenAt),
    toClear: hostsThat("reset"),
    rebuild: hostsThat("reset", "new"),
    vacant: hostsThat("vacant"),
    pending: hostsThat("keep", "reset", "new"),
    staleNodes: [...names].filter((name) => !standing.some(([, member]) => member.name === name)),
  };
}

function describe({ hostId, pool, part }: Cast, plan: Restoration): string {
  const kept = `keep its data in ${keptFolder(plan)}`;
  const last = hostId === plan.seed ? "restore the backup there" : `join it as a ${pool.role}`;
  if (part === "vacant") return `gone, and ${pool.name} has no spare: add one and heal, or scale in`;
  if (part === "new") return `prepare it, and ${last}`;
  if (part === "reset") return `${pool.role === "master" ? `${kept}, ` : ""}reset it, and ${last}`;
  return pool.role === "master" ? `${kept}, and rebuild etcd from that` : "restart its kubelet; its containers stay";
}

/** Done before any machine is reset, so that a full disk or a bad link stops the restore while that is harmless. */
async function stage(host: Host, { file, passphrase, manifest }: Backup): Promise<void> {
  host.logger.info(`Uploading the snapshot to ${host.address}`);
  const script = sh`umask 077; mkdir -p ${STAGE}; cd ${STAGE}
    cat >snapshot.db && [ "$(sha256sum <snapshot.db | cut -c1-64)" = ${manifest.snapshot.sha256} ] ||
      { rm -f snapshot.db; echo 'The snapshot did not arrive whole.' >&2; exit 1; }
    ${writeFile({ path: `${STAGE}/files.sh`, content: writeMasterFiles(manifest.files).text, mode: "0600" })}`;
  const input = (): Readable => Readable.from(snapshotIn(file, passphrase), { objectMode: false });
  await host.run("upload the snapshot", script, { input });
}

export async function beginRestore(cluster: Cluster): Promise<void> {
  const { ctx, pools, requested } = cluster;
  const request = await readRequest(cluster);
  const backup = request.archive && (await openBackup(cluster, request.archive));
  await checkSecretsFree(cluster);
  const listed = [...pools.flatMap(({ machines }) => machines), ...membersOf(cluster.record)];
  const addresses = [...new Set(listed.map(({ address }) => address))];
  const sightings = await sight(cluster, addresses);
  const { record, from } = await sourceOf(cluster, backup, sightings);

  // The cluster as it will be. It is only read, so it needs no instance.
  const draft = new Cluster(ctx, "", requested, pools, record);
  await validateSettings(draft);
  const { casts, seed } = castMachines({ pools, record, sightings, from });
  const former = [...membersOf(cluster.record), ...(backup ? membersOf(backup.manifest.record) : [])];
  await checkCast(draft, casts, former);
  await checkSchedule(draft.place(seed.hostId)!);
  const lost = former.filter(({ address }) => addresses.includes(address) && !sightings.has(address));
  const setAside = new Map([...lost, ...record.replaced].map((old) => [old.address, { ...old, joined: false }]));
  record.replaced = [...setAside.values()].filter((old) => !casts.some(({ address }) => address === old.address));
  const plan = planFor(draft, casts, seed, former, backup);

  for (const warning of frozenWarnings(record, requested)) ctx.logger.warn(warning);
  if (record.version !== requested.kubernetes_version)
    ctx.logger.warn(`The data is of Kubernetes ${record.version}, so the cluster will run that release.`);
  for (const cast of casts)
    ctx.logger[cast.part === "vacant" ? "warn" : "info"](`${cast.address}: ${describe(cast, plan)}`);
  if (request.plan) return;

  const commit = async (): Promise<void> => {
    if (backup) await stage(cluster.host(seed.address), backup);
    await claimSecrets(cluster);
    await ctx.secrets.delete(secretName(cluster, "network_token"));
    await cluster.change((latest) => Object.assign(latest, record, { restore: plan, turns: {}, lock: latest.lock }));
  };
  // Without quorum nobody can hold the lock, and halfway through a restore the lock is the backup's own.
  await (backup && !cluster.record.restore?.pending.length ? withLock(cluster, commit) : commit());
}
