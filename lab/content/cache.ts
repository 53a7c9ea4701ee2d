import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { removeTree, withLock } from "../system/files.js";
import { CACHE } from "../system/layout.js";

/** Part of every entry's name. Raise it when a recipe changes. */
const FORMAT = 1;

export function cachePath(name: string): string {
  return join(CACHE, `${name}-v${FORMAT}`);
}

/** Returns the folder of a cache entry, which `build` fills if it is missing. An entry is either whole or absent. */
export async function cached(name: string, build: (folder: string) => Promise<void>): Promise<string> {
  const folder = cachePath(name);
  if (existsSync(folder)) return folder;
  const fill = async (): Promise<string> => {
    if (existsSync(folder)) return folder;
    const partial = `${folder}.partial`;
    await removeTree(partial);
    await mkdir(partial, { recursive: true });
    await build(partial);
    await rename(partial, folder);
    return folder;
  };
  return withLock(name, fill, join(CACHE, "locks"));
}
