import type { Properties } from "../../plugin/context.js";
import { stateHome } from "../../plugin/home.js";
import { Store } from "../store/store.js";
import { blueprintEdits } from "../workflows/revision.js";
import { Blueprints, parseSealed } from "./blueprints.js";
import { Deployments } from "./deployments.js";
import { Executions } from "./executions.js";
import { differences, inspect, plan, type InspectOptions, type PlanRequest } from "./inspection.js";
import { migrateAll } from "./migration.js";
import type { Differences, Preview } from "../store/resources.js";

/** The embedded engine, as the CLI and the REST API use it. Any number of processes may share one home. */
export class Manager {
  readonly blueprints: Blueprints;
  readonly deployments: Deployments;
  readonly executions: Executions;
  readonly events: Store["events"];
  readonly secrets: Store["secrets"];
  readonly settings: Store["settings"];
  readonly #store: Store;

  constructor(readonly home = stateHome()) {
    const store = (this.#store = new Store(home));
    migrateAll(store);
    this.blueprints = new Blueprints(store);
    this.deployments = new Deployments(store);
    this.executions = new Executions(store);
    this.events = store.events;
    this.secrets = store.secrets;
    this.settings = store.settings;
  }

  /** Runs one operation outside any execution, without the deployment's lock. What it writes is discarded. */
  inspect(id: string, operation: string, inputs: Properties = {}, options?: InspectOptions): Promise<unknown> {
    return inspect(this.#store, id, operation, inputs, options);
  }

  /** Says what an install or an update would do, and changes nothing. */
  plan(request: PlanRequest): Promise<Preview> {
    return plan(this.#store, request);
  }

  /** How a blueprint and all its inputs differ from a deployment's. It asks no machine. */
  differences(id: string, blueprintFile: string, inputs: Properties): Promise<Differences> {
    return differences(this.#store, id, blueprintFile, inputs);
  }

  async blueprintEdits(id: string, blueprintFile: string): Promise<string[]> {
    const store = this.#store;
    return blueprintEdits(store.deployments.get(id).blueprint.plan, await parseSealed(store, blueprintFile));
  }

  /** Cancels the executions that run in this process, and waits for them. */
  async close(): Promise<void> {
    await this.executions.stop();
    this.#store.close();
  }
}
