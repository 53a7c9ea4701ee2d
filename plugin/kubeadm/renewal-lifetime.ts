/** How long the masters' certificates last, and when they are due for renewal. */
import type { Cluster } from "../cluster/cluster.js";
import { clusterConfiguration } from "./config.js";

const YEAR_SECONDS = 365 * 86_400;
const UNIT_SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 0.001 };

/** Reads one of Go's durations, such as 8760h0m0s. */
export function durationSeconds(text: string): number | undefined {
  if (!/^\+?((\d+\.?\d*|\.\d+)(h|ms|m|s))+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)(h|ms|m|s)/g)];
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * UNIT_SECONDS[unit]!, 0);
}

export interface Lifetime {
  seconds: number;
  /** A certificate is renewed once it has less than this left. Of a year, that is four months. */
  dueSeconds: number;
  /** With less than this left, the renewal no longer waits for the other masters. Of a year, that is a week. */
  urgentSeconds: number;
}

/** It comes from the configuration, because kubeadm may date a certificate's start back to that of its CA. */
export function lifetimeOf(cluster: Pick<Cluster, "settings" | "record">): Lifetime {
  const given = clusterConfiguration(cluster).certificateValidityPeriod;
  const seconds = Math.ceil((typeof given === "string" && durationSeconds(given)) || YEAR_SECONDS);
  return { seconds, dueSeconds: Math.floor(seconds / 3), urgentSeconds: Math.floor(seconds / 52) };
}
