import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { dirname, join } from "node:path";
import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { KubewrightError } from "../../plugin/errors.js";
import { damaged, explainingFaults } from "./faults.js";

const FORMAT_VERSION = 1;
/** The format while the table `edits` has rows, so that a kubewright which would overlook them refuses the file. */
const FORMAT_WITH_EDITS = 2;
const BUSY_TIMEOUT_MS = 30_000;

const EDITS = `CREATE TABLE IF NOT EXISTS edits (
    id TEXT NOT NULL, version INTEGER NOT NULL, base INTEGER NOT NULL, edits TEXT NOT NULL, PRIMARY KEY (id, version)
  ) WITHOUT ROWID`;

const SCHEMA = `
  CREATE TABLE blueprints (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE deployments (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE settings (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE secrets (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE instances (id TEXT PRIMARY KEY, deployment_id TEXT NOT NULL, doc TEXT NOT NULL);
  CREATE INDEX instances_by_deployment ON instances (deployment_id);
  ${EDITS};
  CREATE TABLE executions (id TEXT PRIMARY KEY, deployment_id TEXT NOT NULL, doc TEXT NOT NULL);
  CREATE INDEX executions_by_deployment ON executions (deployment_id);
  CREATE TABLE steps (execution_id TEXT NOT NULL, step TEXT NOT NULL, PRIMARY KEY (execution_id, step)) WITHOUT ROWID;
  CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deployment_id TEXT NOT NULL, execution_id TEXT, type TEXT NOT NULL,
    doc TEXT NOT NULL
  );
  CREATE INDEX events_by_deployment ON events (deployment_id);
  CREATE INDEX events_by_execution ON events (execution_id);
`;

interface Statement<Row> {
  run(...values: unknown[]): unknown;
  get(...values: unknown[]): Row | undefined;
  all(...values: unknown[]): Row[];
}

/** SQLite with group commit: the writes of one turn of the event loop share a transaction, and so one fsync. */
export class Database {
  readonly file: string;
  readonly #sqlite: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();
  readonly #commitListeners = new Set<() => void>();
  #queue: (() => void)[] = [];
  #commit: Promise<void> | undefined;

  constructor(home: string) {
    const file = (this.file = join(home, "state.db"));
    this.#sqlite = this.#explained(() => {
      prepareFile(file, `${SCHEMA} PRAGMA user_version = ${FORMAT_VERSION};`);
      const sqlite = new DatabaseSync(file, { timeout: BUSY_TIMEOUT_MS });
      // What is deleted or replaced is overwritten in the file.
      sqlite.exec("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;");
      return sqlite;
    });
    const version = this.#format;
    if (version === 0) throw damaged(file, "it is not kubewright's database");
    if (version !== FORMAT_VERSION && version !== FORMAT_WITH_EDITS) {
      throw new KubewrightError({
        code: "state-format",
        message: `${file} has format ${version}, and this kubewright reads up to format ${FORMAT_WITH_EDITS}.`,
        advice: "Use the newer kubewright that wrote it.",
      });
    }
  }

  get #format(): number | undefined {
    return this.sql<{ user_version: number }>("PRAGMA user_version").get()?.user_version;
  }

  get hasEdits(): boolean {
    return this.#format === FORMAT_WITH_EDITS;
  }

  set hasEdits(has: boolean) {
    if (has === this.hasEdits) return;
    this.#explained(() => this.#sqlite.exec(`PRAGMA user_version = ${has ? FORMAT_WITH_EDITS : FORMAT_VERSION}`));
  }

  /** A database that an earlier kubewright made lacks that table. */
  createEdits(): void {
    this.sql(EDITS).run();
  }

  sql<Row = unknown>(text: string): Statement<Row> {
    const statement = this.#statements.get(text) ?? this.#explained(() => this.#sqlite.prepare(text));
    this.#statements.set(text, statement);
    return {
      run: (...values) => this.#explained(() => statement.run(...values)),
      get: (...values) => this.#explained(() => statement.get(...values) as Row | undefined),
      all: (...values) => this.#explained(() => statement.all(...values) as Row[]),
    };
  }

  /** Commits the queued writes and then this one. */
  now<T>(write: () => T): T {
    if (this.#sqlite.isTransaction) return write();
    const result = this.#transaction("IMMEDIATE", () => {
      for (const queued of this.#queue) queued();
      return write();
    });
    this.#queue = [];
    for (const listener of this.#commitListeners) listener();
    return result;
  }

  /** Reads that must agree with each other while another process writes. */
  snapshot<T>(read: () => T): T {
    return this.#sqlite.isTransaction ? read() : this.#transaction("DEFERRED", read);
  }

  /** Queues a write for the next commit. If that commit fails, the write stays queued. */
  later(write: () => void): void {
    this.#queue.push(write);
    this.durable().catch(() => undefined);
  }

  /** Resolves when everything queued so far is on disk. */
  durable(): Promise<void> {
    if (this.#queue.length === 0) return Promise.resolve();
    return (this.#commit ??= new Promise((resolve) => setImmediate(resolve)).then(() => {
      this.#commit = undefined;
      this.#flush();
    }));
  }

  onCommit(listener: () => void): () => void {
    this.#commitListeners.add(listener);
    return () => this.#commitListeners.delete(listener);
  }

  /** Rewrites the file and empties its log, so that no trace of replaced values is left in either. */
  compact(): void {
    this.#explained(() => this.#sqlite.exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);"));
  }

  close(): void {
    if (!this.#sqlite.isOpen) return;
    this.#flush();
    try {
      // SQLite empties the log when it closes, but it closes only once the prepared statements are garbage collected.
      this.#sqlite.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);");
    } catch {
      // The log is durable, and the next process reads it.
    }
    this.#sqlite.close();
  }

  #flush(): void {
    if (this.#queue.length > 0) this.now(() => undefined);
  }

  #explained<T>(work: () => T): T {
    return explainingFaults(this.file, work);
  }

  #transaction<T>(mode: "IMMEDIATE" | "DEFERRED", work: () => T): T {
    return this.#explained(() => {
      this.#sqlite.exec(`BEGIN ${mode}`);
      try {
        const result = work();
        this.#sqlite.exec("COMMIT");
        return result;
      } finally {
        // After some errors, such as a full disk, SQLite has rolled back by itself.
        if (this.#sqlite.isTransaction) this.#sqlite.exec("ROLLBACK");
      }
    });
  }
}

const PAGE_BYTES = 4096;

/** Creates the database if there is none, and refuses one that was emptied or cut. SQLite would take it for a new one. */
function prepareFile(file: string, schema: string): void {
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
