/** The parameters of an upgrade, what must hold before it changes a machine, and what it would destroy. */
import * as z from "zod";
import semver from "semver";
import { allFinished } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { kubeletVersionOf } from "../health/status.js";
import { ASK_ONCE } from "../kubernetes/drain-losses.js";
import { KubewrightError, unlessFails } from "../errors.js";
import { type KubeNode, listNodes, nodeOf } from "../kubernetes/nodes.js";
import { parseSettings } from "../settings/parse.js";
import { flag, kubernetesVersion } from "../settings/values.js";
import { checkCanDrain, downtimeLosses } from "../update/downtime.js";
import { editedAddons, editedFiles } from "./edits.js";
import { checkSkew, chooseForUpgrade, STOPS } from "./skew.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { checkEtcdStep, checkKubeletFlags, checkRoomToUpgrade } from "../host/checks/upgrade.js";
import { checkCanRun, type Target } from "../host/readiness.js";
import { clusterConfiguration } from "../kubeadm/config.js";
import { sh } from "../ssh/shell.js";

const schema = z.object({
  plan: flag.default(false),
  version: kubernetesVersion,
  stop_after: z.enum(STOPS, "must be masters or canary").default(""),
});

export function upgradeOptions({ ctx, requested }: Cluster): z.output<typeof schema> {
  return parseSettings(schema, { ...ctx.inputs, version: ctx.inputs.version || requested.kubernetes_version });
}

export const withKubelets = (cluster: Cluster, nodes: KubeNode[]): (ClusterNode & { kubelet?: string })[] =>
  cluster.nodes().map((node) => ({ ...node, kubelet: kubeletVersionOf(nodeOf(nodes, node.member)) }));

export async function lossesOnNodes(cluster: Cluster, nodes: ClusterNode[], version: string): Promise<string[]> {
  const found = await allFinished([
    downtimeLosses(nodes),
    ...nodes.map(editedFiles),
    ...(version === cluster.settings.kubernetes_version ? [] : [editedAddons(cluster)]),
  ]);
  return found.flat();
}

/** What the upgrade's drains destroy, and the edits by hand that kubeadm discards. */
export async function upgradeLosses(cluster: Cluster): Promise<string[]> {
  const { version, stop_after } = upgradeOptions(cluster);
  checkSkew(cluster.settings.kubernetes_version, version);
  await checkCanDrain(cluster);
  const nodes = await unlessFails(listNodes(cluster, ASK_ONCE));
  if (!nodes) return ["No API server answers, so the pods and the edits by hand that would be lost cannot be named."];
  return lossesOnNodes(cluster, chooseForUpgrade(withKubelets(cluster, nodes), version, stop_after), version);
}

/** A kubelet must never be newer than the API server, which is not ours to upgrade. */
export async function checkServerVersion(cluster: Cluster, version: string): Promise<void> {
  const answer = await onMaster(cluster, "read the API's version", sh`kubectl get --raw /version`);
  const { gitVersion } = JSON.parse(answer) as { gitVersion: string };
  if (semver.minor(gitVersion) >= semver.minor(version)) return;
  throw new KubewrightError({
    code: "version-skew",
    message: `The control plane runs ${gitVersion}, so its workers cannot run ${version}.`,
    advice: "Upgrade the control plane first. No machine was changed.",
  });
}

const etcdSettings = z.object({ etcd: z.object({ local: z.object({ imageTag: z.string().min(1) }) }) });

function targetOf({ cluster, member, pool, host }: ClusterNode, version: string): Target {
  const spec = hostSpec(cluster, pool, version);
  const etcdTag = etcdSettings.safeParse(clusterConfiguration(cluster)).data?.etcd.local.imageTag;
  return {
    host,
    spec,
    ownRuntime: member.adopted,
    check: (facts) => [
      ...checkRoomToUpgrade(facts, spec),
      ...checkKubeletFlags(facts, spec),
      ...checkEtcdStep(facts, version, etcdTag),
    ],
  };
}

/** Refuses, in one report, every fault of these machines that the new version would meet. It changes nothing. */
export async function checkSoftwareAtHand(nodes: ClusterNode[], version: string): Promise<void> {
  const [first] = nodes;
  if (!first) return;
  await checkCanRun(
    first.cluster.ctx,
    nodes.map((node) => targetOf(node, version)),
  );
}
