/** Waits for nodes and cluster DNS, and says early why they will not come. */
import { KubewrightError } from "../errors.js";
import { type Script, sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import { attemptOnMaster, listItems, onMaster } from "./kubectl.js";
import { MASTER_TAINT } from "./labels.js";
import { isLarge, isReady, type KubeNode, listNodes, listNodesOf, nodeOf } from "./nodes.js";
import { describeFailingPods, isStuck, SYSTEM_PODS, VITAL_PODS } from "./pod-troubles.js";
import { Sharing } from "../async/sharing.js";
import { pollFor } from "../async/wait.js";
import type { Pod } from "./pods.js";

/** Nodes cannot be Ready before the network is there, nor while the operator has yet to install a network or a cloud controller. */
export function canBeReady({ settings, record }: Cluster): boolean {
  return (
    (settings.existing || Boolean(record.networkApplied)) &&
    settings.network !== "none" &&
    !settings.external_cloud_provider
  );
}

export interface Awaited {
  what: string;
  /** Succeeds once the wait is over. It may block for a few seconds. */
  check: Script | (() => Promise<boolean>);
  /** The API path of the pods that could be in the way. */
  pods: string;
  seconds?: number;
  /** More to say when the time is up. */
  explain?: () => Promise<string[]>;
}

export async function awaitPods(
  cluster: Cluster,
  { what, check, pods, seconds = 600, explain }: Awaited,
): Promise<void> {
  const started = Date.now();
  const step = `wait for ${what}`;
  let seen: Pod[] = [];
  const result = await pollFor(cluster.ctx.signal, seconds, async () => {
    if (typeof check === "function" ? await check() : (await attemptOnMaster(cluster, step, check)).code === 0)
      return "done";
    seen = await listItems<Pod>(cluster, "look at the pods", pods);
    return seen.some((pod) => isStuck(pod, (Date.now() - started) / 1000)) && "stuck";
  });
  if (result === "done") return;
  const reasons = [...(await describeFailingPods(cluster, seen)), ...((await explain?.()) ?? [])];
  throw notReady(step, [result ? "Pods cannot start." : `Nothing came of ${seconds} s of waiting.`, ...reasons]);
}

function notReady(step: string, reasons: string[]): KubewrightError {
  return new KubewrightError({
    code: "not-ready",
    step,
    message: reasons.join("\n").replaceAll("\n", "\n  "),
    advice:
      "Check that the machines can pull these images (see `registries`) and reach each other, then run the command again.",
  });
}

/** In a large cluster, a `kubectl wait` for each worker would take up all of the master's sessions. */
function readyCheck(cluster: Cluster, names: string[]): Awaited["check"] {
  const members = isLarge(cluster) ? membersOf(cluster.record).filter(({ name }) => names.includes(name)) : [];
  if (members.length < names.length)
    return sh`kubectl wait --for condition=Ready --timeout 10s ${names.map((name) => `node/${name}`)}`;
  const allReady = async (): Promise<boolean> => {
    const nodes = await listNodesOf(cluster, members);
    return members.every((member) => isReady(nodeOf(nodes, member)));
  };
  return async () => (await pollFor(cluster.ctx.signal, 10, allReady)) ?? false;
}

export function awaitReady(cluster: Cluster, names: string[], seconds?: number): Promise<void> {
  return awaitPods(cluster, {
    what: names.length === 1 ? `${names[0]} to be Ready` : "the nodes to be Ready",
    check: readyCheck(cluster, names),
    pods: names.length === 1 ? `${VITAL_PODS}&fieldSelector=spec.nodeName=${names[0]}` : VITAL_PODS,
    seconds,
    explain: async () =>
      (await listNodes(cluster))
        .filter((node) => names.includes(node.metadata.name) && !isReady(node))
        .map(
          (node) => `${node.metadata.name}: ${node.status.conditions?.find(({ type }) => type === "Ready")?.message}`,
        ),
  });
}

export function awaitDns(cluster: Cluster): Promise<void> {
  const check = sh`kubectl -n kube-system rollout status deployment/coredns --timeout 10s`;
  return awaitPods(cluster, { what: "cluster DNS", check, pods: VITAL_PODS });
}

/** Leaves a new cluster one CoreDNS replica for now, and probes it each second. kubeadm's probe can be 10 s late. */
export const holdDnsBack = sh`kubectl -n kube-system patch deployment coredns -p ${JSON.stringify({
  spec: {
    replicas: 1,
    template: {
      spec: { containers: [{ name: "coredns", readinessProbe: { periodSeconds: 1, failureThreshold: 20 } }] },
    },
  },
})}`;

const releases = new Sharing<void>();

/** Starts a small new cluster's second CoreDNS replica, if there is a second node for it now or within that time. */
export function releaseDnsEarly(cluster: Cluster, seconds = 0): Promise<void> {
  const { ctx, record } = cluster;
  // Each worker asks, and in a large cluster the last step of the install comes soon enough.
  if (!record.dnsHeldBack || !record.networkApplied || isLarge(cluster)) return Promise.resolve();
  const takesPods = (node: KubeNode): boolean =>
    isReady(node) && (node.spec.taints ?? []).every(({ key }) => key === MASTER_TAINT.key);
  return releases.ask(ctx.executionId, async () => {
    const room = await pollFor(
      ctx.signal,
      seconds,
      async () => (await listNodes(cluster)).filter(takesPods).length > 1,
    );
    await cluster.refresh();
    if (room && cluster.record.dnsHeldBack) await spreadDns(cluster);
  });
}

/** CoreDNS prefers to spread, but only a new pod can act on that. */
export async function spreadDns(cluster: Cluster): Promise<void> {
  if (cluster.record.dnsHeldBack) {
    await onMaster(cluster, "scale cluster DNS", sh`kubectl -n kube-system scale deployment coredns --replicas 2`);
    await cluster.change((record) => delete record.dnsHeldBack);
    return;
  }
  const all = await listItems<Pod>(cluster, "find cluster DNS", `${SYSTEM_PODS}?labelSelector=k8s-app=kube-dns`);
  const [first, ...others] = all.filter((pod) => !pod.metadata.deletionTimestamp && pod.status.phase === "Running");
  const last = others.at(-1);
  if (!first || !last || others.some((pod) => pod.spec.nodeName !== first.spec.nodeName)) return;
  if ((await listNodes(cluster)).filter((node) => isReady(node) && !node.spec.unschedulable).length < 2) return;
  await onMaster(
    cluster,
    "spread cluster DNS",
    sh`kubectl -n kube-system delete pod ${last.metadata.name} --wait=false --ignore-not-found`,
  );
}
