/** What the rolling workflows share. */
import { type Cluster, note, type Place } from "../cluster/cluster.js";
import { uncordon } from "../cluster/drain.js";
import { hasStackedEtcd, readEtcd } from "../cluster/etcd.js";
import { withLock } from "../cluster/lock.js";
import { membersOf } from "../cluster/record.js";
import { awaitKubelet, drainNode } from "../cluster/service.js";
import { inTurn } from "../cluster/turns.js";
import { pollFor } from "../cluster/wait.js";
import { KubewrightError } from "../errors.js";
import { statusOf } from "../health/status.js";

/** Masters go one at a time, workers in batches. Heal leaves the machine alone meanwhile. */
export function inRollingTurn(place: Place, why: string, work: () => Promise<void>): Promise<void> {
  const { cluster, member } = place;
  const size = member.role === "master" ? 1 : cluster.settings.batch_size;
  const noted = async (): Promise<void> => {
    await note(place, { maintenance: why });
    try {
      await work();
    } finally {
      await note(place, { maintenance: undefined });
    }
  };
  return withLock(cluster, () => inTurn(cluster, `${why}-${member.role}s`, noted, { size }));
}

/** Taking machines down in turn is safe only while the others are well. */
export async function checkFitForUpkeep(cluster: Cluster): Promise<void> {
  let faults: string[] = [];
  const fit = await pollFor(cluster.ctx.signal, 20, async () => {
    const { healthy, machines } = await statusOf(cluster);
    faults = machines
      .filter(({ role, state, reason }) => role !== "replaced" && (state === "blocked" || reason === "stopped"))
      .map(({ address, reason }) => `${address}: ${reason}`);
    return faults.length === 0 && (healthy || cluster.settings.network === "none");
  });
  if (fit) return;
  throw new KubewrightError({
    code: "unhealthy",
    message: ["The cluster is not healthy.", ...faults].join("\n  "),
    advice: "See `kubewright status`, and heal or start it first. No machine was changed.",
  });
}

/** The pods of a cluster's only node have nowhere to go. */
export async function drainUnlessAlone(place: Place): Promise<void> {
  const { settings, record } = place.cluster;
  if (settings.existing || membersOf(record).length > 1) await drainNode(place);
}

export async function awaitWholeEtcd({ cluster, member }: Place): Promise<void> {
  if (member.role !== "master" || !hasStackedEtcd(cluster)) return;
  const whole = await pollFor(cluster.ctx.signal, 300, async () => (await readEtcd(cluster))?.members.every((m) => m.healthy));
  if (whole) return;
  throw new KubewrightError({
    code: "quorum-at-risk",
    host: member.address,
    message: "Not all etcd members are healthy, so no other master is taken down.",
    advice: "See `kubewright status`, mend that member, then resume the execution.",
  });
}

export async function returnToService(place: Place): Promise<void> {
  const node = await awaitKubelet(place, 600);
  await awaitWholeEtcd(place);
  await uncordon(place.cluster, node.metadata.name);
}
