/** Keeps the nodes, the cluster's objects and the secrets in step with the endpoint. Every step can be repeated. */
import { allFinished } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { joinedMasters, membersOf } from "../cluster/record.js";
import { endpointKindOf, isBalanced, stableEndpoint } from "../endpoints/endpoints.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { fetchImages } from "../host/software.js";
import { withServer } from "../kubernetes/kubeconfig.js";
import { attemptOnMaster, localKubectl, onMaster, type ControlOptions } from "../kubernetes/kubectl.js";
import { awaitHeartbeat, findNode, listNodes } from "../kubernetes/nodes.js";
import { awaitPods } from "../kubernetes/readiness.js";
import { pointNetworkAtEndpoint } from "../networks/setup.js";
import { readSecret } from "../secrets/cluster-secrets.js";
import { API_PORT, type Endpoint } from "../settings/ranges.js";
import { lines, sh } from "../ssh/shell.js";
import { publishMaster } from "./admin.js";
import { requireApi } from "./control-plane.js";
import { hostSpec } from "./host-spec.js";
import { applyProxyOverrides } from "./kube-proxy.js";
import { awaitApiAt, installEndpoint, pointAtEndpoint, removeOtherEndpoints, setUpWorker } from "./node-endpoint.js";
import { urlOf, usesEndpoint } from "./node-endpoint.js";
import { endpointFiles } from "./node-files.js";
import { readStoredDrift } from "./stored-endpoint.js";

/** In any other cluster, all that names the endpoint is still as kubeadm wrote it. */
export const endpointCanDrift = ({ record }: Cluster): boolean => Boolean(record.balanced || record.endpointMoved);

/** The address of any master whose API server is ready. */
export async function readyMaster(cluster: Cluster, options?: ControlOptions): Promise<Endpoint> {
  const { host } = await attemptOnMaster(cluster, "look for a master that is ready", requireApi, options);
  return { host: joinedMasters(cluster.record).find(({ address }) => address === host)!.nodeAddress, port: API_PORT };
}

/** The master to publish: the present one for as long as it is a member and answers. */
export async function masterToPublish(cluster: Cluster, options?: ControlOptions): Promise<Endpoint> {
  const { endpoint } = cluster.record;
  const present = joinedMasters(cluster.record).find(({ nodeAddress }) => nodeAddress === endpoint?.host);
  if (!present) return readyMaster(cluster, options);
  const host = cluster.host(present.address);
  const ask = sh`${localKubectl(present)}; kubectl get --request-timeout 20s --raw /version`;
  const answers = !(await host.probe()) && (await host.attempt("ask its API server", ask)).code === 0;
  return answers ? { host: present.nodeAddress, port: API_PORT } : readyMaster(cluster, options);
}

/** The members that can be changed now, and whether each uses the endpoint. A worker that a restore has yet to reach is left to it. */
async function reachableNodes(cluster: Cluster): Promise<{ node: ClusterNode; current: boolean }[]> {
  const { pending: all = [] } = cluster.record.restore ?? {};
  // The last machine stays pending while it finishes the restore.
  const pending = all.length > 1 ? all : [];
  const found = cluster.nodes().map(async (node) => {
    const { member, host, hostId } = node;
    if (!member.joined || (member.role === "worker" && pending.includes(hostId)) || (await host.probe())) return [];
    const current = await usesEndpoint(node);
    return current === undefined ? [] : [{ node, current }];
  });
  return (await Promise.all(found)).flat();
}

async function secretsAreCurrent(cluster: Cluster): Promise<boolean> {
  const { host, port } = cluster.record.endpoint!;
  const names = ["kubeconfig", "kubernetes_master_ip", "kubernetes_master_port"] as const;
  const [kubeconfig = "", ...address] = await Promise.all(names.map((name) => readSecret(cluster, name)));
  return String(address) === String([host, port]) && withServer(kubeconfig, urlOf({ host, port })) === kubeconfig;
}

/** What `syncEndpoint` would do. */
export async function endpointDrift(cluster: Cluster): Promise<string[]> {
  const published = isBalanced(cluster) ? await masterToPublish(cluster) : cluster.record.endpoint!;
  const [nodes, { patches, restartsProxy }] = await Promise.all([reachableNodes(cluster), readStoredDrift(cluster)]);
  const isPublished = published.host === cluster.record.endpoint?.host && (await secretsAreCurrent(cluster));
  return [
    ...(isPublished ? [] : [`publish ${urlOf(published)} in the secrets`]),
    ...Object.keys(patches).map((name) => `store the endpoint in the ConfigMap ${name}`),
    ...nodes.flatMap(({ node, current }) => (current ? [] : `point ${node.member.name} at the endpoint`)),
    ...(restartsProxy ? ["restart kube-proxy with the endpoint"] : []),
  ];
}

/** What is lost when the published address stops answering: nodes that someone else has joined keep using it. */
export async function strandedNodes(cluster: Cluster, options?: ControlOptions): Promise<string[]> {
  const server = urlOf(cluster.record.endpoint!);
  const ours = [...membersOf(cluster.record), ...cluster.record.replaced].map(({ name }) => name);
  return (await listNodes(cluster, options))
    .filter(({ metadata }) => !ours.includes(metadata.name))
    .map(({ metadata }) => `The node ${metadata.name} is not this deployment's, and loses the API at ${server}.`);
}

async function publishEndpoint(cluster: Cluster, masters: ClusterNode[]): Promise<void> {
  const { secrets, logger } = cluster.ctx;
  const server = urlOf(cluster.record.endpoint!);
  for (const name of cluster.record.issued ?? []) {
    const kubeconfig = await secrets.get(name);
    if (kubeconfig) await secrets.set(name, withServer(kubeconfig, server));
  }
  for (const master of masters) await publishMaster(master);
  logger.info(`The kubeconfig and the secrets now name ${server}. Fetch the kubeconfig again.`);
}

async function repoint(node: ClusterNode): Promise<void> {
  const kubeNode = (await pointAtEndpoint(node)) && (await findNode(node));
  if (!kubeNode || (await awaitHeartbeat(node.cluster, kubeNode, 180))) return;
  throw new KubewrightError({
    code: "kubelet-silent",
    host: node.member.address,
    message: "Its kubelet gave no sign of life after it was pointed at the endpoint.",
    advice: "Read `journalctl -u kubelet` on the machine, then run the command again.",
  });
}

/**
 * Brings everything in step with the record's endpoint. A machine that is down is left to its start, its heal or the
 * next update. With `repairing`, a worker that fails is left too, because a master's heal or removal must go on.
 */
export async function syncEndpoint(cluster: Cluster, { repairing = false } = {}): Promise<void> {
  if (!endpointCanDrift(cluster)) return;
  if (isBalanced(cluster)) {
    const endpoint = await masterToPublish(cluster);
    if (endpoint.host !== cluster.record.endpoint?.host)
      await cluster.change((record) => void (record.endpoint = endpoint));
  }
  const [reachable, stored] = await Promise.all([reachableNodes(cluster), readStoredDrift(cluster)]);
  const ofRole = (role: string) => reachable.filter(({ node }) => node.member.role === role);
  const stale = (role: string): ClusterNode[] => ofRole(role).flatMap(({ node, current }) => (current ? [] : node));

  for (const master of stale("master")) await repoint(master);
  const masters = ofRole("master").map(({ node }) => node);
  if (await secretsAreCurrent(cluster)) for (const master of stale("master")) await publishMaster(master);
  else await publishEndpoint(cluster, masters);

  const workers = stale("worker");
  const tolerate = (error: unknown): void => {
    if (!repairing || !isKubewrightError(error)) throw error;
    cluster.ctx.logger.error(error.message);
  };
  while (workers.length > 0) {
    await allFinished(workers.splice(0, cluster.settings.batch_size).map((node) => repoint(node).catch(tolerate)));
  }

  const patches = Object.values(stored.patches);
  if (patches.length > 0) await onMaster(cluster, "store the endpoint", lines(patches));
  if (stored.restartsProxy) {
    await applyProxyOverrides(cluster, { restart: true });
    // A rollout never ends while one of its nodes is down.
    const allUp = reachable.length === membersOf(cluster.record).filter(({ joined }) => joined).length;
    if (allUp && !repairing) await awaitKubeProxy(cluster);
  }
  await pointNetworkAtEndpoint(cluster).catch(tolerate);

  // Nothing uses the former address any more.
  for (const master of stale("master")) {
    if (await installEndpoint(master, await endpointFiles(master)))
      await awaitApiAt(master, urlOf(cluster.record.endpoint!));
    await removeOtherEndpoints(master);
  }
}

function awaitKubeProxy(cluster: Cluster): Promise<void> {
  return awaitPods(cluster, {
    what: "kube-proxy",
    check: sh`kubectl -n kube-system rollout status daemonset/kube-proxy --timeout 10s`,
    pods: "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app=kube-proxy",
    seconds: 600 + 30 * cluster.nodes().length,
  });
}

/**
 * Sets up on the workers what the `next` cluster's endpoint needs there, and waits until it answers each of them. Nothing
 * uses it yet, so after a failure it is taken away again.
 */
export async function prepareWorkers(cluster: Cluster, next: Cluster): Promise<void> {
  const workers = (await reachableNodes(cluster)).flatMap(({ node }) => (node.member.role === "worker" ? node : []));
  const kind = endpointKindOf(next);
  const prepare = async ({ hostId }: ClusterNode): Promise<void> => {
    const node = next.node(hostId)!;
    if (kind.workerImages) await fetchImages(next.ctx, node.host, hostSpec(next, node.pool));
    await setUpWorker(node);
  };
  try {
    await allFinished(workers.map(prepare));
  } catch (error) {
    await Promise.allSettled(workers.map(removeOtherEndpoints));
    throw error;
  }
}

/** Before a master joins: kubeadm needs an endpoint that answers. The first time, this gives each worker its balancer. */
export async function prepareEndpointForMaster(cluster: Cluster): Promise<void> {
  if (stableEndpoint(cluster)) return isBalanced(cluster) ? syncEndpoint(cluster, { repairing: true }) : undefined;
  cluster.ctx.logger.info("The cluster gains a second master, so each worker gets a balancer for the API");
  await prepareWorkers(cluster, cluster.withRecord({ balanced: true }));
  await cluster.change((record) => void (record.balanced = true));
  await syncEndpoint(cluster);
}
