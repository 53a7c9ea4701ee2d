import * as z from "zod";
import { restoreLosses } from "../../plugin/restore/losses.js";
import { type Cluster, clusterOf, type ClusterNode } from "../../plugin/cluster/cluster.js";
import { drainLosses } from "../../plugin/kubernetes/drain-losses.js";
import { healLosses, leavingLosses, reclaimLosses, uninstallLosses } from "../../plugin/lifecycle/leave-losses.js";
import type { Context } from "../../plugin/context.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { flag } from "../../plugin/settings/values.js";
import { maintenanceLosses } from "../../plugin/upkeep/maintain.js";
import { upgradeLosses } from "../../plugin/upkeep/upgrade.js";

const schema = z.object({
  workflow: z.string(),
  parameters: z.record(z.string(), z.unknown()).default({}),
  instances: z.array(z.string()).default([]),
});

/** A stop drains only workers. */
const stopLosses = (_cluster: Cluster, nodes: ClusterNode[]): Promise<string[]> =>
  drainLosses(nodes.filter(({ member }) => member.role === "worker"));

const LOSSES: Record<string, (cluster: Cluster, nodes: ClusterNode[], instances: string[]) => Promise<string[]>> = {
  scale: leavingLosses,
  stop: stopLosses,
  heal: healLosses,
  uninstall: uninstallLosses,
  reclaim: reclaimLosses,
  restore: restoreLosses,
  upgrade: upgradeLosses,
  maintain: maintenanceLosses,
};

/** Without a list of instances, these take every machine. */
const TAKE_ALL = ["stop", "uninstall"];

/**
 * Says what a workflow would destroy for good, a sentence each, so that the user can agree first. It changes nothing.
 * What cannot be looked at becomes a sentence too. It fails only where the workflow itself would be refused.
 */
export default async function losses(ctx: Context): Promise<string[]> {
  const { workflow, parameters: inputs, instances } = parseSettings(schema, ctx.inputs);
  const find = LOSSES[workflow];
  if (!find || flag.safeParse(inputs.plan).data) return [];
  const cluster = await clusterOf({ ...ctx, inputs, parameters: {} });
  const isChosen = ({ hostId, pool }: ClusterNode): boolean => {
    if (instances.length === 0) return TAKE_ALL.includes(workflow);
    const guest = pool.hosts.find(({ id }) => id === hostId)?.instance;
    return instances.some((id) => id === hostId || id === guest);
  };
  return find(cluster, cluster.nodes().filter(isChosen), instances);
}
