import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { mapValues } from "../dsl/values.js";
import type { InstanceRecord } from "../store/records.js";
import type { Store } from "../store/store.js";
import { countOf, Layout } from "../workflows/layout.js";
import { isLive } from "../workflows/lifecycle.js";
import { DeploymentState } from "../workflows/state.js";
import { checkNewId, discardFiles } from "./blueprints.js";
import { settled, whileLocked } from "./exclusion.js";
import { describeWorkflows } from "./parameters.js";
import { newDeployment, prepare, type PrepareOptions } from "./preparation.js";
import { reinstate, type ReviseRequest } from "./reinstatement.js";
import { hasEnded, type Deployment, type Node, type NodeInstance } from "../store/resources.js";

export interface CreateRequest extends Pick<PrepareOptions, "locations"> {
  blueprintId: string;
  inputs?: Properties;
}

export class Deployments {
  constructor(private readonly store: Store) {}

  /** Inputs are checked, not converted: strings from a command line go through `coerce` first. */
  create(id: string, { blueprintId, inputs = {}, locations }: CreateRequest): Deployment {
    const { store } = this;
    const revision = prepare(store, store.blueprints.get(blueprintId), inputs, { locations });
    store.db.now(() => {
      checkNewId("deployment", id, store.deployments.find(id) !== undefined);
      store.putDeployment(newDeployment(id, revision), new Layout(revision.plan).create(id));
    });
    return this.get(id);
  }

  /** Changes what is stored, and runs nothing. `undo` puts back the deployment and its instances as they were. */
  revise(id: string, request: ReviseRequest): { warnings: string[]; undo(): void } {
    const { store } = this;
    return whileLocked(store, id, () => {
      const state = DeploymentState.load(store, id, "durable");
      const { deployment: old, instances: oldInstances } = state;
      const blueprint = request.blueprintId === undefined ? old.blueprint : store.blueprints.get(request.blueprintId);
      const next = prepare(store, blueprint, request.inputs ?? old.inputs, {
        keepsNodes: request.blueprintId === undefined,
      });
      const { instances, warnings } = reinstate(state, next, request.instances, request.counts);
      state.revise(request.instances === "recount" ? { ...next, pending_scales: [] } : next, instances);
      return { warnings, undo: () => whileLocked(store, id, () => store.putDeployment(old, oldInstances)) };
    });
  }

  /** For a deployment that was installed from another home. Its instances count as started, but for those on `unfinishedHosts`. */
  markInstalled(id: string, unfinishedHosts: string[]): void {
    whileLocked(this.store, id, () => {
      const state = DeploymentState.load(this.store, id, "durable");
      const instances = state.instances.map((instance): InstanceRecord => {
        return { ...instance, state: unfinishedHosts.includes(instance.host_id ?? "") ? "initializing" : "started" };
      });
      state.revise({ installed: true, pending_scales: [] }, instances);
    });
  }

  get(id: string): Deployment {
    const { deployment, instances } = this.#load(id);
    const { plan, inputs, blueprint, installed, created_at, updated_at } = deployment;
    const executions = this.store.executions.of(id).map((execution) => settled(this.store, execution));
    const latest = executions.find((execution) => !hasEnded(execution)) ?? executions.at(-1);
    const isActive = instances.every(({ state }) => state === "started");
    const isGood = isActive && latest?.status !== "failed";
    return {
      id,
      display_name: id,
      blueprint_id: blueprint.id,
      description: plan.description,
      inputs,
      outputs: plan.outputs,
      capabilities: plan.capabilities,
      workflows: describeWorkflows(plan, instances),
      scaling_groups: mapValues(plan.scaling_groups, ({ members, properties }, name) => {
        const count = countOf(name, instances);
        return { members, properties: { ...properties, current_instances: count, planned_instances: count } };
      }),
      installation_status: isActive ? "active" : "inactive",
      blueprint_file: blueprint.source_file ?? null,
      shipped_blueprint: blueprint.shipped ? blueprint.main_file_name : null,
      was_installed: installed,
      deployment_status: latest && !hasEnded(latest) ? "in_progress" : isGood ? "good" : "requires_attention",
      latest_execution: latest?.id ?? null,
      latest_execution_status: latest?.status ?? null,
      created_at,
      updated_at,
    };
  }

  list(): Deployment[] {
    return this.store.deployments.ids().map((id) => this.get(id));
  }

  delete(id: string, { force = false } = {}): void {
    const { blueprint } = this.store.deployments.get(id);
    whileLocked(this.store, id, () => {
      const live = this.store.instances.of(id).filter(isLive);
      if (live.length > 0 && !force) {
        const message = `The deployment "${id}" still has ${live.length} live node instances.`;
        const advice = `Run \`kubewright uninstall ${id}\`, or pass --force to forget it and leave the machines as they are.`;
        throw new KubewrightError({ code: "in-use", message, advice });
      }
      this.store.deleteDeployment(id);
    });
    discardFiles(this.store, blueprint);
  }

  outputs(id: string): Properties {
    return this.#values(id, "outputs");
  }

  capabilities(id: string): Properties {
    return this.#values(id, "capabilities");
  }

  nodes(id?: string): Node[] {
    return this.#each(id).flatMap(({ deployment, instances }) =>
      deployment.plan.nodes.map((node) => ({
        ...node,
        deployment_id: deployment.id,
        blueprint_id: deployment.blueprint.id,
        host_id: node.host_id ?? null,
        number_of_instances: countOf(node.id, instances),
        actual_number_of_instances: instances.filter(({ node_id }) => node_id === node.id).length,
      })),
    );
  }

  instances(id?: string): NodeInstance[] {
    return this.#each(id).flatMap(({ topology }) => topology.instances.map((instance) => topology.describe(instance)));
  }

  instance(instanceId: string): NodeInstance {
    const { topology } = this.#load(this.store.instances.get(instanceId).deployment_id);
    return topology.describe(topology.get(instanceId));
  }

  #values(id: string, section: "outputs" | "capabilities"): Properties {
    const state = this.#load(id);
    return mapValues(state.deployment.plan[section], ({ value }) => state.evaluate(value, { keepSecrets: true }));
  }

  #each(id: string | undefined): DeploymentState[] {
    return (id === undefined ? this.store.deployments.ids() : [id]).map((each) => this.#load(each));
  }

  #load(id: string): DeploymentState {
    return DeploymentState.load(this.store, id, "scratch");
  }
}
