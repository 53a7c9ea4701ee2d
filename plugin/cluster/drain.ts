import * as z from "zod";
import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import { parseSettings } from "../settings/parse.js";
import { flag } from "../settings/values.js";
import { lastLines } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import type { Cluster, Place } from "./cluster.js";
import { attemptOnMaster, listItems, onMaster } from "./control.js";
import { isReady, type KubeNode } from "./nodes.js";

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

/** Moves the node's pods away. If that fails, the node takes pods again. */
export async function drain({ cluster, member }: Place, node: KubeNode): Promise<void> {
  const { force, drain_timeout: seconds } = drainOptions(cluster.ctx);
  const { name } = node.metadata;
  cluster.ctx.logger.info(`Draining ${name}`);
  const cordon = { metadata: { annotations: { [CORDONED]: "true" } }, spec: { unschedulable: true } };
  const outcome = await attemptOnMaster(
    cluster,
    `drain ${name}`,
    sh`${!node.spec.unschedulable && sh`kubectl patch node ${name} --type merge -p ${JSON.stringify(cordon)}`}
      said=$(kubectl drain ${name} --ignore-daemonsets --delete-emptydir-data --force --timeout ${`${seconds}s`} ${force && "--disable-eviction"} ${!isReady(node) && "--skip-wait-for-delete-timeout=1"} 2>&1) && exit 0
      printf '%s\n' "$said"; exit 1`,
    { timeoutSeconds: seconds + 120 },
  );
  if (outcome.code === 0) return;
  await uncordon(cluster, name);
  const budgets = await blockingBudgets(cluster, outcome.stdout);
  throw new KubewrightError({
    code: "drain-blocked",
    host: member.address,
    step: "drain",
    message: budgets.length
      ? `The disruption budget ${budgets.join(", ")} allowed no eviction within ${seconds} s.`
      : lastLines(outcome.stdout + outcome.stderr, 5),
    advice: "The node takes pods again. Make room for its pods elsewhere, raise drain_timeout, or set force.",
  });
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

/** Lifts our own cordon, if there is one. */
export async function uncordon(cluster: Cluster, name: string): Promise<void> {
  const patch = { metadata: { annotations: { [CORDONED]: null } }, spec: { unschedulable: null } };
  const path = `jsonpath={.metadata.annotations.${CORDONED.replaceAll(".", "\\.")}}`;
  const script = sh`ours=$(kubectl get node ${name} -o ${path})
    [ -z "$ours" ] || kubectl patch node ${name} --type merge -p ${JSON.stringify(patch)}`;
  await onMaster(cluster, `uncordon ${name}`, script);
}
