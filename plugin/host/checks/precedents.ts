/**
 * Spares many like machines the same reading of one apt repository. The first fetches its keys, verifies its index
 * and finds the packages there. Each other machine downloads that key and that signed index, and gets the same verdict
 * if it gets the same bytes. On any doubt it does the whole check itself.
 */
import type { Host } from "../../ssh/host.js";
import { type Script, sh } from "../../ssh/shell.js";
import { APT_HELPER, type Download } from "../packages/keys.js";
import type { Finding } from "./finding.js";

export interface Verdict {
  findings: Finding[];
  /** If there are no findings, the downloads from which that follows. */
  evidence?: Download[];
}

export interface Follower {
  host: Host;
  environment: Script;
  /** Of the repository. */
  url: string;
}

export class Precedents {
  readonly #evidence = new Map<string, Promise<Download[] | undefined>>();

  /** Machines of one `kind` would come to the same verdict on the same downloads. */
  async judge(kind: unknown, follower: Follower, check: () => Promise<Verdict>): Promise<Finding[]> {
    const key = JSON.stringify([kind, follower.url]);
    const earlier = this.#evidence.get(key);
    const evidence = earlier && (await earlier);
    if (evidence && (await getsTheSame(follower, evidence))) return [];
    const verdict = check();
    if (!earlier) {
      const found = verdict.then(({ evidence }) => evidence).catch(() => undefined);
      this.#evidence.set(key, found);
    }
    return (await verdict).findings;
  }
}

/** A machine that lists the repository itself may trust another key for it. */
async function getsTheSame({ host, environment, url }: Follower, downloads: Download[]): Promise<boolean> {
  const files = downloads.map(({ url, sha256 }, index) => sh`${url} "$scratch"/${index} ${`SHA256:${sha256}`}`);
  const script = sh`${environment}
if grep -rqsF ${url.replace(/\/$/, "")} /etc/apt/sources.list /etc/apt/sources.list.d; then exit 0; fi
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT
if ${APT_HELPER} -o Acquire::Retries=0 -o Acquire::http::Timeout=20 download-file ${files} >/dev/null 2>&1; then echo same; fi`;
  return (await host.run("compare the repository", script, { timeoutSeconds: 120 })).trim() === "same";
}
