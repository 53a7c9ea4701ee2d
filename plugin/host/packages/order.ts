import type { Program } from "../settings.js";
import type { TrustedRepository } from "./repositories.js";

/** What a package manager is asked to do. */
export interface Order {
  repositories: TrustedRepository[];
  /** To install at `version`, and to hold there. */
  programs: Program[];
  version: string;
  /** The exact release, where the cluster has one already. Otherwise the newest of `version` is taken. */
  packageVersion?: string;
  /** To install at any version. */
  others: string[];
  /** How long to wait for another package manager to finish. */
  patienceSeconds: number;
}

/** The exit codes of an order's script. */
export const exitLocked = 75;
export const exitNoSuchVersion = 76;
