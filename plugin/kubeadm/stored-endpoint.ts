/** The places in the cluster that name its endpoint: for joins, for upgrades, and for kube-proxy. */
import { isDeepStrictEqual } from "node:util";
import yaml from "js-yaml";
import type { Cluster } from "../cluster/cluster.js";
import { isBalanced, stableEndpoint } from "../endpoints/endpoints.js";
import { withServer } from "../kubernetes/kubeconfig.js";
import { onMaster, printJson } from "../kubernetes/kubectl.js";
import { type KubeObject, objectsIn } from "../kubernetes/objects.js";
import { type KubeadmDocument, toYaml, valueAt } from "../settings/kubeadm-documents.js";
import { formatEndpoint } from "../settings/ranges.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { addonsWanted } from "./config.js";
import { proxyOverrides } from "./kube-proxy.js";
import { urlOf } from "./node-endpoint.js";

export interface StoredDrift {
  /** By the name of each ConfigMap that differs, the command that puts it right. */
  patches: Record<string, Script>;
  /** Whether kube-proxy's pods use another address than they should. */
  restartsProxy: boolean;
}

export function storedDriftIn(cluster: Cluster, objects: KubeObject[]): StoredDrift {
  const find = (kind: string, name: string): KubeObject | undefined =>
    objects.find((object) => object.kind === kind && object.metadata.name === name);
  const stable = stableEndpoint(cluster);
  const pointed = (kubeconfig: string): string => withServer(kubeconfig, urlOf(cluster.record.endpoint!));
  const configured = (text: string): string => {
    const { controlPlaneEndpoint, ...rest } = yaml.load(text) as KubeadmDocument;
    const wanted = stable && formatEndpoint(stable);
    return controlPlaneEndpoint === wanted ? text : toYaml([{ ...rest, controlPlaneEndpoint: wanted }]);
  };
  const patches: StoredDrift["patches"] = {};
  const edits = [
    ["kubeadm-config", "ClusterConfiguration", configured],
    ["cluster-info", "kubeconfig", pointed],
    ["kube-proxy", "kubeconfig.conf", pointed],
  ] as const;
  for (const [name, key, edit] of edits) {
    const map = find("ConfigMap", name);
    const text = (map?.data as Record<string, string> | undefined)?.[key];
    if (!map || !text || edit(text) === text) continue;
    patches[name] =
      sh`${printJson({ data: { [key]: edit(text) } })} | kubectl -n ${map.metadata.namespace} patch configmap ${name} --type merge --patch-file /dev/stdin`;
  }
  const pod = valueAt(find("DaemonSet", "kube-proxy"), "spec.template.spec");
  const aliased = isDeepStrictEqual(valueAt(pod, "hostAliases"), proxyOverrides(cluster).hostAliases);
  const readsConfigMap = "kube-proxy" in patches && !isBalanced(cluster);
  return { patches, restartsProxy: Boolean(pod) && addonsWanted(cluster).proxy && (!aliased || readsConfigMap) };
}

export async function readStoredDrift(cluster: Cluster): Promise<StoredDrift> {
  const script = lines([
    sh`kubectl -n kube-system get configmap/kubeadm-config configmap/kube-proxy daemonset/kube-proxy --ignore-not-found -o json`,
    sh`echo ---; kubectl -n kube-public get configmap cluster-info --ignore-not-found -o json`,
  ]);
  const output = await onMaster(cluster, "read the stored endpoint", script);
  return storedDriftIn(cluster, output.split(/^---$/m).flatMap(objectsIn));
}
