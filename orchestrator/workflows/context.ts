import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Context, InstanceInfo, NodeInfo, Properties } from "../../plugin/context.js";
import type { InstanceRecord } from "../store/records.js";
import { mapLocalFiles } from "./local-files.js";
import type { Run } from "./run.js";
import type { DeploymentState } from "./state.js";
import type { Task } from "./task.js";

/** What one attempt at an operation sees. Most of it is worked out only when it is read. */
export function contextFor(run: Run, task: Task, retryNumber: number, signal: AbortSignal): Context {
  const { state } = run;
  const { instance, definition, edge } = task;
  const subject = { self: instance.id, source: edge?.source.id, target: edge?.target.id };
  const declared = definition.has_intrinsic_functions
    ? state.evaluate(definition.inputs, subject)
    : structuredClone(definition.inputs);
  const targets = once(() =>
    state.topology.linksOf(instance).flatMap(({ relationship, targets }) =>
      targets.map((target) => ({
        relationship: relationship.type_hierarchy,
        node: nodeInfo(state, target.node_id, target),
        instanceId: target.id,
      })),
    ),
  );
  return {
    deploymentId: state.deployment.id,
    executionId: run.executionId,
    workflow: task.workflow ?? run.workflow,
    parameters: run.parameters,
    asksFirst: true,
    retryNumber,
    node: nodeInfo(state, instance.node_id, instance),
    instance: instanceInfo(instance),
    inputs: task.kwargs ? { ...declared, ...state.evaluate(task.kwargs, subject) } : declared,
    get targets() {
      return targets();
    },
    deployment: () => {
      const examples = new Map(state.instances.map((each) => [each.node_id, each]));
      const nodes = state.deployment.plan.nodes.map(({ id }) => nodeInfo(state, id, examples.get(id)));
      return Promise.resolve({ nodes, instances: state.instances.map(instanceInfo) });
    },
    async readTarget(id) {
      const copy = state.copyProperties(state.topology.get(id));
      // Nobody may act on a value that a crash could still undo.
      await state.durable();
      return copy;
    },
    async updateTarget(id, change) {
      run.assertOpen();
      const { result, changed } = state.changeProperties(state.topology.get(id), change);
      if (changed) run.wakeups.changed(id, task);
      await state.durable();
      return result;
    },
    secrets: state.secrets,
    logger: {
      debug: (message) => run.emit({ level: "debug", message }, task),
      info: (message) => run.emit({ level: "info", message }, task),
      warn: (message) => run.emit({ level: "warning", message }, task),
      error(message) {
        run.errors.add(state.masker.text(String(message)));
        run.emit({ level: "error", message }, task);
      },
    },
    signal,
  };
}

function instanceInfo({ id, node_id, state, host_id }: InstanceRecord): InstanceInfo {
  return { id, nodeId: node_id, state, hostId: host_id };
}

function nodeInfo(state: DeploymentState, id: string, instance: InstanceRecord | undefined): NodeInfo {
  const node = state.topology.node(id);
  const properties = once((): Properties => {
    const values = state.evaluate(node.properties, { self: instance?.id });
    return mapLocalFiles(values, (path) => {
      const stored = isAbsolute(path) ? path : join(state.files, path);
      return existsSync(stored) ? stored : path;
    });
  });
  return {
    id,
    typeHierarchy: node.type_hierarchy,
    hostId: node.host_id ?? null,
    get properties() {
      return properties();
    },
  };
}

function once<T>(compute: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= compute());
}
