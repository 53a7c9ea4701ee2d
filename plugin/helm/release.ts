import type { Download } from "../bundle/pinned.js";

/** A Helm release, as it should be. */
export interface Release {
  name: string;
  /** Created if it is missing. */
  namespace: string;
  chart: Download;
  values: Record<string, unknown>;
  /** Whether Helm waits until the release's workloads are ready. The default is that it does. */
  wait?: boolean;
  timeoutSeconds?: number;
}
