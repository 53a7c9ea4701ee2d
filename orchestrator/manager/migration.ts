/** Brings blueprints and deployments that another version of kubewright stored up to this one. No machine is touched. */
import { existsSync } from "node:fs";
import { isKubewrightError } from "../../plugin/errors.js";
import { catchUp } from "../dsl/catch-up.js";
import { markTextInputs, parseBlueprintSync, parsePlugin } from "../dsl/parse.js";
import type { Plan } from "../dsl/plan.js";
import { preparePlan } from "../dsl/prepare.js";
import type { BlueprintRecord } from "../store/records.js";
import { sealParameters, sealPlan, sealValues, type Seal } from "../store/sealing.js";
import type { Store } from "../store/store.js";
import { Masker } from "../workflows/masker.js";
import { storedScript } from "../workflows/scripts.js";
import { sealStoredFiles } from "./blueprint-files.js";
import { packageDigest, shippedFile } from "./blueprints.js";

/** Each is migrated on its own. One that fails stays as it is, and `migrateDeployment` reports it when it is used. */
export function migrateAll(store: Store): void {
  const blueprints = store.blueprints.unlike("$.package", packageDigest());
  const deployments = store.deployments.unlike("$.blueprint.package", packageDigest());
  if (blueprints.length + deployments.length === 0) return;
  const migration = new Migration(store);
  const steps = [
    ...blueprints.map((record) => () => migration.storedBlueprint(record.id)),
    ...deployments.map((record) => () => migration.deployment(record.id)),
    () => migration.finish(),
  ];
  for (const step of steps) {
    try {
      step();
    } catch (error) {
      if (!isKubewrightError(error)) throw error;
    }
  }
}

/** An older kubewright may also have stored the deployment since this process began. */
export function migrateDeployment(store: Store, id: string): void {
  if (store.deployments.get(id).blueprint.package === packageDigest()) return;
  migrateAll(store);
  new Migration(store).deployment(id);
}

class Migration {
  #hasSealed = false;
  readonly #plugin = parsePlugin();
  readonly #shipped = new Map<string, Plan>();
  readonly #masker = new Masker();

  constructor(private readonly store: Store) {}

  storedBlueprint(id: string): void {
    const { db, blueprints } = this.store;
    db.now(() => {
      const record = blueprints.find(id);
      if (record) blueprints.put(id, this.#blueprint(record));
    });
  }

  deployment(id: string): void {
    const { db, deployments } = this.store;
    db.now(() => {
      const record = deployments.find(id);
      if (!record || record.blueprint.package === packageDigest()) return;
      const blueprint = this.#blueprint(record.blueprint);
      const prepared = preparePlan(blueprint.plan, sealValues(record.inputs, this.#seal));
      deployments.put(id, { ...record, blueprint, ...prepared });
      this.#history(id);
    });
  }

  finish(): void {
    if (this.#hasSealed) this.store.db.compact();
  }

  #blueprint(record: BlueprintRecord): BlueprintRecord {
    const file = shippedFile(record);
    if (file && !this.#shipped.has(file)) this.#shipped.set(file, parseBlueprintSync(file));
    const plan = catchUp(record.plan, {
      plugin: this.#plugin,
      shipped: this.#shipped.get(file ?? ""),
      isOwnScript: (path) => existsSync(storedScript(this.store.blueprintFolder(record.folder), path)),
    });
    markTextInputs(plan);
    sealStoredFiles(this.store.files, plan, this.store.blueprintFolder(record.folder));
    return { ...record, plan: sealPlan(plan, this.#seal), package: packageDigest() };
  }

  /** Executions kept their inputs, and errors and events may have quoted them. */
  #history(deploymentId: string): void {
    const { executions, events, instances } = this.store;
    for (const execution of executions.of(deploymentId)) {
      executions.put(execution.id, { ...execution, parameters: sealParameters(execution.parameters, this.#seal) });
    }
    if (!this.#hasSealed) return;
    const masker = this.#masker;
    for (const { error, problems, ...rest } of executions.of(deploymentId)) {
      executions.put(rest.id, { ...rest, ...masker.json({ error, problems }) });
    }
    for (const { system_properties, ...rest } of instances.of(deploymentId)) {
      instances.put(rest.id, { ...rest, system_properties: masker.json(system_properties) });
    }
    events.rewrite(deploymentId, ({ message, advice, error_causes }) => masker.json({ message, advice, error_causes }));
  }

  readonly #seal: Seal = (value) => {
    const name = this.store.secrets.sealInline(value);
    this.#hasSealed = true;
    this.#masker.learn(name, value);
    return name;
  };
}
