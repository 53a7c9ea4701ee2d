/** What a first install would do on which machine. */
import { addonOf } from "../addons/addon-node.js";
import { ingressOf } from "../addons/ingress.js";
import { checkClaims, planClaims } from "../lifecycle/assign.js";
import type { Cluster } from "../cluster/cluster.js";
import { locateExisting } from "../lifecycle/existing.js";
import { wantedLabelsAndTaints } from "../kubernetes/labels.js";
import { checkSecretsFree } from "../secrets/cluster-secrets.js";
import { validateSettings } from "../lifecycle/validate.js";
import type { Drift } from "../context.js";
import { suppliedFiles } from "../kubeadm/supplied-files.js";
import { validateConfiguration } from "../kubeadm/validate.js";

/** The record is changed only in memory, so that the machines can be described as members. */
export async function planInstall(cluster: Cluster): Promise<Drift[]> {
  const { settings, record } = cluster;
  await validateSettings(cluster);
  if (settings.existing) Object.assign(record, await locateExisting(cluster));
  else await checkSecretsFree(cluster);
  Object.assign(record.machines, await checkClaims(cluster, planClaims(cluster)));
  await validateConfiguration(cluster);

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
  for (const node of (await ctx.deployment()).nodes) {
    const isA = (type: string): boolean => node.typeHierarchy.includes(`cloudify.nodes.kubeadm.${type}`);
    const set = isA("Ingress") ? ingressOf(cluster, node) : isA("Addon") ? await addonOf(cluster, node) : undefined;
    if (set?.objects.length) changes.push(`apply ${set.id} (${set.objects.length} objects)`);
  }
  return changes;
}
