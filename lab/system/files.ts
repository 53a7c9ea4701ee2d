/** Writes trees of files, and locks them across processes. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, link, mkdir, open, readdir, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { run } from "./programs.js";
import { RUNTIME } from "./layout.js";

const LARGE = 1 << 20;

/** A file's text, a script, another file to copy, or a symbolic link's target. */
export type Entry = string | { script: string } | { from: string } | { link: string };
export type Tree = Record<string, Entry>;

export async function writeTree(root: string, tree: Tree): Promise<void> {
  for (const [name, entry] of Object.entries(tree)) {
    const path = join(root, name);
    await mkdir(dirname(path), { recursive: true });
    await rm(path, { force: true });
    if (typeof entry === "string") await writeFile(path, entry);
    else if ("script" in entry) await writeFile(path, entry.script, { mode: 0o755 });
    else if ("link" in entry) await symlink(entry.link, path);
    else await linkOrCopy(entry.from, path);
  }
}

/** Large files never change, so they are hard-linked. Small ones are copied: a registry rewrites its tags in place. */
async function linkOrCopy(source: string, target: string): Promise<void> {
  if ((await stat(source)).size < LARGE) return copyFile(source, target);
  await link(source, target).catch(() => copyFile(source, target));
}

/** The regular files below `folder`, as a tree under `prefix`. */
export async function treeOf(folder: string, prefix = ""): Promise<Tree> {
  const tree: Tree = {};
  for (const name of await readdir(folder, { recursive: true })) {
    if ((await stat(join(folder, name))).isFile()) tree[join(prefix, name)] = { from: join(folder, name) };
  }
  return tree;
}

/** Replaces a file that another process may be reading. */
export async function replaceFile(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.${process.pid}`, text);
  await rename(`${path}.${process.pid}`, path);
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: LARGE })) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

/** It never crosses into a mount, such as one that a host has left behind. */
export async function removeTree(path: string): Promise<void> {
  await run(["rm", "-rf", "--one-file-system", path]);
}

/** Runs `work` under a lock across processes. The lock belongs to our open file, so it ends with this process. */
export async function withLock<T>(name: string, work: () => Promise<T>, folder = RUNTIME): Promise<T> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const file = await open(join(folder, `${name}.lock`), "w");
  try {
    await run(["flock", "3"], { descriptors: [file.fd] });
    return await work();
  } finally {
    await file.close();
  }
}
