/** When a machine may be updated. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { hasControl, onMaster, unlessApiDown } from "../kubernetes/kubectl.js";
import { isLarge } from "../kubernetes/nodes.js";
import { Sharing } from "../async/sharing.js";
import { KubewrightError } from "../errors.js";
import { checkApi } from "../kubeadm/control-plane.js";
import { membershipIn, printMembership } from "../kubeadm/membership.js";
import { sh } from "../ssh/shell.js";
import { inRollingTurn } from "./rolling.js";
import { applySteps, type Step } from "./drift.js";

const membershipReads = new Sharing<string>();

/** A broken machine is left out and does not fail the update, which may bring the spare that heal needs for it. */
export async function canUpdate({ member, host, cluster }: ClusterNode): Promise<boolean> {
  if (member.maintenance === "stopped") return false;
  if (member.unfinished === "upgrade") {
    cluster.ctx.logger.error(`${member.address} is left alone until its upgrade is finished.`);
    return false;
  }
  const unreachable = await host.probe({ strict: true });
  const read = (): Promise<string> => host.run("look at its membership", printMembership);
  const key = `${cluster.ctx.executionId} ${member.address}`;
  const membership = unreachable ? undefined : membershipIn(await membershipReads.ask(key, read));
  if (!unreachable && (!member.joined || membership === "member")) return true;
  const why = unreachable ? `does not answer (${unreachable})` : "is not in the cluster";
  cluster.ctx.logger.error(`${member.address} ${why}, so it is neither checked nor updated. Run \`kubewright heal\`.`);
  return false;
}

const PROBES_AT_ONCE = 8;

/** With every machine skipped, an update would find no changes, and store settings that reach nothing. */
export async function checkSomeMemberAnswers(cluster: Cluster): Promise<void> {
  const hosts = cluster.nodes().flatMap(({ member, host }) => (member.maintenance === "stopped" ? [] : [host]));
  if (hosts.length === 0) return;
  const probeErrors: (string | undefined)[] = [];
  while (probeErrors.length < hosts.length) {
    const batch = hosts.slice(probeErrors.length, probeErrors.length + PROBES_AT_ONCE);
    probeErrors.push(...(await Promise.all(batch.map((host) => host.probe({ strict: true })))));
    if (probeErrors.includes(undefined)) return;
  }
  throw new KubewrightError({
    code: "ssh-unreachable",
    message: `No machine of the cluster answers. The first: ${probeErrors[0]}.`,
    advice: "Check that the machines are up, and that ssh.port and ssh.bastion are right. Nothing was changed.",
  });
}

const apiChecks = new Sharing<string | undefined>();
/** Each worker of a large cluster asks, so there a yes holds for a moment. */
const YES_MS = 5000;
let lastYes = { executionId: "", at: 0 };

/** Whether an API server is ready. An update also runs without one, since it may be what repairs it. */
export async function apiAnswers(cluster: Cluster): Promise<boolean> {
  const { executionId } = cluster.ctx;
  if (!cluster.record.initialised || !(await hasControl(cluster))) return false;
  if (isLarge(cluster) && lastYes.executionId === executionId && Date.now() - lastYes.at < YES_MS) return true;
  const ready = sh`${checkApi} || { echo 'kubewright: no API server is ready' >&2; exit 1; }`;
  const ask = (): Promise<string | undefined> =>
    unlessApiDown(onMaster(cluster, "ask the API", ready, { patienceSeconds: 30 }));
  const answers = (await apiChecks.ask(executionId, ask)) !== undefined;
  if (answers) lastYes = { executionId, at: Date.now() };
  return answers;
}

/** Whether the objects of an add-on can be compared now. If not, it logs why. */
export async function canCompare(cluster: Cluster, id: string): Promise<boolean> {
  if (await apiAnswers(cluster)) return true;
  // A deployment that was given no kubeconfig never compares objects.
  const level = (await hasControl(cluster)) ? "error" : "warn";
  cluster.ctx.logger[level](`No API server can be asked, so ${id} is neither checked nor updated.`);
  return false;
}

/** Applies the steps in this machine's turn. They are computed again then, because the wait may have been long. */
export async function updateInTurn(node: ClusterNode, stepsOf: (node: ClusterNode) => Promise<Step[]>): Promise<void> {
  const isDue = node.cluster.ctx.retryNumber > 0 || node.member.unfinished === "update";
  if (!isDue && (await stepsOf(node)).length === 0) return;
  await inRollingTurn(node, "update", async () => applySteps(await stepsOf(node)));
}
