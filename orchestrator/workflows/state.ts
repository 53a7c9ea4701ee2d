import type { Change, Properties, Secrets } from "../../plugin/context.js";
import { evaluate, type Scope } from "../dsl/evaluate.js";
import type { InstanceState } from "../store/resources.js";
import type { DeploymentRecord, InstanceRecord } from "../store/records.js";
import type { Store } from "../store/store.js";
import { Masker } from "./masker.js";
import { Topology, type Instances } from "./topology.js";

type Subject = Pick<Scope, "self" | "source" | "target" | "keepSecrets">;

/**
 * A deployment in memory. Whoever holds the deployment's lock is its only writer, so reads need no database.
 * A scratch state behaves the same, but nothing written to it reaches the store.
 */
export class DeploymentState {
  topology: Topology;
  readonly #scratchSecrets = new Map<string, string | undefined>();
  /** Runtime properties are replaced and never changed, so their JSON can be kept. */
  readonly #json = new WeakMap<Properties, string>();
  #scopeInstances: Scope["instances"] | undefined;

  constructor(
    readonly store: Store,
    public deployment: DeploymentRecord,
    instances: Instances,
    public mode: "durable" | "scratch",
    readonly masker = new Masker(),
  ) {
    this.topology = new Topology(deployment.plan, instances);
  }

  static load(store: Store, id: string, mode: DeploymentState["mode"]): DeploymentState {
    const [deployment, instances] = store.db.snapshot(
      () => [store.deployments.get(id), store.instances.of(id)] as const,
    );
    return new DeploymentState(store, deployment, instances, mode);
  }

  get instances(): Instances {
    return this.topology.instances;
  }

  get folder(): string {
    return this.store.blueprintFolder(this.deployment.blueprint.folder);
  }

  /** Where the blueprint's stored files can be read. */
  get files(): string {
    return this.store.files.open(this.folder);
  }

  /** Changes the deployment, and which instances it has, in one transaction. */
  revise(changes: Partial<DeploymentRecord>, instances?: Instances): void {
    const deployment = { ...this.deployment, ...changes, updated_at: new Date().toISOString() };
    if (this.mode === "durable" && instances) this.store.putDeployment(deployment, instances);
    else if (this.mode === "durable") this.store.deployments.put(deployment.id, deployment);
    this.deployment = deployment;
    this.topology = new Topology(deployment.plan, instances ?? this.instances);
    this.#scopeInstances = undefined;
  }

  setState(instance: InstanceRecord, state: InstanceState): void {
    if (instance.state !== state) this.edit(instance, { state });
  }

  edit(instance: InstanceRecord, changes: Partial<InstanceRecord>): void {
    Object.assign(instance, changes, { version: instance.version + 1 });
    if (this.mode === "durable") this.store.db.later(() => this.store.instances.amend(instance));
  }

  copyProperties({ runtime_properties }: InstanceRecord): Properties {
    return JSON.parse(this.#jsonOf(runtime_properties)) as Properties;
  }

  /** A change that throws leaves nothing behind. Values pass through JSON, as they do under Cloudify. */
  changeProperties<T>(instance: InstanceRecord, change: Change<T>): { result: T; changed: boolean } {
    const draft = this.copyProperties(instance);
    const result = change(draft);
    const after = JSON.stringify(draft);
    if (after === this.#jsonOf(instance.runtime_properties)) return { result, changed: false };
    this.edit(instance, { runtime_properties: JSON.parse(after) as Properties });
    this.#json.set(instance.runtime_properties, after);
    return { result, changed: true };
  }

  /** After a forced cancel, operations may outlive their execution and its lock. They must not reach the store. */
  close(): void {
    if (this.mode === "durable") this.store.db.later(() => this.store.instances.settle(this.deployment.id));
    this.mode = "scratch";
  }

  durable(): Promise<void> {
    return this.mode === "durable" ? this.store.db.durable() : Promise.resolve();
  }

  readonly secrets: Secrets = {
    get: (key) => promised(() => this.#readSecret(key)),
    set: (key, value) => promised(() => this.#writeSecret(key, value)),
    delete: (key) => promised(() => this.#writeSecret(key, undefined)),
    create: (key, value) =>
      promised(() =>
        this.store.db.now(() => {
          if (this.#readSecret(key) !== undefined) return false;
          this.#writeSecret(key, value);
          return true;
        }),
      ),
  };

  /** A copy of a value with its run-time functions resolved. */
  evaluate<T>(value: T, subject: Subject = {}): T {
    const { id, plan, inputs, blueprint } = this.deployment;
    const scope: Scope = {
      ...subject,
      plan,
      inputs,
      instances: (this.#scopeInstances ??= this.instances.map((instance) => this.topology.describe(instance))),
      deployment: { id, name: id, blueprint: blueprint.id, owner: "admin" },
      secret: (name) => this.#readSecret(name),
      capability: (deploymentId, name) => this.#capability(deploymentId, name, subject.keepSecrets),
    };
    return evaluate(value, scope);
  }

  #jsonOf(properties: Properties): string {
    const json = this.#json.get(properties) ?? JSON.stringify(properties);
    this.#json.set(properties, json);
    return json;
  }

  #capability(deploymentId: string, name: string, keepSecrets?: boolean): unknown {
    const other = this.store.deployments.find(deploymentId);
    if (!other) return undefined;
    const state = new DeploymentState(this.store, other, this.store.instances.of(other.id), "scratch", this.masker);
    return state.evaluate(other.plan.capabilities[name]?.value, { keepSecrets });
  }

  #readSecret(key: string): string | undefined {
    const value = this.#scratchSecrets.has(key) ? this.#scratchSecrets.get(key) : this.store.secrets.value(key);
    if (value !== undefined) this.masker.learn(key, value);
    return value;
  }

  #writeSecret(key: string, value: string | undefined): void {
    if (value !== undefined) this.masker.learn(key, value);
    if (this.mode === "scratch") this.#scratchSecrets.set(key, value);
    else if (value !== undefined) this.store.secrets.create(key, value, { updateIfExists: true });
    else this.store.secrets.discard(key);
  }
}

function promised<T>(work: () => T): Promise<T> {
  return new Promise((resolve) => resolve(work()));
}
