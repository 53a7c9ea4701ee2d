import type { Script } from "../../ssh/shell.js";
import type { Repository, TrustedRepository } from "./repositories.js";
import type { Program } from "../system/spec.js";

/** What a package manager is asked to do. */
export interface Order {
  repositories: TrustedRepository[];
  /** To install at `version`, and to hold there. */
  programs: Program[];
  version: string;
  /** The exact release, where the cluster has one already. Otherwise the newest of `version` is taken. */
  packageVersion?: string;
  /** The release of Docker's containerd package to install, and to hold. */
  containerdRelease?: string;
  /** To install at any version. */
  others: string[];
  /** How long to wait for another package manager to finish. */
  patienceSeconds: number;
}

/** A question about packages, to one of our repositories or else to the machine's own. */
export interface Query {
  names: string[];
  repository?: TrustedRepository;
  /** For the machine's own repositories: fetch their indexes, in place of reading those that it has. */
  refresh?: boolean;
}

export interface PackageManager {
  install(order: Order): Script;
  /** Prints what `readOffers` reads, and writes only to the folder `$scratch`. */
  printOffers(query: Query): Script;
  /** Replaces the machine's copy of the repository's key. */
  trustKey(repository: TrustedRepository): Script;
  /** Keeps other commands from upgrading the package of Docker's repository. */
  hold(docker: Repository): Script;
}

/** How long the small changes wait for another package manager. */
export const BRIEF_PATIENCE_SECONDS = 300;

/** The exit codes of an order's script. */
export const exitLocked = 75;
export const exitNoSuchVersion = 76;
