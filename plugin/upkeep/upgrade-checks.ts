/** What must hold, beyond the skew and the cluster's health, before an upgrade changes a machine. */
import semver from "semver";
import * as z from "zod";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { KubewrightError } from "../errors.js";
import { checkEtcdStep, checkKubeletFlags, checkRoomToUpgrade } from "../host/checks/upgrade.js";
import { checkCanRun, type Target } from "../host/readiness.js";
import { clusterConfiguration } from "../kubeadm/config.js";
import { sh } from "../ssh/shell.js";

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
