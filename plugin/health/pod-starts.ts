/** A Node can be Ready while no pod can start on it, and only trying one tells. */
import type { Cluster, Place } from "../cluster/cluster.js";
import type { KubeNode } from "../cluster/nodes.js";
import type { Finding } from "../verify/findings.js";
import { tryPods } from "../verify/verify.js";

/** A failure is tried again sooner. */
const FAILURE_SECONDS = 60;

/** By cluster and address. It spares the nodes a pod each time that `serve` polls; any other process starts empty. */
const remembered = new Map<string, { at: number; execution: string; finding: Finding }>();

/** What came of starting a pod on each node, now or within `maxAgeSeconds`. A workflow in between makes that void. */
export async function podStarts(
  cluster: Cluster,
  places: Place[],
  nodes: KubeNode[] | undefined,
  maxAgeSeconds = 0,
): Promise<Map<Place, Finding>> {
  const keyOf = ({ member }: Place): string => `${cluster.record.id} ${member.address}`;
  const { lock } = cluster.record;
  const execution = `${lock.revisions.at(-1)} ${lock.execution}`;
  const isFresh = (place: Place): boolean => {
    const last = remembered.get(keyOf(place));
    const seconds = last?.finding.result === "passed" ? maxAgeSeconds : Math.min(maxAgeSeconds, FAILURE_SECONDS);
    return last?.execution === execution && Date.now() - last.at < seconds * 1000;
  };
  const due = places.filter((place) => !isFresh(place));
  for (const [place, finding] of await tryPods(cluster, due, nodes)) {
    remembered.set(keyOf(place), { at: Date.now(), execution, finding });
  }
  return new Map(places.map((place) => [place, remembered.get(keyOf(place))!.finding]));
}
