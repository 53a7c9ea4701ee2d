/** What a cluster's Weave keeps from one apply to the next. The cluster itself holds it, so adopt and restore keep it too. */
import { randomBytes } from "node:crypto";
import type { Cluster } from "../cluster/cluster.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { containersOf, type KubeObject, objectsIn } from "../kubernetes/objects.js";
import { sh } from "../ssh/shell.js";
import { WEAVE } from "./weave.js";

export interface RunningWeave {
  /** Whether its routers were started without a password. */
  open: boolean;
  password?: string;
  backend?: string;
}

export function runningWeaveIn(objects: KubeObject[]): RunningWeave {
  const secret = objects.find(({ kind }) => kind === "Secret")?.data as { password?: string } | undefined;
  const router = containersOf(objects.find(({ kind }) => kind === "DaemonSet")).find(({ name }) => name === "weave");
  const variable = (wanted: string): { value?: string } | undefined => router?.env?.find(({ name }) => name === wanted);
  return {
    open: Boolean(router) && !variable("WEAVE_PASSWORD"),
    password: secret?.password ? Buffer.from(secret.password, "base64").toString() : undefined,
    backend: variable("IPTABLES_BACKEND")?.value,
  };
}

export async function readRunningWeave(cluster: Cluster): Promise<RunningWeave> {
  const script = sh`kubectl -n kube-system get secret,daemonset ${WEAVE} --ignore-not-found -o json`;
  return runningWeaveIn(objectsIn(await onMaster(cluster, "look at Weave", script)));
}

/** Routers with different passwords refuse each other, so only the user's own secret changes a running mesh. */
export function choosePassword({ open, password }: RunningWeave, supplied?: string): string | undefined {
  if (supplied) return supplied;
  return open ? undefined : (password ?? randomBytes(32).toString("base64url"));
}
