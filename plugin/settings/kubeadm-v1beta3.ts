/**
 * Rewrites kubeadm's v1beta3 documents as v1beta4, field for field as `kubeadm config migrate` does. That command
 * cannot serve: it fills in kubeadm's defaults, which would then override the inputs, and 1.37 no longer reads v1beta3.
 */
import { type Document, edited, isMapping, type KubeadmDocument, valueAt } from "./kubeadm-documents.js";

export const V1BETA4 = "kubeadm.k8s.io/v1beta4";

const FLAG_LISTS = [
  "apiServer.extraArgs",
  "controllerManager.extraArgs",
  "scheduler.extraArgs",
  "etcd.local.extraArgs",
  "nodeRegistration.kubeletExtraArgs",
];

function listFlags(flags: unknown): unknown {
  if (!isMapping(flags)) return flags;
  return Object.keys(flags)
    .sort()
    .map((name) => ({ name, value: flags[name] ?? "" }));
}

function migrate(original: KubeadmDocument): KubeadmDocument[] {
  const listed = FLAG_LISTS.reduce((document, path) => edited(document, path, listFlags), original);
  const moved = ["apiServer.timeoutForControlPlane", "discovery.timeout"];
  const [controlPlane, discovery] = moved.map((path) => valueAt(listed, path));
  const document = moved.reduce((rest, path) => edited(rest, path, () => undefined), listed);
  const timeouts = (kind: string, given: Document): KubeadmDocument => ({ kind, timeouts: given });
  return [
    document.apiVersion === "kubeadm.k8s.io/v1beta3" ? { ...document, apiVersion: V1BETA4 } : document,
    ...(controlPlane ? ["InitConfiguration", "JoinConfiguration"] : []).map((kind) =>
      timeouts(kind, { controlPlaneComponentHealthCheck: controlPlane }),
    ),
    ...(discovery ? [timeouts("JoinConfiguration", { discovery })] : []),
  ];
}

/** The old form is recognised by the shapes of its fields, because a document may leave its apiVersion out. */
export function toV1beta4(documents: KubeadmDocument[]): KubeadmDocument[] {
  return documents.flatMap(migrate);
}
