/** Small manifests with the objects that kubewright adjusts in the makers' own. */
const rbac = "rbac.authorization.k8s.io/v1";

function workload(kind: string, name: string, namespace: string): object {
  const labels = { app: name };
  const containers = [{ name, image: "docker.io/library/busybox:lab", args: ["sleep", "86400"] }];
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  return { apiVersion: "apps/v1", kind, metadata: { name, namespace }, spec };
}

const manifest = (...objects: object[]): string => objects.map((object) => JSON.stringify(object)).join("\n---\n");

/** By the name of the service. */
export const STAND_INS = {
  "local-path": manifest(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "local-path-storage" } },
    workload("Deployment", "local-path-provisioner", "local-path-storage"),
    { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name: "local-path" }, provisioner: "none" },
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "local-path-config", namespace: "local-path-storage" },
      data: { "helperPod.yaml": "spec: {containers: [{name: helper, image: busybox}]}" },
    },
  ),
  "metrics-server": manifest(
    { apiVersion: rbac, kind: "ClusterRole", metadata: { name: "system:metrics-server" } },
    workload("Deployment", "metrics-server", "kube-system"),
  ),
  metallb: manifest(
    workload("Deployment", "controller", "metallb-system"),
    workload("DaemonSet", "speaker", "metallb-system"),
    {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "metallb-webhook-configuration" },
      webhooks: ["ipaddresspool", "l2advertisement", "bgppeers"].map((kind) => ({
        name: `${kind}validationwebhook.metallb.io`,
        failurePolicy: "Fail",
      })),
    },
  ),
};
