/** Takes a machine out of etcd and the API, unless the cluster cannot do without it. */
import { note, type ClusterNode } from "../cluster/cluster.js";
import { hasControl, onMaster } from "../kubernetes/kubectl.js";
import { checkRemovable, hasStackedEtcd, removeEtcdMember } from "./etcd.js";
import { deleteNode } from "../kubernetes/nodes.js";
import { joinedMasters, type Member } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { requireKey } from "../hardening/encryption.js";
import { lines } from "../ssh/shell.js";
import { requireApi } from "./control-plane.js";
import { resetNode } from "./reset.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { syncEndpoint } from "./cluster-endpoint.js";

export function lastMaster({ address }: Member): KubewrightError {
  return new KubewrightError({
    code: "last-master",
    host: address,
    message: "This is the only master, so it holds the only copy of the cluster's data. It was not reset or replaced.",
    advice: "If it is lost, rebuild the cluster from a backup: kubewright restore --file BACKUP",
  });
}

/** Refuses a master unless the cluster can do without it. Nothing may reset the last working control plane. */
export async function checkMayLeave({ cluster, member }: ClusterNode): Promise<void> {
  if (member.role !== "master") return;
  if (joinedMasters(cluster.record).every((master) => master.address === member.address)) throw lastMaster(member);
  if (hasStackedEtcd(cluster)) await checkRemovable(cluster, member);
  await onMaster(cluster, "look for another healthy master", lines([requireApi, requireKey]), {
    except: member.address,
  });
}

/** Removes what the cluster knows of this machine: its etcd member and its Node. */
export async function forget(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  await checkMayLeave(node);
  if (member.role === "master") await removeEtcdMember(cluster, member);
  await note(node, { joined: false });
  if (await hasControl(cluster)) await deleteNode(cluster, member);
  if (member.role === "master" && isBalanced(cluster)) await syncEndpoint(cluster, { repairing: true });
}

/** Call it after `forget`. The Node is deleted once more, because the kubelet may have registered it again. */
export async function resetMaster({ cluster, member, host }: ClusterNode): Promise<void> {
  await resetNode(host);
  await deleteNode(cluster, member);
}
