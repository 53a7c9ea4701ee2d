/** The Cluster's part of a restore: checks the source and every machine, and only then writes the plan. */
import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { checkClaims } from "../lifecycle/assign.js";
import { Cluster } from "../cluster/cluster.js";
import { frozenWarnings, type Member, membersOf, type RestorePlan } from "../cluster/record.js";
import { claimSecrets, secretName } from "../secrets/cluster-secrets.js";
import { validateSettings } from "../lifecycle/validate.js";
import { allFinished } from "../async/wait.js";
import { writeFile } from "../host/system/files.js";
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { snapshotIn } from "./archive.js";
import type { Cast } from "./casting.js";
import { fetchControlPlaneImages } from "./images.js";
import { describeLosses } from "./losses.js";
import { restoreMasterFiles } from "../kubeadm/master-files.js";
import { withOldLock } from "./old-lock.js";
import { fenceMaster } from "./old-masters.js";
import { compactTime } from "./restoration.js";
import { type Backup, surveyRestore } from "./survey.js";
import { checkSchedule } from "../kubeadm/snapshot-timer.js";
import { keptFolder, STAGE } from "../kubeadm/etcd-data.js";

/** Beyond any revision that a client has seen, even after an earlier restore of the same backup. */
function revisionBump(takenAt = Infinity): number {
  return 1e9 + Math.max(0, Math.round(Date.now() / 1000 - takenAt)) * 1e4;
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

function planFor({ ctx, record }: Cluster, casts: Cast[], seed: Cast, former: Member[], backup?: Backup): RestorePlan {
  const hostsThat = (...parts: Cast["part"][]): string[] =>
    casts.filter(({ part }) => parts.includes(part)).map(({ hostId }) => hostId);
  const standing = Object.entries(record.machines).filter(([hostId, { joined }]) => joined || hostId === seed.hostId);
  const names = new Set([...former, ...membersOf(record)].map(({ name }) => name));
  return {
    id: `${compactTime(new Date())}-${randomUUID().slice(0, 6)}`,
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

function describe({ hostId, pool, part }: Cast, plan: RestorePlan): string {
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
    ${writeFile({ path: `${STAGE}/files.sh`, content: restoreMasterFiles(manifest.files).text, mode: "0600" })}`;
  const input = (): Readable => Readable.from(snapshotIn(file, passphrase), { objectMode: false });
  await host.run("upload the snapshot", script, { input });
}

export async function beginRestore(cluster: Cluster): Promise<void> {
  const { ctx, pools, requested } = cluster;
  const survey = await surveyRestore(cluster);
  const { backup, record, casts, seed, former } = survey;

  // The cluster as it will be. It is only read, so it needs no instance.
  const draft = new Cluster(ctx, "", requested, pools, record);
  await validateSettings(draft);
  await checkCast(draft, casts, former);
  await checkSchedule(draft.node(seed.hostId)!);
  const plan = planFor(draft, casts, seed, former, backup);

  for (const warning of frozenWarnings(record, requested)) ctx.logger.warn(warning);
  if (record.version !== requested.kubernetes_version)
    ctx.logger.warn(`The data is of Kubernetes ${record.version}, so the cluster will run that release.`);
  for (const cast of casts)
    ctx.logger[cast.part === "vacant" ? "warn" : "info"](`${cast.address}: ${describe(cast, plan)}`);
  for (const loss of describeLosses(survey)) ctx.logger.warn(loss);
  if (survey.plan) return;

  const replacedMasters = draft.nodes("master").filter(({ hostId }) => plan.toClear.includes(hostId));
  await withOldLock(cluster, survey, async () => {
    await allFinished(replacedMasters.map(fetchControlPlaneImages));
    if (backup) await stage(cluster.host(seed.address), backup);
    await claimSecrets(cluster);
    await ctx.secrets.delete(secretName(cluster, "network_token"));
    await cluster.change((latest) => Object.assign(latest, record, { restore: plan, turns: {}, lock: latest.lock }));
  });
  await allFinished(survey.oldMasters.running.map(({ address }) => fenceMaster(cluster, address)));
}
