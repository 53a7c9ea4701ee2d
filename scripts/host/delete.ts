import { isAbandoned, removeAbandoned } from "../../plugin/cluster/abandoned.js";
import { findPlace } from "../../plugin/cluster/cluster.js";
import { mayRemove } from "../../plugin/cluster/removal.js";
import { unclaim } from "../../plugin/cluster/unclaim.js";
import type { Context } from "../../plugin/context.js";

/** Gives the machine back to the spares. A dead one is set aside until it is reclaimed. */
export default async function remove(ctx: Context): Promise<void> {
  const place = mayRemove(ctx) && (await findPlace(ctx));
  if (!place) return;
  await ((await isAbandoned(place)) ? removeAbandoned(place.cluster) : unclaim(place));
}
