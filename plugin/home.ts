import { existsSync, mkdirSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The folder that holds all state. */
export function stateHome(): string {
  return resolve(process.env.KUBEWRIGHT_HOME || join(homedir(), ".kubewright"));
}

export function expandHome(path: string): string {
  return path === "~" || path.startsWith("~/") ? join(homedir(), path.slice(1)) : path;
}

/** The folder with plugin.yaml, blueprints/ and dist/, in a checkout or an installed package. */
export function packageRoot(): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json")) && folder !== dirname(folder)) folder = dirname(folder);
  return folder;
}

/** Replaces a file in one step, through a link if it is one. */
export function writePrivately(path: string, text: string | Uint8Array): void {
  const file = existsSync(path) ? realpathSync(path) : path;
  if (file.startsWith("/dev/") && !file.startsWith("/dev/shm/")) return writeFileSync(file, text);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}.new`;
  writeFileSync(draft, text, { mode: 0o600, flag: "wx", flush: true });
  renameSync(draft, file);
}

/** Lends a new private folder, and removes it with all that it holds. */
export async function withTemporaryFolder<T>(use: (folder: string) => Promise<T>, parent = tmpdir()): Promise<T> {
  const folder = await mkdtemp(join(parent, "kubewright-"));
  return use(folder).finally(() => rm(folder, { recursive: true, force: true }));
}
