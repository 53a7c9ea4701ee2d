/** The checks of one run. Each node is tried until it passes or the time is up. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { isLarge, isReady, type KubeNode, listNodes, listNodesOf, nodeOf } from "../kubernetes/nodes.js";
import { isStarting, listVitalPods } from "../kubernetes/pod-troubles.js";
import { dnsAddress, remainingStep } from "../cluster/published.js";
import { pollFor } from "../async/wait.js";
import { isKubewrightError } from "../errors.js";
import { type Family, familiesOf } from "../settings/families.js";
import { addressIn } from "../settings/ranges.js";
import { lastLines, redact } from "../ssh/redact.js";
import { idleControllers, listDnsPods, policiesOnProbe, type Policy } from "./cluster-state.js";
import { failed, type Finding, judgeAnswers, judgeNode, type RemotePod } from "./findings.js";
import { printOwnNode } from "./probe-scripts.js";
import { Probes } from "./probes.js";
import { judgeSecondFamily, SecondService } from "./second-family.js";
import { networkOf } from "../networks/networks.js";

export type Findings = Map<ClusterNode, Finding>;

/** How long to wait for a pod of which the kubelet has reported nothing bad, and for a fault that is unlikely to pass. */
const LIKELY_SECONDS = 60;
const UNLIKELY_SECONDS = 15;
/** While the network's own pods are still being pulled or started. */
const LONGEST_SECONDS = 600;
/** The longest pause that the kubelet makes before it restarts a container, and a little more. */
const BACK_OFF_SECONDS = 360;
/**
 * How long a call may take in the first rounds. One that leaves before kube-proxy has its rules hangs, so the first is
 * given up soon. No node fails before it has had the longest.
 */
const CALL_SECONDS = [1, 2, 4];
/** kube-proxy picks a DNS pod at random, so one on another node is almost surely asked among this many lookups. */
const LOOKUPS_BESIDE_LOCAL_DNS = 8;

/** Reads the Node with its kubelet's credentials, for a deployment that has no kubeconfig. */
export async function readOwnNode({ host }: ClusterNode): Promise<KubeNode | Finding> {
  const { code, stdout, stderr } = await host.attempt("read its Node", printOwnNode);
  if (code === 0) return JSON.parse(stdout) as KubeNode;
  return failed(`Its kubelet cannot read its own Node: ${lastLines(redact(stderr), 1)}`);
}

export class Checks {
  readonly findings: Findings = new Map();
  readonly #probes: Probes;
  readonly #secondService: SecondService;
  readonly #nodeAt = new Map<ClusterNode, KubeNode>();
  /** Nothing without a kubeconfig. Of a large cluster, only those that are being checked. */
  #nodes?: KubeNode[];
  #allNodes?: Promise<KubeNode[]>;

  /** `seconds` is how long a fault may take to pass. */
  constructor(
    private readonly cluster: Cluster,
    private readonly seconds: number,
  ) {
    this.#probes = new Probes(cluster);
    this.#secondService = new SecondService(cluster);
  }

  /** Starts a probe pod on each node. If `kubeNodes` is given, the first round does not list the Nodes again. */
  async startPods(nodes: ClusterNode[], kubeNodes?: KubeNode[]): Promise<void> {
    const { cluster } = this;
    const members = nodes.map(({ member }) => member);
    await this.#repeat(nodes, 1, async (round, open) => {
      if (round === 0 && kubeNodes) this.#nodes = kubeNodes;
      else if (await hasControl(cluster)) this.#nodes = await listNodesOf(cluster, members);
      const idle = open.some(({ member }) => member.role === "master") ? idleControllers(cluster) : undefined;
      // It is awaited only once a master's pod has started.
      idle?.catch(() => undefined);
      return async (node) => {
        const finding = await this.#start(node);
        const fault = node.member.role === "master" && finding.result === "passed" && (await idle);
        return fault ? failed(fault, "slowly") : finding;
      };
    });
  }

  /** Goes on with the nodes on which a pod has started. */
  async useNetwork(): Promise<void> {
    const started = [...this.findings].filter(([, { result }]) => result === "passed").map(([node]) => node);
    let policies: Policy[] = [];
    const last = CALL_SECONDS.length - 1;
    await this.#repeat(started, CALL_SECONDS.length, async (round) => {
      const dns = this.#nodes && this.cluster.settings.dns_enabled ? await listDnsPods(this.cluster) : [];
      const seconds = CALL_SECONDS[Math.min(round, last)]!;
      if (round === last && this.#nodes) policies = await policiesOnProbe(this.cluster);
      return async (node) => {
        const [primary, second] = familiesOf(this.cluster.settings.pod_cidr);
        let finding = await this.#ask(node, dns, seconds, second && primary);
        if (second && finding.result === "passed") finding = await this.#askOver(second, node, finding, seconds);
        const policy = policies.find(({ spec }) =>
          spec.policyTypes.some((type) => finding.policyTypes?.includes(type)),
        );
        if (!policy) return finding;
        const held = `The NetworkPolicy kube-system/${policy.metadata.name} holds for the probe pod, and may be the cause.`;
        return { result: "skipped", detail: `${finding.detail}\n${held}` };
      };
    });
  }

  async end(): Promise<void> {
    await Promise.all([this.#probes.remove(), this.#secondService.remove()]);
  }

  /** `prepare` asks a master once a round, for all nodes. */
  async #repeat(
    nodes: ClusterNode[],
    leastRounds: number,
    prepare: (round: number, open: ClusterNode[]) => Promise<(node: ClusterNode) => Promise<Finding>>,
  ): Promise<void> {
    const began = Date.now();
    let [open, round] = [nodes, 0];
    await pollFor(this.cluster.ctx.signal, LONGEST_SECONDS, async () => {
      if (open.length === 0) return true;
      const check = await prepare(round++, open);
      await Promise.all(open.map(async (node) => this.findings.set(node, await check(node).catch(couldNotRun))));
      const failing = open.filter((node) => this.findings.get(node)?.result === "failed");
      open = round < leastRounds ? failing : await this.#worthWaitingFor(failing, (Date.now() - began) / 1000);
      return open.length === 0;
    });
  }

  async #worthWaitingFor(failing: ClusterNode[], waited: number): Promise<ClusterNode[]> {
    const limits = {
      likely: Math.max(this.seconds, LIKELY_SECONDS),
      unlikely: Math.min(this.seconds, UNLIKELY_SECONDS),
      slowly: this.seconds < LIKELY_SECONDS ? this.seconds : BACK_OFF_SECONDS,
      usual: this.seconds,
    };
    const inTime = (node: ClusterNode): boolean => waited < limits[this.findings.get(node)?.passing ?? "usual"];
    if (failing.every(inTime) || !this.#nodes || this.seconds < LIKELY_SECONDS) return failing.filter(inTime);
    const starting = (await listVitalPods(this.cluster)).filter((pod) => isStarting(pod, waited));
    const awaitsPods = (node: ClusterNode): boolean =>
      starting.some(({ spec }) => spec.nodeName === this.#nodeAt.get(node)?.metadata.name);
    return failing.filter((node) => inTime(node) || awaitsPods(node));
  }

  async #start(node: ClusterNode): Promise<Finding> {
    const kubeNode = this.#nodes ? nodeOf(this.#nodes, node.member) : await readOwnNode(node);
    if (!kubeNode) return failed("Its Node is missing.");
    if ("result" in kubeNode) return kubeNode;
    this.#nodeAt.set(node, kubeNode);
    const { settings } = this.cluster;
    if (!this.#nodes && networkOf(settings).needsKubeconfig && !isReady(kubeNode)) {
      const cure = `Store it as the secret ${settings.secret_prefix}kubeconfig.`;
      return failed(
        `Its Node is not Ready, and the ${settings.network} network needs the cluster's kubeconfig. ${cure}`,
        "unlikely",
      );
    }
    return judgeNode(kubeNode, remainingStep(settings)) ?? this.#probes.start(node, kubeNode);
  }

  async #ask(node: ClusterNode, dns: RemotePod[], seconds: number, family?: Family): Promise<Finding> {
    const { settings } = this.cluster;
    const kubeNode = this.#nodeAt.get(node)!;
    const remote = dns.filter((pod) => pod.node !== kubeNode.metadata.name);
    const mayBeLocal = remote.length < dns.length || !this.#nodes;
    const ask = async (targets: RemotePod[], lookups: number): Promise<Finding> => {
      const questions = { apiAddress: addressIn(settings.service_cidr, 1), lookups, targets, seconds };
      const start = await this.#probes.start(node, kubeNode);
      if (start.result !== "passed") return start;
      const answers = await this.#probes.ask(node, questions);
      if (!answers) return failed("A pod started, and ended before it could be used.", "likely");
      const known = settings.existing ? undefined : dnsAddress(settings);
      return judgeAnswers(answers, { dnsAddress: known, kubeProxy: settings.kube_proxy, targets });
    };
    const lookups = settings.dns_enabled ? (mayBeLocal ? LOOKUPS_BESIDE_LOCAL_DNS : 1) : 0;
    let finding = await ask(remote.slice(0, 3), lookups);
    if (remote.length > 0 || finding.result !== "passed") return finding;
    // No other node has a DNS pod, so a probe pod there answers instead. A second node is tried if the first is at fault.
    for (const peer of await this.#peersOf(node)) {
      const target = await this.#probes
        .serve(peer.node, peer.kubeNode, family)
        .catch((error: unknown) => void couldNotRun(error));
      if (target) finding = await ask([{ ...target, node: peer.kubeNode.metadata.name }], Math.min(lookups, 1));
      if (target && finding.result === "passed") break;
    }
    return finding;
  }

  /** `first` is what the node has passed over the primary family. */
  async #askOver(family: Family, node: ClusterNode, first: Finding, seconds: number): Promise<Finding> {
    if (!(await this.#probes.serve(node, this.#nodeAt.get(node)!, family)))
      return failed(`A pod gets no ${family} address. The network must be set up for dual stack.`);
    const service = this.#nodes && (await this.#secondService.target(family));
    const ask = async (peer?: RemotePod): Promise<Finding> => {
      const targets = [peer, service].filter((target) => target !== undefined);
      const apiAddress = addressIn(this.cluster.settings.service_cidr, 1);
      const answers = await this.#probes.ask(node, { apiAddress, lookups: 0, targets, seconds });
      if (!answers) return failed("A pod started, and ended before it could be used.", "likely");
      return judgeSecondFamily(first, family, answers.all("reached"), { peer, service });
    };
    let finding: Finding | undefined;
    for (const peer of await this.#peersOf(node)) {
      const target = await this.#probes
        .serve(peer.node, peer.kubeNode, family)
        .catch((error: unknown) => void couldNotRun(error));
      if (target) finding = await ask({ ...target, node: peer.kubeNode.metadata.name });
      if (finding?.result === "passed") break;
    }
    return finding ?? ask();
  }

  /** The next two Ready nodes in the record, so that the calls are spread over the nodes. */
  async #peersOf({ hostId }: ClusterNode): Promise<{ node: ClusterNode; kubeNode: KubeNode }[]> {
    const kubeNodes =
      this.#nodes && isLarge(this.cluster) ? await (this.#allNodes ??= listNodes(this.cluster)) : this.#nodes;
    const all = this.cluster.nodes();
    const at = all.findIndex((other) => other.hostId === hostId);
    const peers = [];
    for (const node of [...all.slice(at + 1), ...all.slice(0, at)]) {
      const kubeNode = node.member.joined && !node.member.maintenance && nodeOf(kubeNodes ?? [], node.member);
      if (kubeNode && isReady(kubeNode)) peers.push({ node, kubeNode });
      if (peers.length === 2) break;
    }
    return peers;
  }
}

function couldNotRun(error: unknown): Finding {
  if (!isKubewrightError(error) || error.code === "api-unavailable") throw error;
  return { result: "unknown", detail: `The check could not run: ${error.problem.message}` };
}
