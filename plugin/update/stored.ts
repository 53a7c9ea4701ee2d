/** The configuration that kubeadm keeps in the cluster, which later joins and upgrades read. */
import yaml from "js-yaml";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { localKubectl, onMaster } from "../kubernetes/kubectl.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { RECORDED, frozenOf } from "../cluster/record.js";
import { Sharing } from "../async/sharing.js";
import { KubewrightError } from "../errors.js";
import { clusterConfiguration, masterSans } from "../kubeadm/config.js";
import { checkApi } from "../kubeadm/control-plane.js";
import { CONFIG_FILE, runKubeadm, writeConfig } from "../kubeadm/run.js";
import type { Result } from "../ssh/host.js";
import { lines, sh } from "../ssh/shell.js";
import { ownSans, sansOf } from "./certificate.js";
import { because, differences, type Document, parseDocument, valueAt } from "./compare.js";
import { type Step, stepIf } from "./drift.js";
import { render, wantedDocuments } from "./render.js";
import { kubeletDifferences } from "./services.js";
import { apiAnswers } from "./turn.js";

const versionReads = new Sharing<Result>();

/** A master whose API server is ready and whose kubeadm is of the cluster's release. */
export async function workingMaster(cluster: Cluster): Promise<ClusterNode | undefined> {
  const { settings, ctx } = cluster;
  if (settings.existing || !cluster.record.initialised) return undefined;
  const minor = `v${settings.kubernetes_version.replace(/\d+$/, "")}`;
  for (const node of (await apiAnswers(cluster)) ? cluster.nodes("master") : []) {
    if (!node.member.joined || (await node.host.probe())) continue;
    const script = sh`${localKubectl(node.member)}; ${checkApi} >/dev/null; kubeadm version -o short`;
    const ask = (): Promise<Result> => node.host.attempt("ask its API server", script);
    if ((await versionReads.ask(`${ctx.executionId} ${node.member.address}`, ask)).stdout.startsWith(minor))
      return node;
  }
  ctx.logger.error("No API server answers, so only the machines are checked. Run the update again once one does.");
  return undefined;
}

/** Those of these objects of kube-system that exist, by their `kind/name`. */
export async function readSystemObjects(cluster: Cluster, names: string[]): Promise<Record<string, KubeObject>> {
  const script = sh`kubectl -n kube-system get ${names} --ignore-not-found -o json`;
  const found = JSON.parse((await onMaster(cluster, "read the configuration", script)).trim() || "{}") as KubeObject;
  const objects = (found.items ?? (found.kind ? [found] : [])) as KubeObject[];
  return Object.fromEntries(objects.map((object) => [`${object.kind.toLowerCase()}/${object.metadata.name}`, object]));
}

const FIXED = [
  "networking.podSubnet",
  "networking.serviceSubnet",
  "networking.dnsDomain",
  "controlPlaneEndpoint",
  "certificatesDir",
  "etcd.local.dataDir",
];

/** Refuses a change to these fields through kubeadm_config or external_etcd, which would break the cluster. */
export function checkFixed(live: Document, wanted: Document): void {
  const path = live.kind && FIXED.find((each) => valueAt(live, each) !== valueAt(wanted, each));
  if (typeof path !== "string") return;
  const moved = !valueAt(live, "etcd.external") !== !valueAt(wanted, "etcd.external");
  throw new KubewrightError({
    code: "frozen-setting",
    message: moved
      ? "A running cluster cannot move between the etcd on its masters and external_etcd."
      : `${path} cannot change on a running cluster: its kubeadm-config has ${JSON.stringify(valueAt(live, path) ?? "")}.`,
    advice: "Put the former value back. No machine was changed.",
    input: moved ? "external_etcd" : "kubeadm_config",
  });
}

/** An older record has the inputs' ranges and endpoint, even where `kubeadm_config` gave the cluster others. */
function recordSteps(cluster: Cluster): Step[] {
  const { record, settings } = cluster;
  const stale = RECORDED.filter((input) => record.frozen && record.frozen[input] !== settings[input]);
  const changes = stale.map((input) => `note that ${input} is ${settings[input]}, as kubeadm_config set it`);
  return stepIf(changes, () => cluster.change((each) => void (each.frozen = frozenOf(settings))));
}

export async function storedSteps(master: ClusterNode): Promise<Step[]> {
  const { cluster } = master;
  // Each master's own names are not stored, or a joining master would need them in its certificate too.
  const documents = wantedDocuments(master).map((document) =>
    document.kind === "ClusterConfiguration" ? clusterConfiguration(cluster) : document,
  );
  const [live, rendered] = await Promise.all([
    readSystemObjects(cluster, ["configmap/kubeadm-config", "configmap/kubelet-config"]),
    render(master, documents, ["defaulted", "kubelet"]),
  ]);
  const stored = (path: string): string | undefined => valueAt(live, path) as string | undefined;
  const before = parseDocument(stored("configmap/kubeadm-config.data.ClusterConfiguration"));
  const after =
    (yaml.loadAll(rendered["defaulted.yaml"] ?? "") as Document[]).find(
      (each) => each?.kind === "ClusterConfiguration",
    ) ?? {};
  // The endpoint has steps of its own, except in an adopted cluster, where it cannot move.
  if (!cluster.record.inherited) before.controlPlaneEndpoint = after.controlPlaneEndpoint;
  checkFixed(before, after);

  const unasked = [...ownSans(cluster), ...cluster.nodes("master").flatMap(masterSans)];
  const comparable = (document: Document): Document => {
    const certSANs = sansOf(document).filter((name) => !unasked.includes(name));
    return { ...document, apiServer: { ...(document.apiServer as Document), certSANs: certSANs.sort() } };
  };
  const kubelet = kubeletDifferences(stored("configmap/kubelet-config.data.kubelet"), rendered["config.yaml"]);
  const changes = [
    ...because("store kubeadm's configuration", differences(comparable(before), comparable(after))),
    ...because("store the kubelets' configuration", kubelet),
  ];
  const upload = sh`kubeadm init phase upload-config all --config ${CONFIG_FILE}`;
  return [
    ...recordSteps(cluster),
    ...stepIf(changes, () => runKubeadm(master, "store the configuration", lines([writeConfig(documents), upload]))),
  ];
}
