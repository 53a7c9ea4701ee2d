import semver from "semver";
import { z } from "zod";
import { takeSnapshot } from "../backup/snapshot.js";
import type { Cluster, Place } from "../cluster/cluster.js";
import { onMaster } from "../cluster/control.js";
import { cordonedByUs } from "../cluster/drain.js";
import { hasStackedEtcd } from "../cluster/etcd.js";
import { withLock } from "../cluster/lock.js";
import { awaitNode, type KubeNode, listNodes, nodeOf } from "../cluster/nodes.js";
import { hostSpec } from "../cluster/spec.js";
import { ensureContainerd, fetchImages, installKubernetes } from "../host/software.js";
import { publishMaster } from "../kubeadm/admin.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { recordGenerated } from "../kubeadm/membership.js";
import { runKubeadm } from "../kubeadm/run.js";
import { parseSettings } from "../settings/parse.js";
import { flag, kubernetesVersion } from "../settings/values.js";
import { lines, sh } from "../ssh/shell.js";
import { checkFitForUpkeep, drainUnlessAlone, inRollingTurn, returnToService } from "./rolling.js";
import { checkSkew } from "./skew.js";
import { KubewrightError } from "../errors.js";

const schema = z.object({ plan: flag, version: kubernetesVersion, stop_after: z.enum(["", "masters", "canary"]) });

export function upgradeOptions({ ctx, requested }: Cluster): z.output<typeof schema> {
  return parseSettings(schema, { ...ctx.inputs, version: ctx.inputs.version || requested.kubernetes_version });
}

const versionOf = (node: KubeNode): string => node.status.nodeInfo.kubeletVersion.replace(/^v/, "");

/** Our cordon is lifted last, so a node that still has it was interrupted. */
const isDone = (node: KubeNode | undefined, version: string): boolean => !!node && versionOf(node) === version && !cordonedByUs(node);

/** Checks that the upgrade may run, says what it will do, and saves etcd's data first. */
export async function beginUpgrade(cluster: Cluster): Promise<void> {
  const { plan, version, stop_after } = upgradeOptions(cluster);
  const { logger } = cluster.ctx;
  const running = cluster.settings.kubernetes_version;
  checkSkew(running, version);
  const nodes = await listNodes(cluster);
  checkSkew(running, version, nodes.map(versionOf));
  if (cluster.settings.existing) await checkServerVersion(cluster, version);
  const due = (role: "master" | "worker"): Place[] => cluster.places(role).filter(({ member }) => !isDone(nodeOf(nodes, member), version));
  const workers = due("worker").slice(0, { masters: 0, canary: 1, "": Infinity }[stop_after]);
  const places = [...due("master"), ...workers];
  if (places.length === 0) logger.info(`Nothing to upgrade to ${version}`);
  else await checkFitForUpkeep(cluster);
  for (const { member } of places) logger.info(`${member.address}: ${plan ? "would upgrade" : "will upgrade"} this ${member.role} to ${version}`);
  if (plan) return;
  await withLock(cluster, async () => {
    const [master] = cluster.places("master");
    if (master && version !== running && hasStackedEtcd(cluster)) {
      logger.info(`Saved etcd's data as ${await takeSnapshot(master, `before-${version}`)} on ${master.member.address}`);
    }
    await cluster.change((record) => void (record.upgrading = places.map(({ hostId }) => hostId)));
  });
}

/** A kubelet must never be newer than the API server, which is not ours to upgrade. */
async function checkServerVersion(cluster: Cluster, version: string): Promise<void> {
  const { gitVersion } = JSON.parse(await onMaster(cluster, "read the API's version", sh`kubectl get --raw /version`)) as { gitVersion: string };
  if (semver.minor(gitVersion) >= semver.minor(version)) return;
  throw new KubewrightError({
    code: "version-skew",
    message: `The control plane runs ${gitVersion}, so its workers cannot run ${version}.`,
    advice: "Upgrade the control plane first. No machine was changed.",
  });
}

/** kubeadm goes first: it removes flags that the new kubelet would refuse. */
async function runKubeadmUpgrade(place: Place, version: string): Promise<void> {
  const { cluster, member, pool, host } = place;
  const spec = hostSpec(cluster, pool, version);
  const { packageVersion } = await installKubernetes(cluster.ctx, host, spec, ["kubeadm"]);
  await fetchImages(cluster.ctx, host, spec);
  const first = member.role === "master" && cluster.record.version !== version;
  const words = first ? ["apply", "--yes", `v${version}`] : ["node"];
  host.logger.info(`Running kubeadm upgrade ${words[0]}`);
  await runKubeadm(place, "kubeadm upgrade", lines([sh`kubeadm upgrade ${words}`, recordGenerated]));
  await cluster.change((record) => Object.assign(record, { version, packageVersion }));
  if (member.role === "master") await awaitControlPlane(place, { steady: 3 });
}

export async function upgradeNode(place: Place): Promise<void> {
  const { cluster, hostId, member, pool, host } = place;
  const { plan, version } = upgradeOptions(cluster);
  if (plan || !cluster.record.upgrading?.includes(hostId)) return;
  await inRollingTurn(place, "upgrade", async () => {
    if (versionOf(await awaitNode(place)) !== version) {
      await runKubeadmUpgrade(place, version);
      await drainUnlessAlone(place);
      const spec = hostSpec(cluster, pool, version);
      await installKubernetes(cluster.ctx, host, spec, ["kubelet", "kubectl"]);
      if (!member.adopted) await ensureContainerd(cluster.ctx, host, spec);
      await host.run("restart the kubelet", sh`systemctl daemon-reload; systemctl restart kubelet`);
    }
    await returnToService(place);
    if (member.role === "master") await publishMaster(place);
    host.logger.info(`Runs ${version}`);
  });
}
