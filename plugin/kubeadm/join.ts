import { parseMasterFiles, printMasterFiles, restoreMasterFiles, splitKeys } from "./master-files.js";
import { note, type ClusterNode } from "../cluster/cluster.js";
import { localKubectl, onMaster } from "../kubernetes/kubectl.js";
import { syncFence } from "../kubernetes/fence.js";
import type { Member } from "../cluster/record.js";
import { joinTicket, type Ticket } from "./ticket.js";
import { printFirstFile } from "../host/checks/ownership.js";
import { writeChanged, writeFile, unitsOf } from "../host/system/files.js";
import { attachBeforeJoin } from "../networks/setup.js";
import { API_PORT } from "../settings/ranges.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { DISCOVERY_FILE, etcdDataFolder, initDocuments, joinConfiguration } from "./config.js";
import { requireApi } from "./control-plane.js";
import { renderKubeconfig } from "../kubernetes/kubeconfig.js";
import { dropForeignResolver, mendSharedKubeletConfig } from "./kubelet-config.js";
import { markJoined, readMembership } from "./membership.js";
import { resetNode } from "./reset.js";
import { CONFIG_FILE, phases, runKubeadmAndPull, writeConfig } from "./run.js";
import { validateOn } from "./validate.js";
import { endpointFiles, kubeletFiles } from "./node-files.js";
import { suppliedFiles } from "./supplied-files.js";
import { checkMayLeave, forget, resetMaster } from "./forget.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { prepareEndpointForMaster, readyMaster, syncEndpoint } from "./cluster-endpoint.js";
import { pointAtEndpoint } from "./node-endpoint.js";
import { restrictKubeletConfig } from "../hardening/cis.js";
import { requireKey } from "../hardening/encryption.js";
import { installRenewalTimer } from "./renewal-timer.js";

/** Writes the files that must exist before kubeadm runs. kubeadm reloads systemd and starts the kubelet itself. */
export async function installNodeFiles(node: ClusterNode): Promise<Script> {
  // A worker gets its files once it has joined, since some releases of kubeadm refuse a static pod that is there before.
  const endpoint = node.member.role === "master" ? await endpointFiles(node) : [];
  const files = [...kubeletFiles(node), ...endpoint, ...(await suppliedFiles(node.cluster, node.member.role))];
  return lines([
    writeChanged(files.map((file) => ({ ...file, restart: undefined }))),
    sh`systemctl enable -q --no-reload kubelet`,
    installRenewalTimer(node),
    ...unitsOf(endpoint).map((unit) => sh`systemctl enable -q ${unit}; systemctl restart ${unit}`),
  ]);
}

/** Fails if etcd's data folder holds a file. This replaces kubeadm's own check, which `initDocuments` and `joinConfiguration` waive. */
export function requireEmptyEtcdData({ cluster, member }: ClusterNode): Script | false {
  const folder = member.role === "master" && etcdDataFolder(cluster);
  if (!folder) return false;
  return sh`found=$(${printFirstFile(sh`${folder}`)})
[ -z "$found" ] || { echo "[ERROR EtcdData]: the folder for etcd's data is not empty: it holds $found"; exit 1; }`;
}

export interface JoinOptions {
  /** Whether a member is reset and joined too. */
  again?: boolean;
  /** Called once nothing is left of an earlier attempt. */
  onJoin?: () => void;
}

/** Joins the machine, unless it is a member. A join that stopped halfway is undone first. */
export async function join(node: ClusterNode, { again = false, onJoin }: JoinOptions = {}): Promise<void> {
  const { cluster, member, host } = node;
  const membership = await readMembership(node);
  if (membership !== "member" || again) {
    if (member.joined) await checkMayLeave(node);
    // `kubeadm join` only warns of a field that it does not know.
    else if (cluster.settings.kubeadm_config.some(({ kind }) => kind === "JoinConfiguration")) await validateOn(node);
    const ticket = await joinTicket(cluster);
    if (membership !== "outside" || member.joined) {
      // A running kubelet would register its Node again.
      if (member.role === "worker") await resetNode(host);
      await forget(node);
      if (member.role === "master") await resetMaster(node);
    }
    if (cluster.record.fenced?.includes(member.name)) await syncFence(cluster);
    if (member.role === "master") await prepareEndpointForMaster(cluster);
    onJoin?.();
    await runJoin(node, isBalanced(cluster) ? { ...ticket, endpoint: await readyMaster(cluster) } : ticket);
  }
  await note(node, { joined: true, imagesDue: undefined });
  if (!isBalanced(cluster)) return;
  if (member.role === "worker") await pointAtEndpoint(node);
  else await syncEndpoint(cluster, { repairing: cluster.ctx.workflow === "heal" });
}

async function runJoin(node: ClusterNode, ticket: Ticket): Promise<void> {
  const { member, host } = node;
  const { endpoint, caCertificate } = ticket;
  const discovery = caCertificate && {
    path: DISCOVERY_FILE,
    content: renderKubeconfig("cluster", endpoint, caCertificate),
  };
  // A master's static pods must start during the join, so its kubelet's configuration cannot be mended afterwards.
  if (member.role === "master") await mendSharedKubeletConfig(node.cluster);
  const nodeFiles = await installNodeFiles(node);
  const script = lines([
    requireEmptyEtcdData(node),
    member.role === "master"
      ? await withMasterFiles(node, nodeFiles)
      : lines([nodeFiles, await attachBeforeJoin(node)]),
    discovery ? writeFile(discovery) : undefined,
    writeConfig([joinConfiguration(node, ticket)]),
    member.role === "master" ? withPromptKubelet(member, kubeadmJoin) : kubeadmJoin,
    dropForeignResolver,
    restrictKubeletConfig(node.cluster),
    markJoined,
  ]);
  host.logger.info("Running kubeadm join");
  await runKubeadmAndPull(node, "kubeadm join", script);
}

const kubeadmJoin = sh`kubeadm join --config ${CONFIG_FILE}`;

/**
 * From Kubernetes 1.33, a master's kubelet asks its own API server for its certificate, which it has yet to start. By
 * the time that one answers, the kubelet pauses for many seconds between tries. A restart ends the pause, and leaves
 * the containers running.
 */
function withPromptKubelet(member: Member, script: Script): Script {
  return sh`(
  ${localKubectl(member)}
  until [ -e /var/lib/kubelet/config.yaml ] && [ -n "$(ss -Hltn sport = ${`:${API_PORT}`})" ] &&
    kubectl get --request-timeout 5s --raw /readyz/informer-sync; do sleep 0.3; done
  [ -e /var/lib/kubelet/pki/kubelet-client-current.pem ] || systemctl try-restart kubelet
) >/dev/null 2>&1 & prompter=$!
${script}
kill "$prompter" 2>/dev/null || :`;
}

/** Beside its own files, a master needs from another master the shared keys and the files that the API server reads. */
async function withMasterFiles(node: ClusterNode, nodeFiles: Script): Promise<Script> {
  const read = sh`${requireApi}; ${requireKey}; ${printMasterFiles}`;
  const output = await onMaster(node.cluster, "read the shared keys", read, { except: node.member.address });
  const { keys, others } = splitKeys(parseMasterFiles(output));
  return lines([
    // These come first, so that `extra_files` wins.
    restoreMasterFiles(others),
    nodeFiles,
    restoreMasterFiles(keys),
    // `kubeadm join` would not put this master's own names in its API certificate.
    writeConfig(initDocuments(node)),
    phases("certs apiserver"),
  ]);
}
