/** Finds the edits by hand that an upgrade would discard, because kubeadm writes those files and objects anew. */
import { posix } from "node:path";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { Answers } from "../host/system/answers.js";
import { addonsWanted } from "../kubeadm/config.js";
import { GENERATED } from "../kubeadm/membership.js";
import { parseFiles, printFiles } from "../kubeadm/pki.js";
import { unlessFails } from "../errors.js";
import { type KubeObject, parseObjects } from "../kubernetes/objects.js";
import { sh } from "../ssh/shell.js";
import { because, differences, type Document, valueAt } from "../update/compare.js";
import { componentsOf, inheritedDocuments, render, wantedDocuments } from "../update/render.js";
import { kubeletDifferences, manifestOf, revisePod, STATIC_PODS } from "../update/services.js";
import { readSystemObjects, workingMaster } from "../update/stored.js";
import { KUBELET_CONFIG } from "../kubeadm/kubelet-config.js";

/** How the upgrade would change the edited file, or `undefined` if that is not known. */
function undoing(path: string, live: string, rendered: string | undefined): string[] | undefined {
  if (!rendered) return undefined;
  if (path === KUBELET_CONFIG) return kubeletDifferences(live, rendered);
  return revisePod(posix.basename(path, ".yaml"), live, rendered).reasons;
}

async function findEditedFiles(node: ClusterNode): Promise<string[]> {
  const { cluster, member, host } = node;
  const paths = [KUBELET_CONFIG, ...(member.role === "master" ? STATIC_PODS.map(manifestOf) : [])];
  const script = sh`${printFiles("/", paths)}
    sha256sum -c ${GENERATED} 2>/dev/null | sed -n 's/^\(.*\): OK$/untouched \1/p'
    echo "kubeadm $(kubeadm version -o short)"`;
  const output = await host.run("look for edits by hand", script);
  const [answers, live] = [new Answers(output), parseFiles(output)];
  // The checksums of an adopted machine were taken after its owner's edits.
  const untouched = member.adopted ? [] : answers.all("untouched");
  const suspects = paths.filter((path) => live[path] !== undefined && !untouched.includes(path));
  if (suspects.length === 0) return [];
  const version = answers.text("kubeadm").slice(1);
  const comparable = !cluster.settings.existing && version === cluster.settings.kubernetes_version;
  const documentsOf = member.adopted ? inheritedDocuments : wantedDocuments;
  const rendered = comparable ? await render(node, documentsOf(node, version), componentsOf(node)) : {};
  return suspects.flatMap((path) => {
    const reasons = undoing(path, live[path]!, rendered[posix.basename(path)]);
    const loss = `${member.address}: the edits by hand to ${path} are discarded`;
    return reasons ? because(`${loss}. The upgrade would`, reasons).map((line) => `${line}.`) : `${loss}.`;
  });
}

export async function editedFiles(node: ClusterNode): Promise<string[]> {
  const found = (await node.host.probe()) ? undefined : await unlessFails(findEditedFiles(node));
  return found ?? [`${node.member.address} could not be checked for edits by hand. The upgrade discards any it has.`];
}

const POD_FIELDS = ["nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName"];

/** The parts of a workload that people edit, and for which the API server fills in no defaults. */
function editableParts(workload: KubeObject | undefined, containerFields: string[]): Document {
  const pod = (valueAt(workload, "spec.template.spec") ?? {}) as Document;
  const [container = {}, ...sidecars] = (pod.containers ?? []) as Document[];
  const pick = (from: Document, keys: string[]): Document => Object.fromEntries(keys.map((key) => [key, from[key]]));
  const named = (items: unknown): Document =>
    Object.fromEntries(((items ?? []) as { name: string }[]).map(({ name }) => [name, true]));
  return {
    ...pick(pod, POD_FIELDS),
    ...pick(container, containerFields),
    env: named(container.env),
    volumes: named(pod.volumes),
    containers: named(sidecars),
  };
}

/** What kubeadm would do to a workload's pod, if it wrote `rendered` over it. Its arguments may be ours to set. */
export function workloadEdits(live: KubeObject, rendered: KubeObject | undefined, { ownArgs = false } = {}): string[] {
  const fields = ["command", "resources", ...(ownArgs ? [] : ["args"])];
  return differences(editableParts(live, fields), editableParts(rendered, fields));
}

const WORKLOADS = [
  { component: "proxy", kind: "DaemonSet", name: "kube-proxy", ownArgs: true },
  { component: "dns", kind: "Deployment", name: "coredns", ownArgs: false },
] as const;

async function findEditedAddons(cluster: Cluster): Promise<string[] | undefined> {
  const workloads = WORKLOADS.filter(({ component }) => addonsWanted(cluster)[component]);
  if (cluster.settings.existing || workloads.length === 0) return [];
  const master = await workingMaster(cluster);
  if (!master) return undefined;
  const keyOf = ({ kind, name }: (typeof WORKLOADS)[number]): string => `${kind.toLowerCase()}/${name}`;
  const components = workloads.map(({ component }) => component);
  const [live, rendered] = await Promise.all([
    readSystemObjects(cluster, workloads.map(keyOf)),
    render(master, wantedDocuments(master), components),
  ]);
  return workloads.flatMap((workload) => {
    const { component, kind, name } = workload;
    const found = live[keyOf(workload)];
    const made = parseObjects(rendered[`${component}.yaml`] ?? "", name).find((object) => object.kind === kind);
    const loss = `The edits by hand to the ${kind} kube-system/${name} are discarded. The upgrade would`;
    return because(loss, found ? workloadEdits(found, made, workload) : []).map((line) => `${line}.`);
  });
}

/** kubeadm keeps the ConfigMaps of kube-proxy and CoreDNS, and the number of replicas, but not their pods' templates. */
export async function editedAddons(cluster: Cluster): Promise<string[]> {
  const found = await unlessFails(findEditedAddons(cluster));
  return (
    found ?? ["kube-proxy and CoreDNS could not be checked for edits by hand. The upgrade discards any they have."]
  );
}
