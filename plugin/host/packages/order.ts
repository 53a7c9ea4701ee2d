import { type Script, lines, sh } from "../../ssh/shell.js";
import type { Repository, TrustedRepository } from "./repositories.js";
import type { Program } from "../system/spec.js";
import { type ManagedFile, syncFiles } from "../system/files.js";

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

/**
 * Defines `patiently COMMAND`, which repeats the command while its output matches the shell pattern `locked`. `cases`
 * handle every other failure.
 */
export function defineWaiting(seconds: number, locked: Script, cases: Script): Script {
  return sh`patience=${seconds}; deadline=$(($(date +%s) + patience))
patiently() {
  until output=$("$@" 2>&1 </dev/null); do
    case $output in
      ${locked})
        if [ "$(date +%s)" -ge "$deadline" ]; then
          printf '%s\n' "$output" | grep -i lock | head -n 1 >&2
          exit ${exitLocked}
        fi
        sleep 1 ;;
      ${cases}
    esac
  done
}
give_up() { printf '%s\n' "$output" | tail -n 15 >&2; exit 1; }`;
}

/**
 * Writes the file that lists a repository. It has the name that upstream's instructions use, so one that was made by
 * hand is kept beside it, under an ending that apt and dnf ignore.
 */
export function writeSource({ keyPath }: Repository, file: ManagedFile): Script {
  const keep = sh`if [ -f ${file.path} ] && ! grep -qF ${keyPath} ${file.path}; then
  cp -p --backup=numbered ${file.path} ${`${file.path}.orig`}
fi`;
  return lines([keep, syncFiles([file])]);
}
