/** Has a machine's own kubeadm render what it would write, so that no default of any release is repeated here. */
import type { ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { proxyEnvironment } from "../host/system/proxy.js";
import { initDocuments, registrationOf } from "../kubeadm/config.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { parseFiles, PKI } from "../kubeadm/pki.js";
import { kubeadmReason } from "../kubeadm/run.js";
import { type KubeadmDocument, toYaml } from "../settings/kubeadm-documents.js";
import { lines, sh } from "../ssh/shell.js";

const COMPONENTS = {
  /** Gives kube-apiserver.yaml, kube-controller-manager.yaml and kube-scheduler.yaml. */
  controlPlane: sh`dry_run control-plane all`,
  /** Gives etcd.yaml. */
  etcd: sh`dry_run etcd local`,
  /** Gives config.yaml. */
  kubelet: sh`dry_run kubelet-start`,
  defaulted: sh`kubeadm config migrate --old-config "$config" >"$out/defaulted.yaml"`,
  proxy: sh`kubeadm init phase addon kube-proxy --print-manifest --config "$config" >"$out/proxy.yaml"`,
  dns: sh`kubeadm init phase addon coredns --print-manifest --config "$config" >"$out/dns.yaml"`,
};

const NO_PKI = "/run/kubewright-no-pki";
const isClusterConfiguration = ({ kind }: KubeadmDocument): boolean => kind === "ClusterConfiguration";

export type Component = keyof typeof COMPONENTS;

/** Returns the files by name. All happens in a folder in memory, which is removed afterwards. */
export async function render(
  node: ClusterNode,
  documents: KubeadmDocument[],
  components: Component[],
): Promise<Record<string, string>> {
  const { cluster, pool, host } = node;
  const step = "render the configuration";
  // kubeadm takes a worker's CA, which has no key, for an incomplete external one. So it is shown an empty folder.
  const pki = (documents.find(isClusterConfiguration)?.certificatesDir as string | undefined) ?? PKI;
  const shown = documents.map((each) =>
    isClusterConfiguration(each) && pool.role === "worker" ? { ...each, certificatesDir: NO_PKI } : each,
  );
  const script = lines([
    proxyEnvironment(hostSpec(cluster, pool)),
    sh`folder=$(mktemp -d /run/kubewright-render.XXXXXX); trap 'rm -rf "$folder"' EXIT
      config=$folder/kubeadm.conf; out=$folder/out; mkdir "$out"
      printf %s ${toYaml(shown)} >"$config"
      dry_run() { KUBEADM_INIT_DRYRUN_DIR=$out kubeadm init phase "$@" --dry-run --config "$config" >/dev/null; }`,
    ...components.map((component) => COMPONENTS[component]),
    sh`find "$out" -type f -name '*.yaml' | while read -r path; do
        printf 'file %s ' "$(basename "$path")"; base64 <"$path" | tr -d '\n'; echo
      done`,
  ]);
  const { code, stdout, stderr } = await host.attempt(step, script);
  const files = Object.entries(parseFiles(stdout));
  if (code === 0) return Object.fromEntries(files.map(([name, text]) => [name, text.replaceAll(NO_PKI, pki)]));
  throw new KubewrightError({
    code: "bad-setting",
    host: host.address,
    step,
    message: `kubeadm refuses the configuration: ${kubeadmReason(stderr)}`,
    advice: "Correct kubeadm_config or the extra arguments.",
    input: "kubeadm_config",
  });
}

/** The documents that this node would get now. In the middle of an upgrade its kubeadm is not the cluster's `version`. */
export function wantedDocuments(
  node: ClusterNode,
  version = node.cluster.settings.kubernetes_version,
): KubeadmDocument[] {
  const directory = registrationOf(node).patches;
  return initDocuments(node).map((document) => {
    if (document.kind === "InitConfiguration") return { ...document, patches: directory ? { directory } : undefined };
    return document.kind === "ClusterConfiguration" ? { ...document, kubernetesVersion: `v${version}` } : document;
  });
}

/** The same, with the configuration that an adopted cluster came with in place of ours. */
export function inheritedDocuments(
  node: ClusterNode,
  version = node.cluster.settings.kubernetes_version,
): KubeadmDocument[] {
  return wantedDocuments(node, version).map((ours) => {
    const theirs = node.cluster.record.inherited?.find(({ kind }) => kind === ours.kind) ?? ours;
    return ours.kind === "ClusterConfiguration" ? { ...theirs, kubernetesVersion: `v${version}` } : theirs;
  });
}

/** The components whose files kubeadm writes on this node. */
export function componentsOf({ cluster, member }: ClusterNode): Component[] {
  if (member.role !== "master") return ["kubelet"];
  return hasStackedEtcd(cluster) ? ["kubelet", "controlPlane", "etcd"] : ["kubelet", "controlPlane"];
}
