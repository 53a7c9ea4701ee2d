import { join } from "node:path";
import { Database } from "./database.js";
import { EventLog } from "./events.js";
import { InstanceTable } from "./instances.js";
import type { BlueprintRecord, DeploymentRecord, ExecutionRecord, InstanceRecord } from "./records.js";
import { SealedFiles } from "./sealed-files.js";
import { SecretStore } from "./secrets.js";
import { OwnedTable, Table } from "./table.js";

/** JSON values that `serve` keeps. */
export interface Settings {
  get(key: string): unknown;
  set(key: string, value: unknown): void;
  delete(key: string): void;
  keys(prefix: string): string[];
}

/** Everything that the engine keeps in one home. */
export class Store {
  readonly db: Database;
  readonly blueprints: Table<BlueprintRecord>;
  readonly deployments: Table<DeploymentRecord>;
  readonly instances: InstanceTable;
  readonly executions: OwnedTable<ExecutionRecord>;
  readonly events: EventLog;
  readonly secrets: SecretStore;
  readonly files: SealedFiles;
  readonly settings: Settings;

  constructor(readonly home: string) {
    const db = (this.db = new Database(home));
    this.secrets = new SecretStore(db, join(home, "state.key"));
    this.files = new SealedFiles(this.secrets);
    const keep = (json: string): void => this.secrets.keepInline(json);
    this.blueprints = new Table(db, "blueprints", { noun: "Blueprint", listedBy: "blueprints list" }, keep);
    this.deployments = new Table(db, "deployments", { noun: "Deployment", listedBy: "deployments list" }, keep);
    this.instances = new InstanceTable(db);
    this.executions = new OwnedTable(db, "executions", { noun: "Execution", listedBy: "executions list" }, keep);
    this.events = new EventLog(db);
    const settings = new Table<unknown>(db, "settings", { noun: "Setting", listedBy: "serve" });
    this.settings = {
      get: (key) => settings.find(key),
      set: (key, value) => settings.put(key, value),
      delete: (key) => settings.delete(key),
      keys: (prefix) => settings.ids().filter((key) => key.startsWith(prefix)),
    };
  }

  blueprintFolder(name: string): string {
    return join(this.home, "blueprints", name);
  }

  finishedSteps(executionId: string): Set<string> {
    const rows = this.db.sql<{ step: string }>("SELECT step FROM steps WHERE execution_id = ?").all(executionId);
    return new Set(rows.map(({ step }) => step));
  }

  finishStep(executionId: string, step: string): void {
    this.db.later(() => this.db.sql("INSERT OR IGNORE INTO steps VALUES (?, ?)").run(executionId, step));
  }

  forgetSteps(executionId: string): void {
    this.db.later(() => this.db.sql("DELETE FROM steps WHERE execution_id = ?").run(executionId));
  }

  /** Replaces a deployment and all its instances, in one transaction. */
  putDeployment(deployment: DeploymentRecord, instances: readonly InstanceRecord[]): void {
    this.db.now(() => {
      this.deployments.put(deployment.id, deployment);
      this.instances.deleteOf(deployment.id);
      for (const instance of instances) this.instances.put(instance.id, instance);
    });
  }

  deleteDeployment(id: string): void {
    this.db.now(() => {
      this.db
        .sql("DELETE FROM steps WHERE execution_id IN (SELECT id FROM executions WHERE deployment_id = ?)")
        .run(id);
      this.db.sql("DELETE FROM events WHERE deployment_id = ?").run(id);
      this.executions.deleteOf(id);
      this.instances.deleteOf(id);
      this.deployments.delete(id);
      this.dropUnusedInlineSecrets();
    });
  }

  /** An execution that has not completed may be resumed, and then needs its inputs. */
  dropUnusedInlineSecrets(): void {
    this.db.now(() => {
      const resumable = this.executions.unlike("$.status", "terminated");
      this.secrets.dropInlineUnlessIn(JSON.stringify([this.blueprints.all(), this.deployments.all(), resumable]));
    });
  }

  close(): void {
    this.files.close();
    this.events.close();
    this.db.close();
  }
}
