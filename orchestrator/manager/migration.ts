/** Brings blueprints and deployments that another version of kubewright stored up to this one. No machine is touched. */
import { existsSync } from "node:fs";
import type { Properties } from "../../plugin/context.js";
import { catchUp } from "../dsl/catch-up.js";
import { markTextInputs, parseBlueprintSync, parsePlugin } from "../dsl/parse.js";
import type { Plan } from "../dsl/plan.js";
import { preparePlan } from "../dsl/prepare.js";
import type { BlueprintRecord, DeploymentRecord } from "../store/records.js";
import { sealPlan, sealValues, type Seal } from "../store/sealing.js";
import type { Store } from "../store/store.js";
import { Masker } from "../workflows/masker.js";
import { storedScript } from "../workflows/scripts.js";
import { packageDigest, shippedFile } from "./blueprints.js";

export function migrate(store: Store): void {
  const digest = packageDigest();
  const outdated = () => ({
    blueprints: store.blueprints.unlike("$.package", digest),
    deployments: store.deployments.unlike("$.blueprint.package", digest),
  });
  if (Object.values(outdated()).flat().length === 0) return;

  const migration = new Migration(store);
  store.db.now(() => {
    const { blueprints, deployments } = outdated();
    for (const blueprint of blueprints) store.blueprints.put(blueprint.id, migration.blueprint(blueprint));
    for (const deployment of deployments) store.deployments.put(deployment.id, migration.deployment(deployment));
    for (const { id } of deployments) migration.history(id);
  });
  if (migration.hasSealed) store.db.compact();
}

class Migration {
  hasSealed = false;
  readonly #plugin = parsePlugin();
  readonly #shipped = new Map<string, Plan>();
  readonly #masker = new Masker();

  constructor(private readonly store: Store) {}

  blueprint(record: BlueprintRecord): BlueprintRecord {
    const file = shippedFile(record);
    if (file && !this.#shipped.has(file)) this.#shipped.set(file, parseBlueprintSync(file));
    const plan = catchUp(record.plan, {
      plugin: this.#plugin,
      shipped: this.#shipped.get(file ?? ""),
      isOwnScript: (path) => existsSync(storedScript(this.store.blueprintFolder(record.folder), path)),
    });
    markTextInputs(plan);
    return { ...record, plan: sealPlan(plan, this.#seal), package: packageDigest() };
  }

  deployment(record: DeploymentRecord): DeploymentRecord {
    const blueprint = this.blueprint(record.blueprint);
    return { ...record, blueprint, ...preparePlan(blueprint.plan, sealValues(record.inputs, this.#seal)) };
  }

  /** Earlier updates kept their inputs, and errors and events may have quoted them. */
  history(deploymentId: string): void {
    const { executions, events, instances } = this.store;
    for (const execution of executions.of(deploymentId).filter(({ workflow_id }) => workflow_id === "update")) {
      const inputs = sealValues((execution.parameters.inputs ?? {}) as Properties, this.#seal);
      executions.put(execution.id, { ...execution, parameters: { ...execution.parameters, inputs } });
    }
    if (!this.hasSealed) return;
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
    this.hasSealed = true;
    this.#masker.learn(name, value);
    return name;
  };
}
