import * as z from "zod";
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import { parseSettings } from "../settings/parse.js";
import { flag } from "../settings/values.js";
import { lastLines } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { attemptOnMaster, listItems, onMaster } from "./kubectl.js";
import { isReady, type KubeNode } from "./nodes.js";
import { describeCost, drainCost, isUnmanagedAndEnding, type Pod, podsOnPath, refuseUnmanaged } from "./pods.js";

/** Marks a cordon as ours, so that we never lift one that an operator set. */
const CORDONED = "kubewright.io/cordoned";

const optionsSchema = z.object({
  force: flag.default(false),
  drain_timeout: z.coerce.number().int().min(1).default(300),
});

/** `force` and `drain_timeout` come from the workflow's parameters or the operation's inputs. */
export function drainOptions({ inputs, parameters }: Context): z.output<typeof optionsSchema> {
  return parseSettings(optionsSchema, { ...inputs, ...parameters });
}

interface Budget {
  metadata: { name: string; namespace: string };
  status?: { disruptionsAllowed: number; expectedPods: number };
}

/** Refuses pods that have no controller, unless `force` is set, and logs what the drain of these pods destroys. */
export function weighDrain(
  { cluster: { ctx }, member: { address } }: ClusterNode,
  pods: Pod[],
  { quietly = false } = {},
): void {
  const cost = drainCost(pods);
  if (!drainOptions(ctx).force) refuseUnmanaged([{ address, cost }]);
  if (!quietly) for (const loss of describeCost(address, cost)) ctx.logger.warn(loss);
}

/** What the node's pods would lose in a drain or a reset, a sentence for each kind of loss. */
export async function podLosses(cluster: Cluster, name: string): Promise<string[]> {
  return describeCost(name, drainCost(await listPods(cluster, name)));
}

function listPods(cluster: Cluster, name: string): Promise<Pod[]> {
  return listItems<Pod>(cluster, `list the pods of ${name}`, podsOnPath(name));
}

export function cordon({ metadata, spec }: KubeNode): Script {
  const patch = { metadata: { annotations: { [CORDONED]: "true" } }, spec: { unschedulable: true } };
  return spec.unschedulable ? sh`:` : sh`kubectl patch node ${metadata.name} --type merge -p ${JSON.stringify(patch)}`;
}

export function drainBlocked({ member }: ClusterNode, message: string): KubewrightError {
  return new KubewrightError({
    code: "drain-blocked",
    host: member.address,
    step: "drain",
    message,
    advice: "The node takes pods again. Make room for its pods elsewhere, raise drain_timeout, or set force.",
  });
}

/**
 * Moves the node's pods away. If that fails, the node takes pods again. A kubelet that is down never confirms that a
 * pod has ended, so that is not waited for. Its Node shows Ready for most of a minute more, hence `kubeletDown`.
 */
export async function drain(
  node: ClusterNode,
  kubeNode: KubeNode,
  { kubeletDown = !isReady(kubeNode) } = {},
): Promise<void> {
  const { cluster } = node;
  const { force, drain_timeout: seconds } = drainOptions(cluster.ctx);
  const { name } = kubeNode.metadata;
  const pods = await listPods(cluster, name);
  weighDrain(node, pods);
  cluster.ctx.logger.info(`Draining ${name}`);
  // Without --force, kubectl also refuses a pod without a controller that has arrived since.
  const outcome = await attemptOnMaster(
    cluster,
    `drain ${name}`,
    sh`${cordon(kubeNode)}
      said=$(kubectl drain ${name} --ignore-daemonsets --delete-emptydir-data --timeout ${`${seconds}s`} ${(force || pods.some(isUnmanagedAndEnding)) && "--force"} ${force && "--disable-eviction"} ${kubeletDown && "--skip-wait-for-delete-timeout=1"} 2>&1) && exit 0
      printf '%s\n' "$said"; exit 1`,
    { timeoutSeconds: seconds + 120 },
  );
  if (outcome.code === 0) return;
  await uncordon(cluster, name);
  const budgets = await blockingBudgets(cluster, outcome.stdout);
  throw drainBlocked(
    node,
    budgets.length
      ? `The disruption budget ${budgets.join(", ")} allowed no eviction within ${seconds} s.`
      : lastLines(outcome.stdout + outcome.stderr, 5),
  );
}

async function blockingBudgets(cluster: Cluster, drainOutput: string): Promise<string[]> {
  const refused = [...drainOutput.matchAll(/-n "([^"]+)".*disruption budget/g)].map(([, namespace]) => namespace);
  const budgets = await listItems<Budget>(
    cluster,
    "list the disruption budgets",
    "/apis/policy/v1/poddisruptionbudgets",
  );
  return budgets
    .filter(
      ({ metadata, status }) =>
        refused.includes(metadata.namespace) && status?.disruptionsAllowed === 0 && status.expectedPods > 0,
    )
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
}

export function cordonedByUs(node: KubeNode): boolean {
  return node.metadata.annotations?.[CORDONED] !== undefined;
}

export function liftCordon(name: string): Script {
  const patch = { metadata: { annotations: { [CORDONED]: null } }, spec: { unschedulable: null } };
  const path = `jsonpath={.metadata.annotations.${CORDONED.replaceAll(".", "\\.")}}`;
  return sh`ours=$(kubectl get node ${name} --ignore-not-found -o ${path})
    [ -z "$ours" ] || kubectl patch node ${name} --type merge -p ${JSON.stringify(patch)}`;
}

/** Lifts our own cordon, if there is one. */
export async function uncordon(cluster: Cluster, name: string): Promise<void> {
  await onMaster(cluster, `uncordon ${name}`, liftCordon(name));
}
