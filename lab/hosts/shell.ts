/** Runs scripts on a host as root, without SSH, so it works on a host that is cut off too. */
import { runc } from "../system/containers.js";
import { nameOf } from "../system/layout.js";
import { attempt, type Outcome, run, type RunOptions } from "../system/programs.js";

const TIMEOUT_SECONDS = 600;

export function onHost(host: number, script: string, options?: RunOptions): Promise<string> {
  return run(runc("exec", nameOf(host), "bash", "-ec", script), { timeoutSeconds: TIMEOUT_SECONDS, ...options });
}

export function tryOnHost(host: number, script: string, options?: RunOptions): Promise<Outcome> {
  return attempt(runc("exec", nameOf(host), "bash", "-ec", script), { timeoutSeconds: TIMEOUT_SECONDS, ...options });
}

/** Runs kubectl on a master, as the cluster's administrator. */
export function kubectlOn(master: number, words: string[], input?: string): Promise<string> {
  const command = runc("exec", nameOf(master), "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", ...words);
  return run(command, { input, timeoutSeconds: TIMEOUT_SECONDS });
}
