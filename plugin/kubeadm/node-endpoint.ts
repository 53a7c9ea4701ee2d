/** How one node that has joined reaches the API, and how that is changed while its pods run. */
import { pollFor } from "../async/wait.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { endpointFor, endpointKindOf, ENDPOINTS } from "../endpoints/endpoints.js";
import { KubewrightError } from "../errors.js";
import { changedPaths, diffFiles, type ManagedFile, noteRestart, restartPending } from "../host/system/files.js";
import { syncFiles, unitsOf } from "../host/system/files.js";
import { ADMIN_CONF } from "../kubernetes/kubectl.js";
import { KUBELET_CONF, kubeletKubectl } from "../kubernetes/self-drain.js";
import { attachToNetwork } from "../networks/setup.js";
import { apiUrl, type Endpoint } from "../settings/ranges.js";
import { lastLines } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { endpointFiles } from "./node-files.js";
import { rewriteUserKubeconfigs } from "./user-kubeconfig.js";
import { parseFiles, printFiles } from "./pki.js";

export const urlOf = ({ host, port }: Endpoint): string => apiUrl(host, port);

/** Fails unless that kubeconfig names one of the servers. */
const namesOneOf = (file: string, servers: string[]): Script =>
  sh`sed -n 's/^ *server: //p' ${file} | grep -qixF ${servers.flatMap((server) => ["-e", server])}`;

const setServer = (file: string, server: string): Script =>
  sh`sed -i ${`s#^\\( *server:\\) .*#\\1 ${server}#`} ${file}; sync ${file}`;

/** The server that the node should use. From Kubernetes 1.33, kubeadm gives a master's kubelet its own, which is fine too. */
function serversOf({ cluster, member }: ClusterNode): [string, ...string[]] {
  const wanted = urlOf(endpointFor(cluster, member)!);
  return member.role === "master" ? [wanted, apiUrl(member.nodeAddress)] : [wanted];
}

const otherKinds = ({ cluster }: ClusterNode) => ENDPOINTS.filter((kind) => kind !== endpointKindOf(cluster));

/** Writes the files of a kind of endpoint, and starts what reads them. Returns whether any had changed. */
export async function installEndpoint({ host }: ClusterNode, files: ManagedFile[]): Promise<boolean> {
  if (files.length === 0) return false;
  const script = lines([syncFiles(files), ...unitsOf(files).map((unit) => sh`systemctl enable -q --now ${unit}`)]);
  return changedPaths(await host.run("set up the API's endpoint", script)).length > 0;
}

/** Takes away what the node has of any kind of endpoint that the cluster does not use. */
export async function removeOtherEndpoints(node: ClusterNode): Promise<void> {
  const removals = otherKinds(node).map(
    ({ isInstalled, cleanUp: { stop, remove, paths = [] } = {} }) =>
      isInstalled && lines([sh`if ${isInstalled}; then`, stop, sh`rm -rf ${paths}`, remove, sh`fi`]),
  );
  await node.host.run("remove the former endpoint", lines(removals));
}

/**
 * Waits until this cluster's API answers the node's kubelet at that address. `serverName` is the name to expect in the
 * certificate, for an address that is not in it yet.
 */
export async function awaitApiAt(
  { cluster, host, member }: ClusterNode,
  server: string,
  { seconds = 180, serverName = "", also = sh`:` } = {},
): Promise<void> {
  const script = sh`${kubeletKubectl}; kubectl --server ${server} ${serverName !== "" && ["--tls-server-name", serverName]} get --raw /version
    ${also}`;
  let complaint = "";
  const answers = await pollFor(cluster.ctx.signal, seconds, async () => {
    const { code, stderr } = await host.attempt(`ask ${server}`, script);
    complaint = lastLines(stderr, 1);
    return code === 0;
  });
  if (answers) return;
  const [image] = member.role === "worker" ? (endpointKindOf(cluster).workerImages?.(cluster.settings) ?? []) : [];
  throw new KubewrightError({
    code: "endpoint-unreachable",
    host: host.address,
    message: `The cluster's API does not answer this machine at ${server}. ${complaint}`,
    advice: image
      ? `The machine must be able to get ${image}, from a registry or the bundle, and its port 6443 must be free. \`journalctl -u kubelet\` there tells more.`
      : "The address must lead to port 6443 of the masters, from every node. Mend that, and run the command again.",
  });
}

/** Gives a worker the endpoint's files, and waits for the API. If files that worked are replaced in vain, they are put back. */
export async function setUpWorker(node: ClusterNode): Promise<void> {
  const files = await endpointFiles(node);
  const read = printFiles(
    "/",
    files.map(({ path }) => path),
  );
  const before = files.length > 0 ? parseFiles(await node.host.run("read the endpoint's files", read)) : {};
  const former = files.flatMap((file) => (before[file.path] ? { ...file, content: before[file.path]! } : []));
  const replaces = (await installEndpoint(node, files)) && former.length > 0;
  try {
    const also = replaces ? endpointKindOf(node.cluster).runsFiles?.(node) : undefined;
    await awaitApiAt(node, serversOf(node)[0], { also });
  } catch (error) {
    if (replaces && !node.cluster.ctx.signal.aborted) await installEndpoint(node, former);
    throw error;
  }
}

/** Whether `pointAtEndpoint` and `removeOtherEndpoints` have nothing to do. It is undefined while the kubelet is down. */
export async function usesEndpoint(node: ClusterNode): Promise<boolean | undefined> {
  const servers = serversOf(node);
  const script = lines([
    sh`systemctl -q is-active kubelet && [ -s ${KUBELET_CONF} ] || { echo down; exit 0; }`,
    diffFiles(await endpointFiles(node)),
    sh`${namesOneOf(KUBELET_CONF, servers)} || echo kubelet`,
    node.member.role === "master" && sh`${namesOneOf(ADMIN_CONF, [servers[0]])} || echo admin`,
    ...otherKinds(node).map(({ isInstalled }) => isInstalled && sh`if ${isInstalled}; then echo leftover; fi`),
  ]);
  const output = (await node.host.run("look at its way to the API", script)).trim();
  return output === "down" ? undefined : output === "";
}

/**
 * Makes the kubelet and the node's other programs use the cluster's endpoint, once that answers. Returns whether the
 * kubelet was restarted, which leaves its pods running.
 */
export async function pointAtEndpoint(node: ClusterNode): Promise<boolean> {
  const { member, host, pool } = node;
  const servers = serversOf(node);
  const [server] = servers;
  // A master's files may keep a former address up for the other nodes, so they change last.
  await (member.role === "worker" ? setUpWorker(node) : awaitApiAt(node, server));
  const script = lines([
    sh`if ! ${namesOneOf(KUBELET_CONF, servers)}; then
      ${noteRestart("kubelet", KUBELET_CONF)}
      ${setServer(KUBELET_CONF, server)}
      ${restartPending(["kubelet"])}
      echo restarted
    fi`,
    ...[ADMIN_CONF, "/etc/kubernetes/super-admin.conf"].map(
      (file) => member.role === "master" && sh`if [ -e ${file} ]; then ${setServer(file, server)}; fi`,
    ),
  ]);
  const restarted = (await host.run("point the kubelet at the API", script)).includes("restarted");
  await attachToNetwork(node);
  if (member.role === "master") return restarted;
  if (pool.settings.userKubeconfig) await rewriteUserKubeconfigs(node);
  await removeOtherEndpoints(node);
  return restarted;
}
