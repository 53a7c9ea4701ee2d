import { KubewrightError, messageOf } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { Answers } from "../answers.js";
import { readPublicKeys } from "./openpgp.js";
import type { Repository, TrustedRepository } from "./repositories.js";

const step = "fetch signing keys";

/** apt's own downloader comes first: it knows the machine's proxy and mirror credentials, and needs no curl. */
const defineFetch = sh`keys=$(mktemp -d)
trap 'rm -rf "$keys"' EXIT
download() {
  if [ -x /usr/lib/apt/apt-helper ]; then
    /usr/lib/apt/apt-helper -o Acquire::Retries=1 -o Acquire::http::Timeout=20 download-file "$1" "$2"
  else
    curl -fsSL --retry 2 --connect-timeout 20 --max-time 60 -o "$2" "$1"
  fi
}
fetch() {
  if download "$2" "$keys/$1" >"$keys/$1.log" 2>&1; then
    echo "key:$2 $(head -c 200000 "$keys/$1" | base64 | tr -d '\n')" >"$keys/$1.answer"
  else
    echo "failure:$2 $(grep -E '^(E|curl):' "$keys/$1.log" | head -n 1)" >"$keys/$1.answer"
  fi
}`;

/** Downloads the keys on the machine, which may reach what we cannot, and checks them here. */
export async function trustRepositories(
  host: Host,
  repositories: Repository[],
  environment: Script,
): Promise<TrustedRepository[]> {
  if (repositories.length === 0) return [];
  const fetches = repositories.flatMap(({ keyUrls }) => keyUrls).map((url, index) => sh`fetch ${index} ${url} &`);
  const script = lines([environment, defineFetch, ...fetches, sh`wait; cat "$keys"/*.answer`]);
  const answers = new Answers(await host.run(step, script));
  return repositories.map((repository) => ({ ...repository, key: chooseKey(host.address, repository, answers) }));
}

function chooseKey(host: string, { keyUrls, fingerprint }: Repository, answers: Answers): string {
  const faults: string[] = [];
  for (const url of keyUrls.filter((each) => answers.has(`key:${each}`))) {
    try {
      const { fingerprints, armored } = readPublicKeys(Buffer.from(answers.text(`key:${url}`), "base64"));
      // A package manager trusts every key in the file, so the right one among others will not do.
      if (fingerprints.length === 1 && fingerprints[0] === fingerprint) return armored;
      faults.push(`${url} holds ${fingerprints.join(" and ")}`);
    } catch (error) {
      faults.push(`${url}: ${messageOf(error)}`);
    }
  }
  const where = { host, step, input: "package_repository" };
  if (faults.length > 0) {
    throw new KubewrightError({
      code: "repository-key-mismatch",
      ...where,
      message: `The signing key must be ${fingerprint} alone, but ${faults.join("; ")}.`,
      advice: "If the repository is your own or its key has changed, set its fingerprint in package_repository.",
    });
  }
  const url = keyUrls.at(-1) ?? "";
  throw new KubewrightError({
    code: "repository-unreachable",
    ...where,
    message: `The machine cannot download ${url}. ${answers.text(`failure:${url}`)}`.trim(),
    advice: "Check kubernetes_version, package_repository and proxy. Without a network, install from a bundle.",
  });
}
