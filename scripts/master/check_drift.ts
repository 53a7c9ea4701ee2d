import { findClusterNode } from "../../plugin/cluster/cluster.js";
import type { Context, Drift } from "../../plugin/context.js";
import { changesOf, driftOf } from "../../plugin/update/drift.js";
import { labelSteps, machineSteps } from "../../plugin/update/node.js";

/** Finds how this node's labels, taints, files and services differ from the inputs. */
export default async function checkDrift(ctx: Context): Promise<Drift | undefined> {
  const node = await findClusterNode(ctx);
  if (!node) return undefined;
  const changes = changesOf((await Promise.all([labelSteps(node), machineSteps(node)])).flat());
  if (changes.length === 0 && node.member.unfinished === "update")
    changes.push("close an update that did not end well");
  return driftOf(changes, node.member.address);
}
