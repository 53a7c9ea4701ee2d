/** Indexes and signs flat apt repositories. */
import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { replaceFile, sha256Of } from "../system/files.js";
import { STATE } from "../system/layout.js";
import { attempt, run } from "../system/programs.js";

const GPG_HOME = join(STATE, "gnupg");
export const SIGNING_KEY = join(STATE, "Release.key");

/** Makes this lab's signing key, and returns its fingerprint. */
export async function createSigningKey(): Promise<string> {
  await mkdir(GPG_HOME, { recursive: true, mode: 0o700 });
  await gpg(["--passphrase=", "--quick-generate-key", "kubewright lab", "rsa3072", "sign", "never"]);
  await writeFile(SIGNING_KEY, `${await gpg(["--armor", "--export"])}\n`);
  const listing = await gpg(["--with-colons", "--list-keys"]);
  const fingerprint = /^fpr:+([0-9A-F]+):/m.exec(listing)?.[1];
  if (!fingerprint) throw new Error(`gpg lists no fingerprint:\n${listing}`);
  return fingerprint;
}

/** Writes a package's entry for the index beside it, so that indexing need not read the package again. */
export async function describeDeb(repository: string, file: string): Promise<void> {
  const path = join(repository, file);
  const lines = [
    await run(["dpkg-deb", "--field", path]),
    `Filename: ${file}`,
    `Size: ${(await stat(path)).size}`,
    `SHA256: ${await sha256Of(path)}`,
  ];
  await writeFile(`${path}.entry`, `${lines.join("\n")}\n`);
}

export async function signRepository(repository: string): Promise<void> {
  const entries = (await readdir(repository, { recursive: true })).filter((name) => name.endsWith(".entry")).sort();
  const index = (await Promise.all(entries.map((name) => readFile(join(repository, name), "utf8")))).join("\n");
  const release = [
    "Origin: kubewright-lab",
    `Date: ${new Date().toUTCString()}`,
    "Architectures: amd64",
    "SHA256:",
    ` ${createHash("sha256").update(index).digest("hex")} ${Buffer.byteLength(index)} Packages\n`,
  ].join("\n");
  const signed = await gpg(["--digest-algo=SHA256", "--clearsign"], release);
  await replaceFile(join(repository, "Packages"), index);
  await replaceFile(join(repository, "InRelease"), `${signed}\n`);
  await replaceFile(join(repository, "Release.key"), await readFile(SIGNING_KEY, "utf8"));
}

/** gpg starts an agent for the lab's key folder, which would otherwise stay. */
export async function stopSigningAgent(): Promise<void> {
  await attempt(["gpgconf", "--homedir", GPG_HOME, "--kill", "gpg-agent"]);
}

function gpg(words: string[], input?: string): Promise<string> {
  return run(["gpg", "--homedir", GPG_HOME, "--batch", "--quiet", "--pinentry-mode=loopback", ...words], { input });
}
