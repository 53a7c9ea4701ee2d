/** Prepares a deployment's instances for another install, after its blueprint or inputs have changed. */
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import type { InstanceRecord } from "../store/records.js";
import { Layout } from "../workflows/layout.js";
import { isLive } from "../workflows/lifecycle.js";
import { compare, type Revision } from "../workflows/revision.js";
import type { DeploymentState } from "../workflows/state.js";
import type { Instances } from "../workflows/topology.js";

export interface ReviseRequest {
  blueprintId?: string;
  /** In place of the stored inputs. */
  inputs?: Properties;
  /**
   * What the next install does with the instances. `keep`: goes on. `redo-changed`: starts over with those that the
   * change affects. `redo-all`: starts over with all. `recount`: as that, with new instances at the inputs' counts.
   */
  instances: "keep" | "redo-changed" | "redo-all" | "recount";
  /** For `recount`: by scaling group, in place of the inputs' counts. */
  counts?: Record<string, number>;
}

export function reinstate(
  { deployment, instances }: DeploymentState,
  next: Revision,
  mode: ReviseRequest["instances"],
  counts?: Record<string, number>,
): { instances: Instances; warnings: string[] } {
  const isSingle = (instance: InstanceRecord): boolean =>
    instance.ancestors.length === 0 && instances.filter(({ node_id }) => node_id === instance.node_id).length === 1;
  // Until something within a group has begun, no machine depends on the counts.
  if (mode === "recount" || (mode !== "keep" && instances.filter(hasBegun).every(isSingle))) {
    const survivors = new Map(
      instances
        .filter(isLive)
        .filter(isSingle)
        .map((instance) => [instance.node_id, instance]),
    );
    const fresh = new Layout(next.plan).create(deployment.id, counts);
    if (mode !== "recount")
      refuseOrphans([...survivors.values()].filter((old) => !fresh.some(({ node_id }) => node_id === old.node_id)));
    if (mode !== "redo-changed" || survivors.size === 0 || compare(deployment, instances, next).warnings.length > 0) {
      return { instances: adoptSurvivors(fresh, survivors), warnings: [] };
    }
  }

  const { kept, added, removed, changedNodes, warnings } = compare(deployment, instances, next);
  refuseOrphans(removed.filter(isLive));
  for (const changed of changedNodes) {
    const dependents = next.plan.nodes.filter((node) => node.relationships.some((link) => link.target_id === changed));
    for (const { id } of dependents) changedNodes.add(id);
  }
  const redo = ({ node_id }: InstanceRecord): boolean =>
    mode === "redo-all" || (mode === "redo-changed" && changedNodes.has(node_id));
  return {
    instances: [...kept.map((instance) => (redo(instance) ? rewound(instance) : instance)), ...added],
    warnings,
  };
}

/** A workflow such as restore records things on instances that install has not reached. */
function hasBegun(instance: InstanceRecord): boolean {
  return (
    isLive(instance) || (instance.state === "uninitialized" && Object.keys(instance.runtime_properties).length > 0)
  );
}

/** A node's only instance keeps its id and what it has recorded. */
function adoptSurvivors(fresh: Instances, survivors: Map<string, InstanceRecord>): Instances {
  const oldIds = new Map<string, string>();
  for (const { id, node_id, index } of fresh) {
    const survivor = survivors.get(node_id);
    if (survivor && index === 1) oldIds.set(id, survivor.id);
  }
  const renamed = (id: string): string => oldIds.get(id) ?? id;
  return fresh.map((instance) => {
    const survivor = oldIds.has(instance.id) ? survivors.get(instance.node_id) : undefined;
    const ancestors = instance.ancestors.map(({ name, id }) => ({ name, id: renamed(id) }));
    return {
      ...(survivor ? rewound(survivor) : instance),
      ancestors,
      host_id: instance.host_id && renamed(instance.host_id),
    };
  });
}

/** Install starts over with it, and uninstall still knows that there is something to delete. */
function rewound(instance: InstanceRecord): InstanceRecord {
  return isLive(instance) ? { ...instance, state: "initializing" } : instance;
}

function refuseOrphans(orphans: Instances): void {
  if (orphans.length === 0) return;
  const message = `The new blueprint lacks nodes that are installed: ${orphans.map(({ id }) => id).join(", ")}.`;
  throw new KubewrightError({
    code: "in-use",
    message,
    advice: "Use `kubewright deployments update`, or uninstall first.",
  });
}
