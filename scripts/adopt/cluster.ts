import { assignHosts, markMachines, reportDiscovery } from "../../plugin/adopt/adopt.js";
import { discover } from "../../plugin/adopt/discover.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { ClusterRecord } from "../../plugin/cluster/record.js";
import type { Context } from "../../plugin/context.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { validateSettings } from "../../plugin/lifecycle/validate.js";
import { checkSecretsFree, claimSecrets } from "../../plugin/secrets/cluster-secrets.js";
import { isInstalled } from "../../plugin/adopt/locate.js";
import { recoverToken } from "../../plugin/kubeadm/ticket.js";

/** Makes a running cluster this deployment's, by rebuilding the record from the machines. It restarts nothing. */
export default async function adopt(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { existing } = cluster.requested;
  if (!existing) await checkSecretsFree(cluster);
  const found = await discover(cluster);
  const { draft, present, unmarked } = found;
  const machines = assignHosts(found);
  await draft.change((record) => void (record.machines = machines));
  await validateSettings(draft);
  reportDiscovery(found);
  await markMachines(found);

  if (!existing) await claimSecrets(cluster);
  // If the cluster's install never finished, the next install must run in full.
  const adopted = !existing && isInstalled(draft);
  await cluster.change((record) => {
    // These name secrets of this state, which the cluster knows nothing of.
    const { issued } = record;
    for (const key of Object.keys(record)) delete record[key as keyof ClusterRecord];
    Object.assign(record, structuredClone(draft.record), { issued });
    if (adopted) record.lock.adopted = true;
  });
  const masters = cluster.nodes("master").filter(({ member }) => member.joined && present.includes(member.address));
  for (const master of masters) await publishMaster(master, { readOnly: !unmarked.includes(master.member.address) });
  if (!existing && unmarked.length === 0) await recoverToken(cluster);
  for (const { hostId, member } of cluster.nodes())
    await ctx.updateTarget(hostId, (properties) => void (properties.ip = member.address));
}
