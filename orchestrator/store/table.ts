import { KubewrightError } from "../../plugin/errors.js";
import type { Database } from "./database.js";

/** JSON documents by id, in the order of their creation. */
export class Table<Doc> {
  constructor(
    protected readonly db: Database,
    protected readonly name: string,
    private readonly kind: { noun: string; listedBy: string },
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
    return this.db.sql<string>(`SELECT id FROM ${this.name} ORDER BY rowid`).pluck().all();
  }

  put(id: string, doc: Doc): void {
    const sql = `INSERT INTO ${this.name} (id, doc) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`;
    this.db.now(() => this.db.sql(sql).run(id, JSON.stringify(doc)));
  }

  delete(id: string): void {
    this.db.now(() => this.db.sql(`DELETE FROM ${this.name} WHERE id = ?`).run(id));
  }

  protected select(clause: string, ...values: unknown[]): Doc[] {
    const rows = this.db.sql<{ doc: string }>(`SELECT doc FROM ${this.name} ${clause}`).all(...values);
    return rows.map((row) => JSON.parse(row.doc) as Doc);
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
    this.db.now(() => this.db.sql(sql).run(id, doc.deployment_id, JSON.stringify(doc)));
  }

  deleteOf(deploymentId: string): void {
    this.db.now(() => this.db.sql(`DELETE FROM ${this.name} WHERE deployment_id = ?`).run(deploymentId));
  }
}
