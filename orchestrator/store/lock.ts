import { DatabaseSync } from "@photostructure/sqlite";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { explainFault, explainingFaults } from "./faults.js";

export interface Lock {
  release(): void;
}

/** An exclusive SQLite lock on an empty file. The kernel frees it when the process ends, however that happens. */
export function tryLock(home: string, name: string, waitMs: number): Lock | undefined {
  const folder = join(home, "locks");
  const file = join(folder, `${encodeURIComponent(name)}.lock`);
  const holder = explainingFaults(file, () => {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    createPrivateFile(file);
    return new DatabaseSync(file, { timeout: waitMs });
  });
  try {
    holder.exec("BEGIN EXCLUSIVE");
    return { release: () => (holder.isOpen ? holder.close() : undefined) };
  } catch (error) {
    holder.close();
    if ((error as { sqliteCodeName?: string }).sqliteCodeName === "SQLITE_BUSY") return undefined;
    throw explainFault(file, error);
  }
}

/** Never opens a file that exists: closing any descriptor of a file drops this process's SQLite locks on it. */
function createPrivateFile(path: string): void {
  try {
    writeFileSync(path, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}
