/** What draining some machines would cost, found before any of them is touched. */
import { isKubewrightError } from "../errors.js";
import type { Place } from "./cluster.js";
import { type ControlOptions, hasControl, listItems } from "./control.js";
import { drainOptions } from "./drain.js";
import { listNodes, nodeOf } from "./nodes.js";
import { describeCost, drainCost, type Pod, podsOnPath, refuseUnmanaged } from "./pods.js";
import { ownPods } from "./self-drain.js";

/** For a question to the user, which must not wait for an API that is down. */
export const ASK_ONCE: ControlOptions = { patienceSeconds: 0, timeoutSeconds: 60 };

/** Up to this many are asked for one by one, which in a large cluster is far less to read than all the pods. */
const FEW_NODES = 5;

/** Nothing, if the question got no answer. A cancellation or a fault of ours still ends the operation. */
export async function unlessUnanswered<T>(asked: Promise<T>): Promise<T | undefined> {
  try {
    return await asked;
  } catch (error) {
    if (isKubewrightError(error)) return undefined;
    throw error;
  }
}

/** The pods of each machine, or nothing where they cannot be listed. */
async function podsOf(places: Place[]): Promise<(Pod[] | undefined)[]> {
  const { cluster } = places[0]!;
  if (!(await hasControl(cluster))) {
    return Promise.all(
      places.map(async (place) => ((await place.host.probe()) ? undefined : unlessUnanswered(ownPods(place)))),
    );
  }
  const nodes = await unlessUnanswered(listNodes(cluster, ASK_ONCE));
  if (!nodes) return [];
  const list = (path: string): Promise<Pod[] | undefined> =>
    unlessUnanswered(listItems<Pod>(cluster, "list the pods", path, ASK_ONCE));
  const all = places.length > FEW_NODES ? list("/api/v1/pods") : undefined;
  return Promise.all(
    places.map(async ({ member }) => {
      const name = nodeOf(nodes, member)?.metadata.name;
      return name ? (await (all ?? list(podsOnPath(name))))?.filter(({ spec }) => spec.nodeName === name) : [];
    }),
  );
}

/** A sentence for each loss. Unless `force` is set, it refuses pods that have no controller. */
export async function drainLosses(places: Place[]): Promise<string[]> {
  const joined = places.filter(({ member }) => member.joined);
  if (joined.length === 0) return [];
  const { force } = drainOptions(joined[0]!.cluster.ctx);
  const pods = await podsOf(joined);
  const costs = joined.map(({ member: { address } }, index) => ({ address, cost: drainCost(pods[index] ?? []) }));
  if (!force) refuseUnmanaged(costs);
  const unknown = costs.filter((_, index) => !pods[index]).map(({ address }) => address);
  return [
    ...costs.flatMap(({ address, cost }) => describeCost(address, cost)),
    ...(unknown.length > 0
      ? [`The pods on ${unknown.join(", ")} could not be listed. Any of them that has emptyDir data loses it.`]
      : []),
  ];
}
