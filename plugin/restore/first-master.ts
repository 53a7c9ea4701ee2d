/** The steps that bring up the first master on the restored data. */
import { Readable } from "node:stream";
import { snapshotIn } from "../backup/archive.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import type { RestorePlan } from "../cluster/record.js";
import { writeFile } from "../host/system/files.js";
import { initDocuments } from "../kubeadm/config.js";
import { findData, keepData, keptFolder, restoreData, STAGE } from "../kubeadm/etcd-data.js";
import { uploadClusterConfiguration } from "../kubeadm/init.js";
import { installNodeFiles } from "../kubeadm/join.js";
import { restoreMasterFiles } from "../kubeadm/master-files.js";
import { JOINED, markJoined } from "../kubeadm/membership.js";
import { CONFIG_FILE, phases, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { newToken } from "../kubeadm/ticket.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { labelsAndTaintsSetByHand } from "../kubernetes/labels.js";
import { awaitNode, listNodes, nodeOf } from "../kubernetes/nodes.js";
import { writeSecret } from "../secrets/cluster-secrets.js";
import { apiUrl } from "../settings/ranges.js";
import type { Host } from "../ssh/host.js";
import { lines, sh } from "../ssh/shell.js";
import type { Backup } from "./survey.js";

/** Rebuilds etcd from a surviving master's own data. The master keeps its certificates and all its pods. */
export async function rebuildEtcd(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const done = `${keptFolder(plan)}/restored`;
  const script = sh`if [ ! -e ${done} ]; then
      ${keepData(plan)}
      ${restoreData(plan, `${keptFolder(plan)}/etcd/member/snap/db`)}
      touch ${done}
    fi
    systemctl start kubelet`;
  await runKubeadm(node, "rebuild etcd", script);
}

/** The phases of `kubeadm init` that need no API server, around the backup's keys and data. */
export async function buildControlPlane(node: ClusterNode, plan: RestorePlan): Promise<void> {
  const script = lines([
    sh`[ ! -e ${JOINED} ] || exit 0
      systemctl stop kubelet
      sh -eu ${STAGE}/files.sh`,
    await installNodeFiles(node),
    writeConfig(initDocuments(node)),
    phases("certs all", "kubeconfig all", "etcd local", "control-plane all"),
    // From a registry with a password, only the kubelet and kubeadm can pull.
    sh`${findData}
      ctr -n k8s.io images ls -q | grep -qxF "$image" || kubeadm config images pull --config ${CONFIG_FILE}`,
    restoreData(plan, `${STAGE}/snapshot.db`),
    phases("kubelet-start"),
    markJoined,
  ]);
  await runKubeadm(node, "restore the snapshot", script);
}

/** The phases that need the API. The add-ons stay as the backup has them, but for the address that kube-proxy calls. */
export async function finishControlPlane(node: ClusterNode): Promise<void> {
  const { cluster } = node;
  const token = newToken();
  await writeSecret(cluster, "bootstrap_token", token);
  await awaitNode(node);
  const script = lines([
    writeConfig(initDocuments(node, token)),
    phases("upload-config kubelet", "mark-control-plane", "bootstrap-token --skip-token-print"),
    // Until the kubelet has rotated its certificate, the next phase would do nothing.
    sh`for _ in $(seq 300); do [ ! -e /var/lib/kubelet/pki/kubelet-client-current.pem ] || break; sleep 1; done`,
    phases("kubelet-finalize all"),
    uploadClusterConfiguration(node),
  ]);
  await runKubeadm(node, "finish the control plane", script);

  const { host, port } = cluster.record.endpoint!;
  const server = `server: ${apiUrl(host, port)}`;
  const repoint = sh`old=$(kubectl -n kube-system get configmap kube-proxy --ignore-not-found -o json)
    new=$(printf '%s\n' "$old" | sed ${`s#server: https://[^\\\\ ]*#${server}#`})
    [ "$old" != "$new" ] || exit 0
    printf '%s\n' "$new" | kubectl replace -f -
    kubectl -n kube-system delete pods -l k8s-app=kube-proxy --wait=false`;
  await onMaster(cluster, "point kube-proxy at the API", repoint);
}

/**
 * Deletes the Nodes of machines that are gone or reset. Their pods go too, since `kubeadm join` finds etcd through them
 * and Services would send traffic there. A machine that joins again gets back the labels and taints set by hand.
 */
export async function dropStaleNodes({ cluster, member }: ClusterNode, plan: RestorePlan): Promise<void> {
  const nodes = await listNodes(cluster);
  for (const other of cluster.nodes().filter(({ hostId }) => hostId !== plan.seed && plan.rebuild.includes(hostId))) {
    const node = nodeOf(nodes, other.member);
    if (node) await note(other, { rejoining: labelsAndTaintsSetByHand(node, other.member.rejoining) });
  }
  const masters = nodes
    .filter(({ metadata }) => "node-role.kubernetes.io/control-plane" in (metadata.labels ?? {}))
    .map(({ metadata }) => metadata.name);
  for (const name of new Set([...masters, ...plan.staleNodes].filter((other) => other !== member.name))) {
    const script = sh`kubectl delete node ${name} --ignore-not-found --wait=false
      kubectl delete pods --all-namespaces --field-selector ${`spec.nodeName=${name}`} --force --grace-period 0 --wait=false --ignore-not-found`;
    await onMaster(cluster, `delete the Node ${name}`, script);
  }
}

/** It runs before any machine is reset, so that a full disk or a bad link stops the restore while that is harmless. */
export async function uploadSnapshot(host: Host, { file, passphrase, manifest }: Backup): Promise<void> {
  host.logger.info(`Uploading the snapshot to ${host.address}`);
  const script = sh`umask 077; mkdir -p ${STAGE}; cd ${STAGE}
    cat >snapshot.db && [ "$(sha256sum <snapshot.db | cut -c1-64)" = ${manifest.snapshot.sha256} ] ||
      { rm -f snapshot.db; echo 'The snapshot did not arrive whole.' >&2; exit 1; }
    ${writeFile({ path: `${STAGE}/files.sh`, content: restoreMasterFiles(manifest.files).text, mode: "0600" })}`;
  const input = (): Readable => Readable.from(snapshotIn(file, passphrase), { objectMode: false });
  await host.run("upload the snapshot", script, { input });
}
