import { isNamed } from "../plugin/cluster/cluster.js";
import { recordIn, type ClusterRecord } from "../plugin/cluster/record.js";
import { KubewrightError } from "../plugin/errors.js";
import { isMapping } from "../orchestrator/dsl/values.js";
import type { NodeInstance } from "../orchestrator/store/resources.js";

export function addressOf({ runtime_properties: { ip } }: NodeInstance): string | undefined {
  return typeof ip === "string" ? ip : undefined;
}

/** The Cluster's record. It is empty for a deployment that has none. */
export function recordOf(instances: NodeInstance[]): ClusterRecord {
  const cluster = instances.find(({ runtime_properties: { record } }) => isMapping(record) && "machines" in record);
  return recordIn(cluster?.runtime_properties ?? {});
}

/** The instance with this id, or the host that has this address or this node name. */
export function findMachine(instances: NodeInstance[], name: string): NodeInstance {
  const { machines } = recordOf(instances);
  const hosts = instances.filter(({ id, host_id }) => id === host_id);
  const found =
    instances.find(({ id }) => id === name) ??
    hosts.find((host) => addressOf(host) === name) ??
    hosts.find(({ id }) => machines[id] && isNamed(machines[id], [name]));
  if (found) return found;
  const advice = "`kubewright node-instances list` shows the machines in use.";
  throw new KubewrightError({ code: "not-found", message: `Machine or instance "${name}" not found.`, advice });
}
