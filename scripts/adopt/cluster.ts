import { assignHosts, markMachines, reportDiscovery } from "../../plugin/adopt/adopt.js";
import { discover } from "../../plugin/adopt/discover.js";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { ClusterRecord } from "../../plugin/cluster/record.js";
import type { Context } from "../../plugin/context.js";
import { publishMaster } from "../../plugin/kubeadm/admin.js";
import { validateSettings } from "../../plugin/lifecycle/validate.js";
import { checkSecretsFree, claimSecrets } from "../../plugin/secrets/cluster-secrets.js";

/** Makes a running cluster this deployment's, by rebuilding the record from the machines. It restarts nothing. */
export default async function adopt(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  const { existing } = cluster.requested;
  if (!existing) await checkSecretsFree(cluster);
  const found = await discover(cluster);
  const { draft, members, present } = found;
  const machines = assignHosts(found);
  await draft.change((record) => void (record.machines = machines));
  await validateSettings(draft);
  reportDiscovery(found);
  await markMachines(found);

  if (!existing) await claimSecrets(cluster);
  // If the cluster's install never finished, the next install must run in full.
  const adopted = !existing && draft.record.networkApplied && members.every(({ joined }) => joined);
  await cluster.change((record) => {
    // What this deployment has applied is kept, since it decides what an update may remove.
    const { appliedSets, ingressPorts, ingressPools } = record;
    for (const key of Object.keys(record)) delete record[key as keyof ClusterRecord];
    Object.assign(record, structuredClone(draft.record), { appliedSets, ingressPorts, ingressPools });
    if (adopted) record.lock.adopted = true;
  });
  const masters = cluster.nodes("master").filter(({ member }) => member.joined && present.includes(member.address));
  for (const master of masters) await publishMaster(master);
}
