import { createHash } from "node:crypto";
import { KubewrightError, messageOf } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { Answers } from "../system/answers.js";
import type { Repository, TrustedRepository } from "./repositories.js";

const step = "fetch signing keys";

export const APT_HELPER = "/usr/lib/apt/apt-helper";

export interface Download {
  url: string;
  sha256: string;
}

/** apt's own downloader comes first: it knows the machine's proxy and mirror credentials, and needs no curl. */
const defineFetch = sh`keys=$(mktemp -d)
trap 'rm -rf "$keys"' EXIT
download() {
  if [ -x ${APT_HELPER} ]; then
    ${APT_HELPER} -o Acquire::Retries=1 -o Acquire::http::Timeout=20 download-file "$1" "$2"
  else
    curl -fsSL --retry 2 --connect-timeout 20 --max-time 60 -o "$2" "$1"
  fi
}
show() { echo "key:$1 $(head -c 200000 "$2" | base64 | tr -d '\n')"; }
fetch() {
  if download "$2" "$keys/$1" >"$keys/$1.log" 2>&1; then
    show "$2" "$keys/$1" >"$keys/$1.answer"
  else
    echo "failure:$2 $(grep -E '^(E|curl):' "$keys/$1.log" | head -n 1)" >"$keys/$1.answer"
  fi
}`;

export const dayOf = (time: number): string => new Date(time).toISOString().slice(0, 10);

/**
 * Downloads copies of the key on the machine, which may reach what we cannot, and checks them here. It takes the one
 * that lasts longest, which may be the one that the machine has. It changes nothing.
 */
export async function trustRepository(
  host: Host,
  repository: Repository,
  environment: Script,
): Promise<TrustedRepository & { keyDownload?: Download }> {
  const { keyUrls, keyPath } = repository;
  const script = lines([
    environment,
    defineFetch,
    ...keyUrls.map((url, index) => sh`fetch ${index} ${url} &`),
    sh`wait; cat "$keys"/*.answer; if [ -f ${keyPath} ]; then show ${keyPath} ${keyPath}; fi`,
  ]);
  const answers = new Answers(await host.run(step, script));
  const { armored, expires, source } = await chooseKey(host.address, repository, answers);
  const sha256 = createHash("sha256")
    .update(answers.text(`key:${source}`), "base64")
    .digest("hex");
  const keyDownload = source === keyPath ? undefined : { url: source, sha256 };
  return { ...repository, key: armored, keyExpires: expires, keyDownload };
}

interface Copy extends PublicKey {
  source: string;
}

async function readCopy(source: string, base64: string, fingerprint: string): Promise<Copy | string> {
  try {
    const [key, ...more] = await readPublicKeys(Buffer.from(base64, "base64"));
    // A package manager trusts every key in the file, so the right one among others will not do.
    if (key?.fingerprint === fingerprint && more.length === 0) return { ...key, source };
    return `${source} holds ${[key, ...more].map((each) => each?.fingerprint).join(" and ")}`;
  } catch (error) {
    return `${source}: ${messageOf(error)}`;
  }
}

async function chooseKey(host: string, repository: Repository, answers: Answers): Promise<Copy> {
  const { url, keyUrls, keyPath, fingerprint } = repository;
  const downloaded = keyUrls.filter((source) => answers.has(`key:${source}`));
  const sources = answers.has(`key:${keyPath}`) ? [...downloaded, keyPath] : downloaded;
  const copies = await Promise.all(
    sources.map((source) => readCopy(source, answers.text(`key:${source}`), fingerprint)),
  );
  const keys = copies.filter((copy) => typeof copy !== "string");
  const best = keys.find(({ expires }) => keys.every((other) => other.expires <= expires));
  const where = { host, step, input: "package_repository" };
  if (keys.some(({ revoked }) => revoked)) {
    throw new KubewrightError({
      code: "repository-key-expired",
      ...where,
      message: `The owner of ${url} has revoked its signing key ${fingerprint}.`,
      advice: "Find the fingerprint of the new key in the owner's announcement, and set it in package_repository.",
    });
  }
  if (best && best.expires > Date.now()) return best;
  if (downloaded.length === 0) {
    const own = keyUrls.at(-1) ?? "";
    throw new KubewrightError({
      code: "repository-unreachable",
      ...where,
      message: `The machine cannot download ${own}. ${answers.text(`failure:${own}`)}`.trim(),
      advice: "Check kubernetes_version, package_repository and proxy. Without a network, install from a bundle.",
    });
  }
  const faults = copies.slice(0, downloaded.length).filter((copy) => typeof copy === "string");
  if (best && faults.length < downloaded.length) {
    throw new KubewrightError({
      code: "repository-key-expired",
      ...where,
      message: `The signing key of ${url} expired on ${dayOf(best.expires)}. No later copy is at ${downloaded.join(", ")}.`,
      advice: "Set package_repository.key_url to an extended copy, or set install_from to bundle, which needs no key.",
    });
  }
  throw new KubewrightError({
    code: "repository-key-mismatch",
    ...where,
    message: `The signing key must be ${fingerprint} alone, but ${faults.join("; ")}.`,
    advice: "If the repository is your own or its key has changed, set its fingerprint in package_repository.",
  });
}

export interface PublicKey {
  fingerprint: string;
  /** The very packets that were read, in ASCII armor, so that nothing unchecked reaches a keyring. */
  armored: string;
  /** In milliseconds since 1970, as the key's verified self-signature has it. Infinity if it never does. */
  expires: number;
  revoked: boolean;
}

/** Reads a key file, armored or binary. Throws if it holds anything but public keys that have signed themselves. */
export async function readPublicKeys(file: Buffer): Promise<PublicKey[]> {
  // The library is large, and most operations read no key.
  const { readKeys } = await import("openpgp");
  const binary = ((file[0] ?? 0) & 0xc0) >= 0x80 && !file.includes("-----BEGIN PGP");
  const blocks = file.toString().match(/-----BEGIN PGP[^]*?-----END PGP[A-Z ]*-----/g) ?? [""];
  const reading = binary ? [readKeys({ binaryKeys: file })] : blocks.map((armoredKeys) => readKeys({ armoredKeys }));
  const keys = await Promise.all(reading).catch(() => {
    throw new Error("it is not an OpenPGP public key");
  });
  return Promise.all(
    keys.flat().map(async (key) => {
      if (key.isPrivate()) throw new Error("it holds a private key");
      const expires = await key.getExpirationTime();
      if (expires === null) throw new Error("the key has no valid signature of its own");
      const fingerprint = key.getFingerprint().toUpperCase();
      return { fingerprint, armored: key.armor(), expires: Number(expires), revoked: await key.isRevoked() };
    }),
  );
}
