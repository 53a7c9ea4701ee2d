import { KubewrightError } from "../../plugin/errors.js";
import type { Database } from "./database.js";
import { damaged } from "./faults.js";

/** JSON documents by id, in the order of their creation. */
export class Table<Doc> {
  constructor(
    protected readonly db: Database,
    protected readonly name: string,
    private readonly kind: { noun: string; listedBy: string },
    /** Gets each document as JSON, in the transaction that stores it. */
    private readonly onPut?: (json: string) => void,
  ) {}

  find(id: string): Doc | undefined {
    return this.select("WHERE id = ?", id)[0];
  }

  get(id: string): Doc {
    const doc = this.find(id);
    if (doc !== undefined) return doc;
    throw new KubewrightError({
      code: "not-found",
      message: `${this.kind.noun} "${id}" not found.`,
      advice: `\`kubewright ${this.kind.listedBy}\` shows what there is.`,
    });
  }

  all(): Doc[] {
    return this.select("ORDER BY rowid");
  }

  ids(): string[] {
    const rows = this.db.sql<{ id: string }>(`SELECT id FROM ${this.name} ORDER BY rowid`).all();
    return rows.map(({ id }) => id);
  }

  /** The documents that have something else, or nothing, at a JSON path. */
  unlike(path: string, value: string): Doc[] {
    return this.select("WHERE json_extract(doc, ?) IS NOT ?", path, value);
  }

  put(id: string, doc: Doc): void {
    const sql = `INSERT INTO ${this.name} (id, doc) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`;
    this.write(sql, [id], doc);
  }

  delete(id: string): void {
    this.db.now(() => this.db.sql(`DELETE FROM ${this.name} WHERE id = ?`).run(id));
  }

  protected write(sql: string, columns: string[], doc: Doc): void {
    this.db.now(() => {
      const json = JSON.stringify(doc);
      this.db.sql(sql).run(...columns, json);
      this.onPut?.(json);
    });
  }

  protected select(clause: string, ...values: unknown[]): Doc[] {
    const rows = this.db.sql<{ doc: string }>(`SELECT doc FROM ${this.name} ${clause}`).all(...values);
    try {
      return rows.map((row) => JSON.parse(row.doc) as Doc);
    } catch {
      throw damaged(this.db.file, `one of its ${this.name} cannot be read`);
    }
  }
}

/** Documents that belong to a deployment. */
export class OwnedTable<Doc extends { deployment_id: string }> extends Table<Doc> {
  of(deploymentId: string): Doc[] {
    return this.select("WHERE deployment_id = ? ORDER BY rowid", deploymentId);
  }

  latest(deploymentId: string): Doc | undefined {
    return this.select("WHERE deployment_id = ? ORDER BY rowid DESC LIMIT 1", deploymentId)[0];
  }

  override put(id: string, doc: Doc): void {
    const sql = `INSERT INTO ${this.name} VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`;
    this.write(sql, [id, doc.deployment_id], doc);
  }

  deleteOf(deploymentId: string): void {
    this.db.now(() => this.db.sql(`DELETE FROM ${this.name} WHERE deployment_id = ?`).run(deploymentId));
  }
}
