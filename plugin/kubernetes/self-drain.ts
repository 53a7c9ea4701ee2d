/**
 * Drains a worker of a cluster whose kubeconfig we lack. A kubelet may cordon its own Node, and list and evict its own
 * pods. It may not read DaemonSets, so `kubectl drain` does not work with its credentials.
 */
import { KubewrightError } from "../errors.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { printJson } from "./kubectl.js";
import { cordon, drainBlocked, drainOptions, liftCordon, weighDrain } from "./drain.js";
import { isReady, type KubeNode } from "./nodes.js";
import { isEvictable, type Pod, podName, podsOnPath } from "./pods.js";
import { pollFor } from "../async/wait.js";

export const KUBELET_CONF = "/etc/kubernetes/kubelet.conf";

/** Makes `kubectl` in a script speak as this machine's kubelet. */
export const kubeletKubectl: Script = sh`kubectl() { NO_PROXY='*' command kubectl --kubeconfig ${KUBELET_CONF} --cache-dir /var/cache/kubewright --request-timeout 10s "$@"; }`;

/** Prints nothing on a machine that is no node. */
async function asKubelet({ host }: ClusterNode, step: string, script: Script): Promise<string> {
  const { code, stdout, stderr } = await host.attempt(
    step,
    lines([sh`[ -e ${KUBELET_CONF} ] || exit 0`, kubeletKubectl, script]),
  );
  if (code === 0) return stdout;
  throw new KubewrightError({
    code: "api-unavailable",
    host: host.address,
    step,
    message: `The cluster does not answer this machine's kubelet: ${lastLines(redact(stderr), 2)}`,
    advice: "Mend that and run the command again. If that cluster is gone for good, set ignore_failure.",
  });
}

async function ownNode(node: ClusterNode): Promise<KubeNode | undefined> {
  const text = await asKubelet(
    node,
    "read its Node",
    sh`kubectl get node ${node.member.name} --ignore-not-found -o json`,
  );
  return text.trim() ? (JSON.parse(text) as KubeNode) : undefined;
}

export async function ownPods(node: ClusterNode): Promise<Pod[]> {
  const text = await asKubelet(node, "list its pods", sh`kubectl get --raw ${podsOnPath(node.member.name)}`);
  return (JSON.parse(text.trim() || "{}") as { items?: Pod[] | null }).items ?? [];
}

function evict({ metadata: { name, namespace } }: Pod, force: boolean): Script {
  if (force) return sh`kubectl -n ${namespace} delete pod ${name} --wait=false 2>&1 || true`;
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace } };
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
  return sh`${printJson(eviction)} | kubectl create --raw ${path} -f - 2>&1 >/dev/null || true`;
}

/** Like `drain`: budgets hold, pods without a controller are refused, and after a failure the node takes pods again. */
export async function drainAsKubelet(node: ClusterNode, { kubeletDown = false } = {}): Promise<void> {
  const { ctx } = node.cluster;
  const { force, drain_timeout: seconds } = drainOptions(ctx);
  const kubeNode = await ownNode(node);
  if (!kubeNode) return;
  const { name } = kubeNode.metadata;
  weighDrain(node, await ownPods(node));
  ctx.logger.info(`Draining ${name}`);
  await asKubelet(node, `cordon ${name}`, cordon(kubeNode));
  let [left, refusal]: [Pod[], string] = [[], ""];
  const emptied = async (): Promise<boolean> => {
    const pods = (await ownPods(node)).filter(isEvictable);
    const running = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
    // A kubelet that is down never confirms that a pod has ended.
    left = isReady(kubeNode) && !kubeletDown ? pods : running;
    weighDrain(node, running, { quietly: true });
    if (running.length > 0)
      refusal = await asKubelet(node, `drain ${name}`, lines(running.map((pod) => evict(pod, force))));
    return left.length === 0;
  };
  try {
    if (await pollFor(ctx.signal, seconds, emptied)) return;
    const message = `These pods did not leave within ${seconds} s: ${left.map(podName).join(", ")}.`;
    throw drainBlocked(node, `${message}\n${lastLines(refusal, 2)}`.trim());
  } catch (error) {
    await uncordonAsKubelet(node);
    throw error;
  }
}

/** Lifts our own cordon, if there is one. */
export async function uncordonAsKubelet(node: ClusterNode): Promise<void> {
  await asKubelet(node, `uncordon ${node.member.name}`, liftCordon(node.member.name));
}
