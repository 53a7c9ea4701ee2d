/** Drift and update of the pod network, and of kubeadm's add-ons: kube-proxy and CoreDNS. */
import { planSet } from "../kubernetes/applied/drift.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import { releaseObjects } from "../kubernetes/applied/release.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { type KubeObject, parseObjects } from "../kubernetes/objects.js";
import { awaitDns, canBeReady } from "../kubernetes/readiness.js";
import { awaitWorkloads } from "../kubernetes/rollouts.js";
import { addonsWanted } from "../kubeadm/config.js";
import { CONFIG_FILE, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { warnOfEarlierPolicies } from "../networks/admission.js";
import { applyNetwork, networkSet } from "../networks/setup.js";
import { lines, sh } from "../ssh/shell.js";
import { because, differences, type Document, parseDocument, valueAt } from "./compare.js";
import { type Step, stepIf } from "./drift.js";
import { render, wantedDocuments } from "./render.js";
import { readSystemObjects, workingMaster } from "./stored.js";
import { applyProxyOverrides, proxyOverrides } from "../kubeadm/kube-proxy.js";

type Addon = "proxy" | "dns";

const ADDONS = {
  proxy: { name: "kube-proxy", objects: ["daemonset/kube-proxy", "configmap/kube-proxy"] },
  dns: { name: "coredns", objects: ["deployment/coredns", "configmap/coredns", "service/kube-dns"] },
};
const CONTAINER = "spec.template.spec.containers.0";

export async function networkSteps(cluster: Cluster): Promise<Step[]> {
  const master = await workingMaster(cluster);
  if (!master) return [];
  const set = await networkSet(cluster);
  const [{ changes, losses }, live, rendered] = await Promise.all([
    planSet(cluster, set),
    readSystemObjects(cluster, [...ADDONS.proxy.objects, ...ADDONS.dns.objects]),
    render(
      master,
      wantedDocuments(master),
      (["proxy", "dns"] as const).filter((addon) => addonsWanted(cluster)[addon]),
    ),
  ]);
  losses.push(...(set.losses ?? []));
  if (changes.length === 0) await warnOfEarlierPolicies(cluster, set.objects);
  const apply = async (): Promise<void> => {
    await cluster.change((record) => void (record.networkUnfinished = true));
    await applyNetwork(cluster, set);
    await awaitNetwork(cluster, set);
    await cluster.change((record) => delete record.networkUnfinished);
    await warnOfEarlierPolicies(cluster, set.objects);
  };
  // Objects that are applied show no drift, although their pods may have failed to start.
  if (changes.length === 0 && cluster.record.networkUnfinished) changes.push("wait for the network's pods to start");
  const network = stepIf(changes, apply).map((step) => ({ ...step, losses }));
  const proxy = addonSteps(master, "proxy", live, rendered);
  // kube-proxy goes only once the network has taken over its Services.
  const ordered = addonsWanted(cluster).proxy ? [...proxy, ...network] : [...network, ...proxy];
  return [...ordered, ...addonSteps(master, "dns", live, rendered)];
}

/** Only what we turn off is removed: a CoreDNS or kube-proxy that the operator runs in its place stays. */
function addonSteps(
  master: ClusterNode,
  addon: Addon,
  live: Record<string, KubeObject>,
  rendered: Record<string, string>,
): Step[] {
  const { cluster } = master;
  const { name, objects } = ADDONS[addon];
  const wanted = addonsWanted(cluster);
  const wasOn = (cluster.record.addons ?? wanted)[addon];
  const note = (): Promise<void> =>
    cluster.change((record) => void (record.addons = { ...(record.addons ?? wanted), [addon]: wanted[addon] }));
  if (!wanted[addon]) {
    return stepIf(wasOn ? [`remove ${name}`] : [], async () => {
      await onMaster(
        cluster,
        `remove ${name}`,
        sh`kubectl -n kube-system delete ${objects} --ignore-not-found --wait=false`,
      );
      await note();
    });
  }
  const missing = objects.filter((object) => !live[object]);
  // An adopted cluster may do without, and may have changed the images.
  if (cluster.record.inherited && wasOn && missing.length > 0) return [];
  const made = parseObjects(rendered[`${addon}.yaml`] ?? "", name);
  const essence = (find: (kind: string) => unknown): Document => ({
    image: cluster.record.inherited
      ? undefined
      : valueAt(find(addon === "dns" ? "Deployment" : "DaemonSet"), `${CONTAINER}.image`),
    ...(addon === "proxy" &&
      parseDocument((valueAt(find("ConfigMap"), "data") as Record<string, string> | undefined)?.["config.conf"])),
  });
  const before = essence((kind) => live[`${kind.toLowerCase()}/${name}`]);
  const after = essence((kind) => made.find((object) => object.kind === kind));
  const reasons = missing.length > 0 || !wasOn ? [] : differences(before, after);
  const anew = missing.length > 0 || !wasOn || reasons.length > 0;
  if (addon === "proxy") {
    const args = valueAt(live["daemonset/kube-proxy"], `${CONTAINER}.args`);
    reasons.push(...differences({ args }, { args: proxyOverrides(cluster).args }));
  }
  return stepIf(missing.length > 0 || !wasOn ? [`create ${name}`] : because(`restart ${name}`, reasons), async () => {
    const phase = sh`kubeadm init phase addon ${name} --config ${CONFIG_FILE}`;
    if (anew) await runKubeadm(master, `apply ${name}`, lines([writeConfig(wantedDocuments(master)), phase]));
    if (addon === "proxy") await applyProxyOverrides(cluster, { restart: true });
    await note();
    if (addon === "proxy") await awaitWorkloads(cluster, made);
    else if (canBeReady(cluster)) await awaitDns(cluster);
  });
}

/** A Deployment in the user's manifest may have more replicas than the cluster has room for, and pod traffic needs none. */
async function awaitNetwork(cluster: Cluster, set: AppliedSet): Promise<void> {
  const objects = [...set.objects, ...(await releaseObjects(cluster, set))];
  const all = set.ours && canBeReady(cluster);
  await awaitWorkloads(cluster, all ? objects : objects.filter(({ kind }) => kind === "DaemonSet"));
}
