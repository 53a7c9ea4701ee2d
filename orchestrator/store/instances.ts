/**
 * The instances. Hundreds of operations may each change a little of one large instance, so an execution stores only
 * its edits, and writes the document whole once they outweigh it. When the execution ends, no edit is left.
 */
import type { Database } from "./database.js";
import { applyEdits, type Edit, editsBetween } from "./edits.js";
import { damaged } from "./faults.js";
import type { InstanceRecord } from "./records.js";
import { OwnedTable } from "./table.js";

/** A write costs a page of the database anyway. */
const SMALL_BYTES = 4096;

interface Stored {
  bytes: number;
  editBytes: number;
  version: number;
}

const STORED = `SELECT octet_length(doc) AS bytes, editBytes, coalesce(latest, doc ->> '$.version') AS version
  FROM instances, (SELECT total(octet_length(edits)) AS editBytes, max(version) AS latest FROM edits WHERE id = ?1)
  WHERE id = ?1`;

export class InstanceTable extends OwnedTable<InstanceRecord> {
  /** What `amend` last wrote. The values in an instance are replaced and never changed, so a shallow copy will do. */
  readonly #written = new WeakMap<InstanceRecord, InstanceRecord>();

  constructor(db: Database) {
    super(db, "instances", { noun: "Node instance", listedBy: "node-instances list" });
  }

  /** Stores an instance whose version has risen. */
  amend(instance: InstanceRecord): void {
    const { id, version } = instance;
    const before = this.#written.get(instance);
    this.#written.set(instance, { ...instance });
    this.db.now(() => {
      this.db.createEdits();
      const stored = this.db.sql<Stored>(STORED).get(id);
      // The versions differ if the commit of the last write failed.
      if (!before || stored?.version !== before.version) return this.put(id, instance);
      if (version === before.version) return;
      const edits = stored.bytes > SMALL_BYTES && JSON.stringify(editsBetween(before, instance));
      if (!edits || stored.editBytes + edits.length > stored.bytes) return this.put(id, instance);
      this.db.sql("INSERT INTO edits VALUES (?, ?, ?, ?)").run(id, version, before.version, edits);
      this.db.hasEdits = true;
    });
  }

  /** Writes whole each of the deployment's instances that has edits. */
  settle(deploymentId: string): void {
    this.db.now(() => {
      if (!this.db.hasEdits) return;
      const edited = this.select("WHERE deployment_id = ? AND id IN (SELECT id FROM edits)", deploymentId);
      for (const instance of edited) this.put(instance.id, instance);
    });
  }

  override put(id: string, instance: InstanceRecord): void {
    this.db.now(() => {
      super.put(id, instance);
      this.#dropEdits("id = ?", id);
    });
  }

  override deleteOf(deploymentId: string): void {
    this.db.now(() => {
      this.#dropEdits("id IN (SELECT id FROM instances WHERE deployment_id = ?)", deploymentId);
      super.deleteOf(deploymentId);
    });
  }

  protected override select(clause: string, ...values: unknown[]): InstanceRecord[] {
    return this.db.snapshot(() => {
      const instances = super.select(clause, ...values);
      return this.db.hasEdits ? instances.map((instance) => this.#withEdits(instance)) : instances;
    });
  }

  #withEdits(instance: InstanceRecord): InstanceRecord {
    const sql = "SELECT base, edits FROM edits WHERE id = ? ORDER BY version";
    const rows = this.db.sql<{ base: number; edits: string }>(sql).all(instance.id);
    try {
      return rows.reduce(
        (doc, { base, edits }) => (base === doc.version ? applyEdits(doc, JSON.parse(edits) as Edit[]) : doc),
        instance,
      );
    } catch {
      throw damaged(this.db.file, "one of its instances cannot be read");
    }
  }

  #dropEdits(condition: string, value: string): void {
    if (!this.db.hasEdits) return;
    this.db.sql(`DELETE FROM edits WHERE ${condition}`).run(value);
    this.db.hasEdits = this.db.sql("SELECT 1 FROM edits LIMIT 1").get() !== undefined;
  }
}
