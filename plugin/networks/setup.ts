/** Sets up the chosen network, in the cluster and on the nodes. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { type ManagedFile, restartPending, unitsOf, writeChanged } from "../host/system/files.js";
import { applySet } from "../kubernetes/applied/apply.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { admissionObjects } from "./admission.js";
import type { Rollout } from "./network.js";
import { networkOf, NETWORKS } from "./networks.js";
import { readInputs } from "../kinds/inputs.js";

/** It asks no machine, and refuses settings and sources that do not fit the network. */
export async function networkObjects(cluster: Cluster): Promise<KubeObject[]> {
  const { settings } = cluster;
  const network = networkOf(settings);
  for (const { inputs = {} } of NETWORKS) readInputs(inputs, settings);
  const faults = Object.entries((!settings.existing && network.faults?.(settings)) || {}).filter(([, why]) => why);
  if (faults.length === 0) return network.objects(cluster);
  throw new KubewrightError({
    code: "bad-setting",
    message: faults.map(([input, why]) => `${input}: ${why}`).join("\n"),
    advice: "Correct the inputs, or choose another network.",
    input: faults[0]?.[0],
  });
}

/** As an applied set, so that an update prunes the objects that the network no longer has. */
export async function networkSet(cluster: Cluster): Promise<AppliedSet & Rollout> {
  const network = networkOf(cluster.settings);
  const { objects, ...rest } = (await network.rollout?.(cluster)) ?? { objects: await network.objects(cluster) };
  const admission = admissionObjects(network, objects, cluster.settings);
  const release = await network.chart?.(cluster);
  return { ...rest, release, id: "network", objects: [...admission, ...objects], ours: !network.suppliedByUser };
}

export async function applyNetwork(cluster: Cluster, set: AppliedSet & Rollout): Promise<void> {
  await applySet(cluster, set);
  await set.finish?.();
}

/** For a network that does not reach the API through its Service. */
export async function pointNetworkAtEndpoint(cluster: Cluster): Promise<void> {
  if (!cluster.record.networkApplied || !(await networkOf(cluster.settings).hasStaleEndpoint?.(cluster))) return;
  const set = await networkSet(cluster);
  // A node that is down must not have the release rolled back to the former address.
  await applyNetwork(cluster, {
    ...set,
    release: set.release && { ...set.release, wait: false, upgradesInHeal: true },
  });
}

/** An install applies the network when all its machines are known. */
export async function fitNetworkTo(node: ClusterNode): Promise<void> {
  const { settings, record, ctx } = node.cluster;
  if (record.networkApplied && !settings.existing && ctx.workflow !== "install")
    await networkOf(settings).fitTo?.(node);
}

export async function networkFiles(node: ClusterNode): Promise<ManagedFile[]> {
  return (await networkOf(node.cluster.settings).files?.(node)) ?? [];
}

export async function attachToNetwork(node: ClusterNode): Promise<void> {
  const files = await networkFiles(node);
  if (files.length === 0) return;
  const units = unitsOf(files);
  const script = lines([
    writeChanged(files),
    ...units.map((unit) => sh`systemctl -q is-enabled ${unit} || systemctl enable -q --no-reload ${unit}`),
    restartPending(units),
    ...units.map((unit) => sh`systemctl start ${unit}`),
  ]);
  await node.host.run("set up the pod network", script);
}

/** Lets the node be Ready as soon as it has registered. kubeadm reloads systemd, and `attachToNetwork` reports faults. */
export async function attachBeforeJoin(node: ClusterNode): Promise<Script> {
  const files = await networkFiles(node);
  return lines([
    writeChanged(files.map((file) => ({ ...file, restart: undefined }))),
    ...unitsOf(files).map(
      (unit) => sh`{ systemctl enable -q --no-reload ${unit} && systemctl restart ${unit}; } 2>/dev/null || :`,
    ),
  ]);
}
