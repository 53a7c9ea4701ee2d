/** Checks, applies and compares the cluster services: the built-in add-ons that their own inputs turn on. */
import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { closePorts, openPorts } from "../host/system/firewall.js";
import { applySet, isInUse } from "../kubernetes/applied/apply.js";
import { checkPresent, planSet, type SetPlan } from "../kubernetes/applied/drift.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import { canBeReady } from "../kubernetes/readiness.js";
import { awaitWorkloads } from "../kubernetes/rollouts.js";
import { lines } from "../ssh/shell.js";
import type { ClusterService } from "./addon.js";
import { SERVICES } from "./addons.js";
import { allFinished } from "../async/wait.js";
import { verifyError } from "../report.js";
import { knownMachinesSet } from "../kubeadm/approver.js";

/** A probe may have to pull its image first. */
const PROBE_SECONDS = 180;

export const servicesOn = ({ settings }: Pick<Cluster, "settings">): ClusterService[] =>
  settings.existing ? [] : SERVICES.filter((service) => service.isOn(settings));

const withoutService = ({ name }: ClusterService): AppliedSet => ({ id: `service-${name}`, objects: [], ours: true });

/** Those that the cluster has and the inputs have turned off, in the order of their removal. */
function servicesToRemove(cluster: Cluster): ClusterService[] {
  const on = servicesOn(cluster);
  return SERVICES.filter((service) => !on.includes(service) && isInUse(cluster, withoutService(service))).reverse();
}

/** Whether there is anything to do or undo. It costs no remote command. */
export const hasServices = (cluster: Cluster): boolean =>
  servicesOn(cluster).length + servicesToRemove(cluster).length > 0;

export async function serviceSet(cluster: Cluster, service: ClusterService): Promise<AppliedSet> {
  const [objects, release] = await Promise.all([service.objects(cluster), service.chart?.(cluster)]);
  return { ...withoutService(service), objects, release };
}

/** Refuses settings that a service cannot run with, and reads its downloads. It asks no machine. */
export async function validateServices(cluster: Cluster): Promise<AppliedSet[]> {
  const services = servicesOn(cluster);
  const faults = services.flatMap((service) =>
    Object.entries(service.faults?.(cluster) ?? {}).flatMap(([input, message]) => (message ? { input, message } : [])),
  );
  if (faults.length === 0) return Promise.all(services.map((service) => serviceSet(cluster, service)));
  throw new KubewrightError({
    code: "bad-setting",
    message: faults.map(({ input, message }) => `${input}: ${message}`).join("\n"),
    advice: "Correct the inputs and run the command again. No machine was changed.",
    input: faults[0]?.input,
    faults,
  });
}

export function servicePorts(cluster: Cluster): string[] {
  return [...new Set(servicesOn(cluster).flatMap((service) => service.ports?.(cluster.settings) ?? []))].sort();
}

const lacking = (ports: string[], others: string[]): string[] => ports.filter((port) => !others.includes(port));

/** A machine that joins later, or that is away now, gets the ports from the record. */
async function setPorts(cluster: Cluster, ports: string[]): Promise<void> {
  const before = cluster.record.servicePorts ?? [];
  if (isDeepStrictEqual(before, ports)) return;
  const [opened, closed] = [lacking(ports, before), lacking(before, ports)];
  const script = lines([opened.length > 0 && openPorts(opened), closed.length > 0 && closePorts(closed)]);
  await Promise.all(
    cluster.nodes().map(async ({ host }) => {
      const sshFault = await host.probe();
      if (sshFault) host.logger.warn(`${host.address}: could not change the firewall: ${sshFault}`);
      else await host.run("change the firewall for the cluster services", script);
    }),
  );
  await cluster.change((record) => void (record.servicePorts = ports));
}

export async function applyServices(cluster: Cluster): Promise<void> {
  await setPorts(cluster, [...new Set([...(cluster.record.servicePorts ?? []), ...servicePorts(cluster)])].sort());
  const applied = new Map<ClusterService, AppliedSet>();
  for (const service of servicesOn(cluster)) {
    const set = await serviceSet(cluster, service);
    await noteUnfinished(cluster, service, true);
    await service.beforeApply?.(cluster);
    await applySet(cluster, set);
    applied.set(service, set);
  }
  await allFinished(
    [...applied].map(async ([service, set]) => {
      if (canBeReady(cluster)) await awaitService(cluster, service, set);
      await noteUnfinished(cluster, service, false);
    }),
  );
}

async function awaitService(cluster: Cluster, service: ClusterService, set: AppliedSet): Promise<void> {
  const { logger } = cluster.ctx;
  await awaitWorkloads(cluster, set.objects);
  const proof = await service.verify(cluster, PROBE_SECONDS);
  if (proof.result === "skipped") return logger.warn(`${service.name} was not verified. ${proof.detail}`);
  const error = verifyError({ nodes: [], pods: [], services: [{ name: service.name, ...proof }] });
  if (error) throw error;
  logger.info(`Verified ${service.name}. ${proof.detail}`);
}

/** Objects that are applied show no drift, so without this note a service that failed to start would pass the next run. */
async function noteUnfinished(cluster: Cluster, { name }: ClusterService, unfinished: boolean): Promise<void> {
  await cluster.change((record) => {
    const others = (record.unfinishedServices ?? []).filter((other) => other !== name);
    record.unfinishedServices = unfinished ? [...others, name] : others;
  });
}

/** Only for an update, which has named what goes. */
export async function removeServices(cluster: Cluster): Promise<void> {
  for (const service of servicesToRemove(cluster)) {
    await service.beforeRemoval?.(cluster);
    await applySet(cluster, withoutService(service));
    await noteUnfinished(cluster, service, false);
  }
  await setPorts(cluster, servicePorts(cluster));
}

export async function planServices(cluster: Cluster): Promise<SetPlan[]> {
  const { servicePorts: before = [], unfinishedServices = [] } = cluster.record;
  const ports = servicePorts(cluster);
  const firewall = [
    ...lacking(ports, before).map((port) => `open ${port} on all nodes`),
    ...lacking(before, ports).map((port) => `close ${port} on all nodes`),
  ];
  const plans = await Promise.all([
    ...servicesToRemove(cluster).map(async (service) => {
      const { changes, losses } = await planSet(cluster, withoutService(service));
      const more = (await service.removalLosses?.(cluster)) ?? [];
      return { changes: [`remove ${service.name}`, ...changes], losses: [...more, ...losses] };
    }),
    ...servicesOn(cluster).map(async (service) => {
      const plan = await planSet(cluster, await serviceSet(cluster, service));
      if (plan.changes.length > 0)
        return { ...plan, losses: [...((await service.changeLosses?.(cluster)) ?? []), ...plan.losses] };
      return unfinishedServices.includes(service.name)
        ? { ...plan, changes: [`wait for ${service.name} to start`] }
        : plan;
    }),
  ]);
  return [{ changes: firewall, losses: [] }, ...plans];
}

/** Fails if an object of a service is missing. */
export async function checkServices(cluster: Cluster): Promise<void> {
  const sets = await Promise.all(servicesOn(cluster).map((service) => serviceSet(cluster, service)));
  await Promise.all([...sets, knownMachinesSet(cluster)].map((set) => checkPresent(cluster, set)));
}
