/** A replaced machine still has its kubelet's certificate. This policy keeps it from registering again. */
import { sh } from "../ssh/shell.js";
import type { Cluster } from "./cluster.js";
import { onMaster } from "./control.js";
import { applyObjects, type KubeObject } from "./objects.js";
import { membersOf } from "./record.js";

function fence(name: string, nodeNames: string[]): KubeObject[] {
  const apiVersion = "admissionregistration.k8s.io/v1";
  const spec = {
    matchConstraints: {
      resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["nodes"] }],
    },
    validations: [
      {
        expression: `!(object.metadata.name in ${JSON.stringify(nodeNames)})`,
        message: "kubewright has replaced this machine; its reclaim workflow makes it a spare again",
      },
    ],
  };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata: { name }, spec },
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata: { name },
      spec: { policyName: name, validationActions: ["Deny"] },
    },
  ];
}

/** Bars the names of the replaced machines, except those that a member now has. */
export async function syncFence(cluster: Cluster): Promise<void> {
  await cluster.refresh();
  const { record } = cluster;
  const name = `kubewright-replaced-${record.id.slice(0, 8)}`;
  const names = record.replaced.map((old) => old.name).filter((old) => !membersOf(record).some((m) => m.name === old));
  if (names.length > 0) await applyObjects(cluster, "bar the replaced machines", fence(name, names));
  else {
    const script = sh`kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy ${name} --ignore-not-found`;
    await onMaster(cluster, "lift the bar on replaced machines", script);
  }
  await cluster.change((latest) => void (latest.fenced = names));
}
