import Sqlite from "better-sqlite3";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createPrivateFile, isBusy } from "./database.js";

export interface Lock {
  release(): void;
}

/** An exclusive SQLite lock on an empty file. The kernel frees it when the process ends, however that happens. */
export function tryLock(home: string, name: string, waitMs: number): Lock | undefined {
  const folder = join(home, "locks");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const file = join(folder, `${encodeURIComponent(name)}.lock`);
  createPrivateFile(file);
  const holder = new Sqlite(file, { timeout: waitMs });
  try {
    holder.exec("BEGIN EXCLUSIVE");
    return { release: () => void holder.close() };
  } catch (error) {
    holder.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
}
