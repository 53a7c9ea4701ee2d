import { KubewrightError } from "../../../plugin/errors.js";
import { Manager } from "../../manager/manager.js";
import { changePolicy, describePolicy, readPolicy } from "./policy.js";

export async function autoHeal(
  state: string | undefined,
  { deploymentId, grace, json }: { deploymentId?: string; grace?: number; json?: boolean },
): Promise<void> {
  const manager = new Manager();
  try {
    const id = deploymentId ?? onlyDeployment(manager);
    let policy = readPolicy(manager, manager.deployments.get(id));
    if (state !== undefined || grace !== undefined) {
      policy = changePolicy(manager, id, { enabled: state ? state === "on" : policy.enabled, grace_seconds: grace });
    }
    const reminder = policy.enabled ? " It acts while `kubewright serve` runs." : "";
    console.log(json ? JSON.stringify(policy) : describePolicy(policy) + reminder);
  } finally {
    await manager.close();
  }
}

function onlyDeployment(manager: Manager): string {
  const [only, ...others] = manager.deployments.list();
  if (only && others.length === 0) return only.id;
  throw new KubewrightError({
    code: "which-deployment",
    message: only ? "There are several deployments." : "There is no deployment.",
    advice: "Name one with -d. See: kubewright deployments list",
  });
}
