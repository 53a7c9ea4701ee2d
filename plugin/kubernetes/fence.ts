/** A replaced machine still has its kubelet's certificate. This policy keeps it from registering again. */
import { sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { onMaster } from "./kubectl.js";
import { applyObjects, type KubeObject } from "./objects.js";
import { type Member, membersOf } from "../cluster/record.js";

const REPLACED = "kubewright.io/replaced";

export const fenceName = (clusterId: string): string => `kubewright-replaced-${clusterId.slice(0, 8)}`;

/** The policy also lists the machines, so that another operator's adopt does not take them for spares. */
export function replacedIn(policy: KubeObject | undefined): Member[] {
  return (JSON.parse(policy?.metadata.annotations?.[REPLACED] ?? "{}") as { machines?: Member[] }).machines ?? [];
}

function fence(name: string, nodeNames: string[], machines: Member[]): KubeObject[] {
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
  const annotations = { [REPLACED]: JSON.stringify({ format: 1, machines }) };
  return [
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata: { name, annotations }, spec },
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
  const name = fenceName(record.id);
  const names = record.replaced.map((old) => old.name).filter((old) => !membersOf(record).some((m) => m.name === old));
  if (record.replaced.length > 0)
    await applyObjects(cluster, "bar the replaced machines", fence(name, names, record.replaced));
  else {
    const script = sh`kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy ${name} --ignore-not-found`;
    await onMaster(cluster, "lift the bar on replaced machines", script);
  }
  await cluster.change((latest) => void (latest.fenced = names));
}
