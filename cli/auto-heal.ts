import type { Session } from "./session.js";
import { changePolicy, describePolicy, readPolicy } from "../server/auto-heal/policy.js";

export function autoHeal(session: Session, state?: string): void {
  const { manager, flags } = session;
  const id = session.deploymentId();
  let policy = readPolicy(manager, manager.deployments.get(id));
  if (state !== undefined || flags.grace !== undefined) {
    policy = changePolicy(manager, id, {
      enabled: state ? state === "on" : policy.enabled,
      grace_seconds: flags.grace,
    });
  }
  const reminder = policy.enabled ? " It acts while `kubewright serve` runs." : "";
  session.result(policy, () => describePolicy(policy) + reminder);
}
