import { addonOf } from "../../plugin/addons/addon-node.js";
import { ingressOf } from "../../plugin/addons/ingress.js";
import { servicePorts, servicesOn } from "../../plugin/addons/services.js";
import { checkClaims, planClaims } from "../../plugin/lifecycle/assign.js";
import { type Cluster, clusterOf } from "../../plugin/cluster/cluster.js";
import { locateExisting } from "../../plugin/lifecycle/existing.js";
import { wantedLabelsAndTaints } from "../../plugin/kubernetes/labels.js";
import { checkSecretsFree } from "../../plugin/secrets/cluster-secrets.js";
import { validateSettings } from "../../plugin/lifecycle/validate.js";
import type { Context, Drift } from "../../plugin/context.js";
import { suppliedFiles } from "../../plugin/kubeadm/supplied-files.js";
import { validateConfiguration } from "../../plugin/kubeadm/validate.js";
import { describeRelease } from "../../plugin/helm/release.js";
import { isA } from "../../plugin/cluster/pools.js";
import { checkOrResume } from "../../plugin/adopt/first-install.js";
import { wantsEncryption } from "../../plugin/hardening/encryption.js";
import { sendsBackups } from "../../plugin/backup/backup-timer.js";
import { checkTimers } from "../../plugin/backup/schedule.js";

/** Checks the settings and all machines as an install would, and says what it would do where. It changes nothing. */
export default async function plan(ctx: Context): Promise<Drift[]> {
  const cluster = await clusterOf(ctx);
  const { settings } = cluster;
  await validateSettings(cluster);
  // The record is changed only in memory, so that the machines can be described as members.
  if (settings.existing) Object.assign(cluster.record, await locateExisting(cluster));
  else await checkSecretsFree(cluster);
  cluster.record.servicePorts = servicePorts(cluster);
  const members = await checkOrResume(cluster, () => checkClaims(cluster, planClaims(cluster)));
  Object.assign(cluster.record.machines, members);
  await validateConfiguration(cluster);
  await checkTimers(cluster, "list");

  const first = cluster.nodes("master")[0];
  const software = {
    packages: "install containerd and the packages of",
    bundle: "install, from the bundle, containerd and",
    preinstalled: "use the preinstalled containerd and",
  }[settings.install_from];
  const files = { master: await suppliedFiles(cluster, "master"), worker: await suppliedFiles(cluster, "worker") };
  const machines = cluster.nodes().map((node) => {
    const { member, hostId } = node;
    const { labels, taints } = wantedLabelsAndTaints(node);
    const changes = [
      `${software} Kubernetes ${settings.kubernetes_version}`,
      "configure the kernel, the firewall and containerd",
      ...files[member.role].map(({ path }) => `write ${path}`),
      `${hostId === first?.hostId ? "initialise the cluster" : "join"} as the ${member.role} ${member.name} (${member.nodeAddress})`,
      ...Object.entries(labels).map(([key, value]) => `set label ${key}=${value}`),
      ...taints.map(({ key, effect }) => `set taint ${key}:${effect}`),
    ];
    return { machine: member.address, changes };
  });
  return [...machines, { changes: await inCluster(cluster) }];
}

async function inCluster(cluster: Cluster): Promise<string[]> {
  const { ctx, settings } = cluster;
  const changes = settings.existing || settings.network === "none" ? [] : [`apply the ${settings.network} network`];
  changes.push(...servicesOn(cluster).map(({ name }) => `apply ${name}`));
  if (wantsEncryption(cluster)) changes.unshift("encrypt Secrets in etcd");
  for (const node of (await ctx.deployment()).nodes) {
    const set = isA(node, "Ingress")
      ? ingressOf(cluster, node)
      : isA(node, "Addon")
        ? await addonOf(cluster, node)
        : undefined;
    if (set?.release) changes.push(`install the ${describeRelease(set.release)}`);
    if (set?.objects.length) changes.push(`apply ${set.id} (${set.objects.length} objects)`);
  }
  if (sendsBackups(cluster)) changes.push(`send a backup now, and then on the schedule ${settings.backups.schedule}`);
  return changes;
}
