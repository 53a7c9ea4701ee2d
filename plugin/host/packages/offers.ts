/** Asks a machine's package manager what it could install. The question changes nothing on the machine. */
import type { Host } from "../../ssh/host.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { Answers } from "../system/answers.js";
import type { System } from "../system/system.js";
import { apt } from "./apt.js";
import { dnf } from "./dnf.js";
import type { PackageManager, Query } from "./order.js";

export const managerOf = ({ packageManager }: System): PackageManager => (packageManager === "dnf" ? dnf : apt);

export interface Offers {
  /** The releases of a package, such as 1.34.3-1.1. */
  releasesOf(name: string): string[];
  /** The installed packages that the new ones would push out. */
  displaced: string[];
  /** The package manager's errors and warnings. */
  complaints: string[];
  /** The machine's own files that list the repository. apt takes the key from those, and not from us. */
  ownLists: string[];
  /** The SHA-256 of the repository's InRelease, if apt has verified one. It holds the checksums of the other indexes. */
  signedIndex?: string;
}

export async function readOffers(host: Host, system: System, environment: Script, query: Query): Promise<Offers> {
  const scratch = sh`scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT; chmod 755 "$scratch"; umask 022`;
  const script = lines([environment, scratch, managerOf(system).printOffers(query)]);
  const answers = new Answers(await host.run("ask for packages", script, { timeoutSeconds: 600 }));
  return {
    releasesOf: (name) => [...new Set(answers.all(`offer:${query.names.indexOf(name)}`))],
    displaced: answers.all("displaced"),
    complaints: answers.all("complaint"),
    ownLists: answers.all("own_list"),
    signedIndex: /^[\da-f]{64}/.exec(answers.text("signed_index"))?.[0],
  };
}
