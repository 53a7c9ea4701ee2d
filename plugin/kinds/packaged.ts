/** What pod networks and built-in add-ons have in common: they may come from their makers' files. */
import type { Download } from "../bundle/pinned.js";
import type { Cluster } from "../cluster/cluster.js";
import type { Release } from "../helm/release.js";
import type { Settings } from "../settings/cluster.js";

export interface Packaged {
  /** Its pinned manifests and charts, which bundles take along. Without settings, those of the defaults. */
  downloads?(settings?: Settings): Download[];
  /** A Helm release, which is installed after the Namespaces among its objects and before the others. It asks no machine. */
  chart?(cluster: Cluster): Release | undefined | Promise<Release | undefined>;
}
