/** Proves that on a node a pod starts, resolves a Service's name and reaches a Service on another node. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { type KubeNode, listNodes, nodeOf } from "../kubernetes/nodes.js";
import { describeFailingPods, listVitalPods } from "../kubernetes/pod-troubles.js";
import { remainingStep } from "../cluster/published.js";
import { daemonFaults } from "../networks/daemons.js";
import { pollFor } from "../async/wait.js";
import { isKubewrightError } from "../errors.js";
import { type NodeCheck, verifyError, type VerifyReport } from "../report.js";
import { Checks, type Findings, readOwnNode } from "./checks.js";
import { failed, type Finding, isSupplied } from "./findings.js";

/** After a change, pods and routes take a while to settle. Without a kubeconfig, nobody has waited for Ready before. */
const SETTLE_SECONDS = 90;
const UNWATCHED_SECONDS = 300;
const AT_REST_SECONDS = 10;
const SUPPLY_SECONDS = 60;

export interface VerifyOptions {
  /** Runs once the pods have started and before they are used, so that they start during that wait. */
  meanwhile?: () => Promise<void>;
  /** The nodes' Nodes, if the caller has just read them. */
  kubeNodes?: KubeNode[];
}

async function runChecks(
  cluster: Cluster,
  nodes: ClusterNode[],
  seconds: number,
  { meanwhile, kubeNodes }: VerifyOptions = {},
): Promise<VerifyReport> {
  const checks = new Checks(cluster, seconds);
  try {
    await checks.startPods(nodes, kubeNodes);
    if ([...checks.findings.values()].every(({ result }) => result !== "failed")) await meanwhile?.();
    await checks.useNetwork();
  } finally {
    await checks.end();
  }
  await checkNetworkPods(cluster, checks.findings, seconds);
  const results = nodes.map((node) => checkOf(node, checks.findings.get(node)!));
  return { nodes: results, pods: await failingSystemPods(cluster, results) };
}

async function checkNetworkPods(cluster: Cluster, findings: Findings, seconds: number): Promise<void> {
  const open = [...findings].flatMap(([node, { result }]) => (["passed", "skipped"].includes(result) ? node : []));
  const names = open.map(({ member }) => member.name);
  const faults = await daemonFaults(cluster, names, seconds);
  for (const node of open) {
    const fault = faults.get(node.member.name);
    if (fault) findings.set(node, failed(fault));
  }
}

function checkOf({ member: { address, name } }: ClusterNode, { result, detail, awaitsOperator }: Finding): NodeCheck {
  return { address, name, result, detail, ...(awaitsOperator && { awaitsOperator }) };
}

async function failingSystemPods(cluster: Cluster, checks: NodeCheck[]): Promise<string[]> {
  const names = checks.filter(({ result }) => result === "failed").map(({ name }) => name);
  if (names.length === 0 || !(await hasControl(cluster))) return [];
  const pods = (await listVitalPods(cluster)).filter(
    ({ metadata, spec }) => names.includes(spec.nodeName ?? "") || metadata.labels?.["k8s-app"] === "kube-dns",
  );
  return describeFailingPods(cluster, pods);
}

/** Where the operator supplies the network or the cloud's controller, only the nodes that have it can be checked. */
async function suppliedAmong(cluster: Cluster, nodes: ClusterNode[]): Promise<ClusterNode[]> {
  if (!(await hasControl(cluster))) {
    const kubeNodes = await Promise.all(nodes.map(readOwnNode));
    return nodes.filter((_, index) => !("result" in kubeNodes[index]!) && isSupplied(kubeNodes[index]));
  }
  let supplied: ClusterNode[] = [];
  // If other nodes have it, it is probably on its way to these.
  await pollFor(cluster.ctx.signal, SUPPLY_SECONDS, async () => {
    const kubeNodes = await listNodes(cluster);
    supplied = nodes.filter(({ member }) => isSupplied(nodeOf(kubeNodes, member)));
    return supplied.length === nodes.length || !kubeNodes.some(isSupplied);
  });
  return supplied;
}

/** The last step of a workflow, for the nodes that it touched. It throws unless they work. */
export async function verifyNodes(cluster: Cluster, nodes: ClusterNode[], options?: VerifyOptions): Promise<void> {
  const { settings, ctx } = cluster;
  const awaited = remainingStep(settings);
  const inService = nodes.filter(({ member }) => member.joined && member.maintenance !== "stopped");
  const chosen = awaited ? await suppliedAmong(cluster, inService) : inService;
  const names = (some: ClusterNode[]): string => (some.length === 1 ? some[0]!.member.name : `${some.length} nodes`);
  const left = inService.filter((node) => !chosen.includes(node));
  if (left.length > 0) ctx.logger.info(`Pods cannot be tried on ${names(left)} yet. ${awaited}`);
  if (chosen.length === 0) return;
  const seconds = (await hasControl(cluster)) ? SETTLE_SECONDS : UNWATCHED_SECONDS;
  const report = await runChecks(cluster, chosen, seconds, options);
  for (const { address, result, detail } of report.nodes) {
    if (result === "skipped") ctx.logger.warn(`${address} was not verified. ${detail}`);
  }
  const error = verifyError({ ...report, nodes: report.nodes.filter(({ result }) => result !== "skipped") });
  if (error) throw error;
  const passed = chosen.filter((_, index) => report.nodes[index]?.result === "passed");
  if (passed.length > 0) ctx.logger.info(`Verified that pods work on ${names(passed)}`);
}

/** For `kubewright verify`: what holds now on each of these nodes. */
export async function verifyReport(cluster: Cluster, nodes: ClusterNode[]): Promise<VerifyReport> {
  const known = new Map<ClusterNode, Finding>();
  for (const node of nodes) {
    if (!node.member.joined) known.set(node, failed("It has not joined the cluster."));
    else if (node.member.maintenance === "stopped") known.set(node, failed("It is stopped."));
  }
  const rest = nodes.filter((node) => !known.has(node));
  let report: VerifyReport;
  try {
    const patience = { patienceSeconds: AT_REST_SECONDS };
    const kubeNodes = (await hasControl(cluster)) ? await listNodes(cluster, patience) : undefined;
    report = await runChecks(cluster, rest, AT_REST_SECONDS, { kubeNodes });
  } catch (error) {
    if (!isKubewrightError(error, "api-unavailable")) throw error;
    const probeErrors = await Promise.all(
      cluster.nodes(cluster.settings.existing ? "worker" : "master").map(({ host }) => host.probe()),
    );
    // If it is SSH that fails, nothing is known of the cluster.
    const finding: Finding = {
      result: probeErrors.every(Boolean) ? "unknown" : "failed",
      detail: error.problem.message,
    };
    report = { nodes: rest.map((node) => checkOf(node, finding)), pods: [] };
  }
  const checked = (node: ClusterNode): NodeCheck => report.nodes[rest.indexOf(node)] ?? checkOf(node, known.get(node)!);
  return { nodes: nodes.map(checked), pods: report.pods };
}

/** For status: whether a pod starts on each of these nodes, which are Ready. Failures are not retried. */
export async function tryPods(cluster: Cluster, nodes: ClusterNode[], kubeNodes?: KubeNode[]): Promise<Findings> {
  const checks = new Checks(cluster, 0);
  try {
    await checks.startPods(nodes, kubeNodes);
  } finally {
    await checks.end();
  }
  return checks.findings;
}

/** By workflow: whether it will start a Ready instance that is in this state. No other workflow starts one. */
const STARTS_READY: Record<string, (state: string) => boolean> = {
  install: (state) => state !== "started",
  start: () => true,
  restart: () => true,
  execute_operation: () => true,
};

/** Verifies a node that has started, unless a Ready node is yet to start: that one verifies all nodes at once. */
export async function verifyStarted(node: ClusterNode): Promise<void> {
  const { cluster, member } = node;
  const { ctx, record } = cluster;
  if (member.role === "master" && !record.networkApplied) return;
  const { nodes, instances } = await ctx.deployment();
  const readyNodes = nodes.filter(({ typeHierarchy }) => typeHierarchy.includes("cloudify.nodes.kubeadm.Ready"));
  const follows = instances.some(
    ({ nodeId, state }) => readyNodes.some(({ id }) => id === nodeId) && STARTS_READY[ctx.workflow]?.(state),
  );
  if (!follows) await verifyNodes(cluster, [node]);
}
