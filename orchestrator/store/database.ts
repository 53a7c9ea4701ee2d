import Sqlite from "better-sqlite3";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";

const FORMAT_VERSION = 1;
const BUSY_TIMEOUT_MS = 30_000;

const SCHEMA = `
  CREATE TABLE blueprints (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE deployments (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE settings (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE secrets (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
  CREATE TABLE instances (id TEXT PRIMARY KEY, deployment_id TEXT NOT NULL, doc TEXT NOT NULL);
  CREATE INDEX instances_by_deployment ON instances (deployment_id);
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

/** Never opens a file that exists: closing any descriptor of a file drops this process's SQLite locks on it. */
export function createPrivateFile(path: string): void {
  try {
    writeFileSync(path, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}

/** SQLite with group commit: the writes of one turn of the event loop share a transaction, and so one fsync. */
export class Database {
  readonly #sqlite: Sqlite.Database;
  readonly #statements = new Map<string, Sqlite.Statement>();
  readonly #commitListeners = new Set<() => void>();
  #queue: (() => void)[] = [];
  #commit: Promise<void> | undefined;

  constructor(home: string) {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    const file = join(home, "state.db");
    createPrivateFile(file);
    this.#sqlite = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS });
    this.#useWriteAheadLog();
    this.#sqlite.pragma("synchronous = FULL");
    if (this.#version() === 0) this.now(() => this.#createSchema());
    if (this.#version() !== FORMAT_VERSION) {
      throw new KubewrightError({
        code: "state-format",
        message: `${file} has format ${this.#version()}, and this kubewright reads format ${FORMAT_VERSION}.`,
        advice: "Use the newer kubewright that wrote it.",
      });
    }
  }

  sql<Row = unknown>(text: string): Sqlite.Statement<unknown[], Row> {
    let statement = this.#statements.get(text);
    if (!statement) this.#statements.set(text, (statement = this.#sqlite.prepare(text)));
    return statement as Sqlite.Statement<unknown[], Row>;
  }

  /** Commits the queued writes and then this one. */
  now<T>(write: () => T): T {
    if (this.#sqlite.inTransaction) return write();
    const result = this.#sqlite
      .transaction(() => {
        for (const queued of this.#queue) queued();
        return write();
      })
      .immediate();
    this.#queue = [];
    for (const listener of this.#commitListeners) listener();
    return result;
  }

  /** Reads that must agree with each other while another process writes. */
  snapshot<T>(read: () => T): T {
    return this.#sqlite.transaction(read).deferred();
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

  close(): void {
    this.#flush();
    this.#sqlite.close();
  }

  #flush(): void {
    if (this.#queue.length > 0) this.now(() => undefined);
  }

  /** SQLite does not wait for this switch, and two first runs may meet at it. */
  #useWriteAheadLog(): void {
    const deadline = Date.now() + BUSY_TIMEOUT_MS;
    for (;;) {
      try {
        return void this.#sqlite.pragma("journal_mode = WAL");
      } catch (error) {
        if (!isBusy(error) || Date.now() > deadline) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
      }
    }
  }

  #createSchema(): void {
    if (this.#version() === 0) this.#sqlite.exec(`${SCHEMA} PRAGMA user_version = ${FORMAT_VERSION};`);
  }

  #version(): number {
    return this.#sqlite.pragma("user_version", { simple: true }) as number;
  }
}

export function isBusy(error: unknown): boolean {
  return error instanceof Sqlite.SqliteError && error.code.startsWith("SQLITE_BUSY");
}
