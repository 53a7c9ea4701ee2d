/** The file state.db, before SQLite opens it. SQLite would take an empty file for a new database. */
import { DatabaseSync } from "@photostructure/sqlite";
import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { damaged } from "./faults.js";

const PAGE_BYTES = 4096;

/** Creates the database if there is none, and refuses one that was emptied or cut. */
export function prepareFile(file: string, schema: string): void {
  // The log is looked at first, since another process may be creating both at this moment.
  const hasLog = sizeOf(`${file}-wal`) > 0;
  if (!existsSync(file)) {
    if (hasLog) throw damaged(file, "it is missing, and only its log is left");
    create(file, schema);
  }
  const size = sizeOf(file);
  if (size === 0) throw damaged(file, "it is empty");
  if (size % PAGE_BYTES !== 0 && !hasLog) throw damaged(file, "it is cut short");
}

/** It appears whole, by a link, so two first runs may meet and a crash leaves no empty file. */
function create(file: string, schema: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomUUID()}.new`;
  try {
    writeFileSync(draft, "", { mode: 0o600 });
    const sqlite = new DatabaseSync(draft);
    try {
      sqlite.exec(`PRAGMA page_size = ${PAGE_BYTES}; BEGIN; ${schema} COMMIT; PRAGMA journal_mode = WAL;`);
    } finally {
      sqlite.close();
    }
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}
