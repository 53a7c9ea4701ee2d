import { clusterSchema } from "../../plugin/settings/cluster.js";
import { parseSettings } from "../../plugin/settings/parse.js";

/** A Cluster's settings: the defaults, with these on top. */
export function settingsWith(overrides = {}) {
  return parseSettings(clusterSchema, overrides);
}
