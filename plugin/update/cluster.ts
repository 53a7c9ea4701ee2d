/** The steps of the Cluster's update, and the checks that refuse an update before anything has changed. */
import type { Cluster } from "../cluster/cluster.js";
import { publish } from "../cluster/published.js";
import { type ClusterRecord, frozenInForce, membersOf } from "../cluster/record.js";
import { FROZEN } from "../settings/cluster.js";
import { KubewrightError } from "../errors.js";
import { checkSchedules } from "../backup/schedule.js";
import { applySet } from "../kubernetes/applied/apply.js";
import { setDrift } from "../kubernetes/applied/drift.js";
import { memberSets } from "../lifecycle/member-sets.js";
import { readSecret } from "../secrets/cluster-secrets.js";
import { because, differences } from "./compare.js";
import { type Step, stepIf } from "./drift.js";
import { kubeconfigSteps } from "./renewal.js";
import { storedSteps, workingMaster } from "./stored.js";
import { apiAnswers } from "./turn.js";
import { wantsCis } from "../hardening/cis.js";

export function checkMastersStay({ pools, record, requested }: Pick<Cluster, "pools" | "record" | "requested">): void {
  const masters = membersOf(record, "master").map(({ address }) => address);
  if (masters.length === 0 || (!requested.existing && pools.some(({ role }) => role === "master"))) return;
  throw new KubewrightError({
    code: "masters-dropped",
    message: `This deployment has the masters ${masters.join(", ")}, and the new blueprint makes no cluster of its own.`,
    advice: "To add workers, install that blueprint under another name with -d. No machine was changed.",
  });
}

/** Refuses a change to a frozen setting. An adopted cluster passes, since its values never came from the inputs. */
export function checkFrozenUnchanged({ record, requested }: Pick<Cluster, "record" | "requested">): void {
  if (!record.frozen || record.inherited) return;
  const frozen = frozenInForce(record, requested);
  const changed = FROZEN.filter((key) => frozen[key] !== requested[key]);
  if (changed.length === 0) return;
  throw new KubewrightError({
    code: "frozen-setting",
    message: changed.map((key) => `${key} cannot change on a running cluster: it has "${frozen[key]}".`).join("\n"),
    advice: "Put that back in the inputs. No machine was changed.",
    input: changed[0],
  });
}

export async function checkSecretPrefix(cluster: Cluster): Promise<void> {
  const { record, settings } = cluster;
  if (settings.existing || !record.initialised) return;
  const hash = await readSecret(cluster, "bootstrap_hash");
  if (hash && record.caHashes.includes(hash)) return;
  throw new KubewrightError({
    code: "frozen-setting",
    message: `The secret ${settings.secret_prefix}bootstrap_hash is not this cluster's, and secret_prefix cannot change.`,
    advice: "Put the former prefix back. If the secrets were deleted, `kubewright adopt` stores them again.",
    input: "secret_prefix",
  });
}

export async function clusterSteps(cluster: Cluster): Promise<Step[]> {
  const master = await workingMaster(cluster);
  if (master) await checkSchedules(master);
  const sets = master || (cluster.settings.existing && (await apiAnswers(cluster))) ? memberSets(cluster) : [];
  const steps = await Promise.all([
    master ? storedSteps(master) : [],
    ...sets.map(async (set) => stepIf(await setDrift(cluster, set), () => applySet(cluster, set))),
    Promise.resolve(cisSteps(cluster)),
    kubeconfigSteps(cluster),
    publishSteps(cluster),
  ]);
  return steps.flat();
}

/** The nodes' own updates apply the settings. The record is what `auto` falls back on. */
function cisSteps(cluster: Cluster): Step[] {
  const { initialised, cis = false } = cluster.record;
  const wanted = wantsCis(cluster);
  const changes = initialised && cis !== wanted ? [`note that the CIS settings are ${wanted ? "on" : "off"}`] : [];
  return stepIf(changes, () => cluster.change((record) => void (record.cis = wanted)));
}

async function publishSteps(cluster: Cluster): Promise<Step[]> {
  const { ctx, pools, record, settings } = cluster;
  const masters = pools.find(({ role }) => role === "master")?.settings;
  const masterSettings: Partial<ClusterRecord> = { masterLabels: masters?.labels, masterTaints: masters?.taints };
  const { published } = publish({ ...record, ...masterSettings }, settings, ctx.deploymentId);
  const reasons = differences((await ctx.readTarget(ctx.instance.id)).published, published);
  return stepIf(because("publish the cluster's settings", reasons), () =>
    cluster.change((each) => Object.assign(each, masterSettings)),
  );
}
