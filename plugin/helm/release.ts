import type { Download } from "../bundle/pinned.js";

export type Values = Record<string, unknown>;

/** A folder or an archive on the machine that runs kubewright. */
export interface LocalChart {
  path: string;
  sha256?: string;
}

/** A chart's name in a repository, an oci:// reference, or the URL of an archive. */
export interface RemoteChart {
  reference: string;
  repo?: string;
  version?: string;
  sha256?: string;
  login?: { username: string; passwordSecret: string };
  caFile?: string;
  plainHttp?: boolean;
}

export interface ReleaseName {
  name: string;
  namespace: string;
}

/** A Helm release, as it should be. Its namespace is created if it is missing. */
export interface Release extends ReleaseName {
  chart: Download | LocalChart | RemoteChart;
  values: Values;
  /** Those of the values that come from secrets, and so must be in no message. */
  secrets?: string[];
  /** Whether Helm waits until the release's workloads are ready. The default is that it does. */
  wait?: boolean;
  timeoutSeconds?: number;
  /** For values that the heal itself has changed. Otherwise a heal keeps the deployed revision. */
  upgradesInHeal?: true;
}

export const DEFAULT_TIMEOUT_SECONDS = 300;

export const describeRelease = ({ name, namespace }: ReleaseName): string => `Helm release ${namespace}/${name}`;

export const isSameRelease = (one: ReleaseName, other: ReleaseName | undefined): boolean =>
  one.name === other?.name && one.namespace === other.namespace;
