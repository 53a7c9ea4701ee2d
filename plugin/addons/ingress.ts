/** A pool's ingress controller, and its ports in the machines' firewalls. */
import * as z from "zod";
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster } from "../kubernetes/kubectl.js";
import { awaitPods, canBeReady } from "../kubernetes/readiness.js";
import type { NodeInfo } from "../context.js";
import { KubewrightError } from "../errors.js";
import { closePorts, openPorts } from "../host/system/firewall.js";
import { parseSettings } from "../settings/parse.js";
import { lastLines } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import { readPublicationsDue } from "./addresses.js";
import { isInUse } from "../kubernetes/applied/apply.js";
import { planSet, type SetPlan } from "../kubernetes/applied/drift.js";
import { type AppliedSet, asName } from "../kubernetes/applied/inventory.js";
import { traefikName, traefikObjects } from "./traefik.js";
import { ingressProperties } from "../settings/addon.js";

export const PORTS = ["80/tcp", "443/tcp"];

export interface Ingress extends AppliedSet {
  pool: string;
}

export function ingressOf(cluster: Cluster, node: NodeInfo = cluster.ctx.node): Ingress {
  const { pool, enabled, image } = parseSettings(
    z.object(ingressProperties),
    node.properties,
    (key) => `${node.id}.${key}`,
  );
  const found = cluster.pools.find(({ name }) => name === pool);
  if (!found) {
    throw new KubewrightError({
      code: "bad-setting",
      message: `${node.id}.pool: there is no pool "${pool}".`,
      advice: `Name one of ${cluster.pools.map(({ name }) => name).join(", ")}.`,
    });
  }
  const taints = [...found.settings.taints, ...found.machines.flatMap((machine) => machine.taints ?? [])];
  const objects = enabled ? traefikObjects(pool, image, taints) : [];
  return { id: `ingress-${asName(node.id)}`, pool, objects, ours: true };
}

/** The pool in which this Ingress node has opened ports: its own, or the one that it named before. */
export function openedIn({ record }: Cluster, { id }: Ingress): string | undefined {
  return record.ingressPools?.[id];
}

/** Whether there is anything to do or undo. It costs no remote command. */
export function ingressIsInUse(cluster: Cluster, ingress: Ingress): boolean {
  return isInUse(cluster, ingress) || openedIn(cluster, ingress) !== undefined;
}

export async function openIngressPorts(cluster: Cluster, { id, pool }: Ingress): Promise<void> {
  await cluster.change((record) => {
    record.ingressPorts[pool] = PORTS;
    record.ingressPools = { ...record.ingressPools, [id]: pool };
  });
  await onPool(cluster, pool, "open the ingress ports", openPorts(PORTS));
}

export async function awaitController(cluster: Cluster, { pool }: Ingress): Promise<void> {
  if (!cluster.nodes().some(({ member }) => member.pool === pool)) {
    cluster.ctx.logger.warn(`The pool ${pool} has no machines, so its ingress controller runs nowhere yet.`);
  } else if (canBeReady(cluster)) {
    const pods = `/api/v1/namespaces/${traefikName(pool)}/pods`;
    await awaitPods(cluster, { what: `the ingress controller of ${pool}`, check: rolledOut(pool), pods });
  }
}

export async function closeIngressPorts(cluster: Cluster, ingress: Ingress): Promise<void> {
  const pool = openedIn(cluster, ingress);
  if (pool === undefined) return;
  await onPool(cluster, pool, "close the ingress ports", closePorts(PORTS));
  await cluster.change((record) => {
    delete record.ingressPorts[pool];
    delete record.ingressPools?.[ingress.id];
  });
}

export async function ingressDrift(cluster: Cluster, ingress: Ingress): Promise<SetPlan> {
  const opened = openedIn(cluster, ingress);
  const wanted = ingress.objects.length > 0 ? ingress.pool : undefined;
  const { changes, losses } = await planSet(cluster, ingress);
  if (opened && opened !== wanted) changes.push(`close ${PORTS.join(" and ")} in the pool ${opened}`);
  if (wanted && opened !== wanted) changes.push(`open ${PORTS.join(" and ")} in the pool ${wanted}`);
  const due = wanted ? (await readPublicationsDue(cluster)).find(({ pool }) => pool === wanted) : undefined;
  if (due) changes.push(`give the Ingresses of ${due.pool} the addresses [${due.addresses.join(", ")}]`);
  return { changes, losses };
}

export async function checkIngress(cluster: Cluster, { pool, objects }: Ingress): Promise<void> {
  if (objects.length === 0 || !canBeReady(cluster)) return;
  const { code, stdout, stderr } = await attemptOnMaster(cluster, "look at the ingress controller", rolledOut(pool));
  if (code === 0) return;
  throw new KubewrightError({
    code: "ingress-down",
    message: `The ingress controller of ${pool} is not ready: ${lastLines(stdout || stderr, 1)}`,
    advice: "Run `kubewright heal`.",
  });
}

function rolledOut(pool: string): Script {
  return sh`kubectl -n ${traefikName(pool)} rollout status ${`daemonset/${traefikName(pool)}`} --timeout 10s`;
}

async function onPool(cluster: Cluster, pool: string, step: string, script: Script): Promise<void> {
  const nodes = cluster.nodes().filter(({ member }) => member.pool === pool);
  await Promise.all(
    nodes.map(async ({ host }) => {
      const sshFault = await host.probe();
      if (sshFault) host.logger.warn(`${host.address}: could not ${step}: ${sshFault}`);
      else await host.run(step, script);
    }),
  );
}
