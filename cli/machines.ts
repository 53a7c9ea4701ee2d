import { KubewrightError } from "../plugin/errors.js";
import type { NodeInstance } from "../orchestrator/store/resources.js";

export function addressOf({ runtime_properties: { ip } }: NodeInstance): string | undefined {
  return typeof ip === "string" ? ip : undefined;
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
