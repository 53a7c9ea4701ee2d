/** Refuses inputs that have dropped a machine which is still in use. */
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { isTakingOver } from "../kubernetes/lock.js";
import { poolInput } from "../settings/node.js";

/** A machine whose whole pool has left the blueprint is uninstalled, and so needs no place in a list. */
export function checkMachinesListed(
  { pools, record, ctx }: Pick<Cluster, "pools" | "record" | "ctx">,
  advice?: string,
): void {
  const faults = pools.flatMap((pool) =>
    pool.hosts.flatMap(({ id }) => {
      const member = record.machines[id];
      if (!member || (member.pool === pool.name && pool.machines.some(({ address }) => address === member.address)))
        return [];
      const cause =
        member.pool === pool.name
          ? `${poolInput(pool, "hosts")} no longer lists it`
          : `its pool is now called ${pool.name}`;
      return {
        message: `${member.address} is in use in ${member.pool}, but ${cause}.`,
        command: `kubewright scale ${member.pool} -1 --machine ${member.address} -d ${ctx.deploymentId}`,
      };
    }),
  );
  if (faults.length === 0) return;
  const commands = faults.map(({ command }) => `\n  ${command}`).join("");
  throw new KubewrightError({
    code: "machine-in-use",
    message: faults.map(({ message }) => message).join("\n"),
    advice: advice ?? `No machine was changed. Take it out of the cluster first:${commands}`,
  });
}

/** The same check for an install that is run again. Restore and adopt choose their machines themselves. */
export function checkClaimsListed(cluster: Cluster): void {
  if (cluster.record.restore || isTakingOver(cluster)) return;
  const advice = [
    "An earlier install has claimed it. No machine was changed.",
    "List it again, finish the install, and take it out with `kubewright scale`.",
    `Or start over, which destroys the cluster: kubewright uninstall ${cluster.ctx.deploymentId} (with --ignore-failure if the machine is gone)`,
  ];
  checkMachinesListed(cluster, advice.join("\n"));
}
