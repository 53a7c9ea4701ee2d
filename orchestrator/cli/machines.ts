import { KubewrightError } from "../../plugin/errors.js";
import type { NodeInstance } from "../manager/resources.js";

export function addressOf({ runtime_properties: { ip } }: NodeInstance): string | undefined {
  return typeof ip === "string" ? ip : undefined;
}

/** Names the machines of some instances, for a question. */
export function nameMachines(instances: NodeInstance[]): string {
  const addresses = new Set(instances.flatMap((instance) => addressOf(instance) ?? []));
  return addresses.size > 0 ? [...addresses].join(", ") : "its machines";
}

/** The instance with this id, or the host that has this address. */
export function findMachine(instances: NodeInstance[], name: string): NodeInstance {
  const found =
    instances.find(({ id }) => id === name) ??
    instances.find((each) => each.host_id === each.id && addressOf(each) === name);
  if (found) return found;
  const advice = "`kubewright node-instances list` shows the machines in use.";
  throw new KubewrightError({ code: "not-found", message: `Machine or instance "${name}" not found.`, advice });
}
