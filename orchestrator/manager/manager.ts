import type { Properties } from "../../plugin/context.js";
import { stateHome } from "../../plugin/home.js";
import { Store } from "../store/store.js";
import { blueprintEdits } from "../workflows/revision.js";
import { BlueprintService, parseSealed } from "./blueprints.js";
import { DeploymentService } from "./deployments.js";
import { ExecutionService } from "./executions.js";
import { differences, inspect, plan } from "./inspection.js";
import { migrateAll } from "./migration.js";
import type { Differences, Preview } from "./resources.js";
import type * as Surface from "./surface.js";

/** The embedded engine, as the CLI and the REST API use it. Any number of processes may share one home. */
export class Manager {
  readonly blueprints: Surface.Blueprints;
  readonly deployments: Surface.Deployments;
  readonly executions: Surface.Executions;
  readonly events: Surface.Events;
  readonly secrets: Surface.Secrets;
  readonly settings: Surface.Settings;
  readonly #store: Store;
  readonly #executions: ExecutionService;

  constructor(readonly home = stateHome()) {
    const store = (this.#store = new Store(home));
    migrateAll(store);
    this.blueprints = new BlueprintService(store);
    this.deployments = new DeploymentService(store);
    this.executions = this.#executions = new ExecutionService(store);
    this.events = store.events;
    this.secrets = store.secrets;
    this.settings = store.settings;
  }

  /** Runs one operation outside any execution, without the deployment's lock. What it writes is discarded. */
  inspect(id: string, operation: string, inputs: Properties = {}, options?: Surface.InspectOptions): Promise<unknown> {
    return inspect(this.#store, id, operation, inputs, options);
  }

  /** Says what an install or an update would do, and changes nothing. */
  plan(request: Surface.PlanRequest): Promise<Preview> {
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
    await this.#executions.stop();
    this.#store.close();
  }
}
