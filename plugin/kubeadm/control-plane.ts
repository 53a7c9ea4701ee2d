/** The health of one master's own control plane. */
import type { ClusterNode } from "../cluster/cluster.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import { quoteControlPlane } from "./control-plane-logs.js";
import { pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { lastLines } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";

/** Fails unless the API server is ready, which includes its etcd. Prints the failed checks. */
export const checkApi: Script = sh`kubectl get --request-timeout 5s --raw /readyz`;

/** Makes `onMaster` pass over a master that is not ready. */
export const requireApi: Script = sh`${checkApi} >/dev/null || { echo 'kubewright: no API server is ready' >&2; exit 1; }`;

/** `steady` is how many checks in a row, a second apart, must pass: after a restart the API comes and goes. */
export async function awaitControlPlane(
  { cluster, member, host }: ClusterNode,
  { seconds = 300, steady = 1 } = {},
): Promise<void> {
  const script = sh`${localKubectl(member)}
    for round in $(seq ${steady}); do [ "$round" = 1 ] || sleep 1; ${checkApi}; done`;
  let complaint = "";
  const healthy = await pollFor(cluster.ctx.signal, seconds, async () => {
    const { code, stderr } = await host.attempt("wait for the API server", script);
    complaint = stderr.match(/\[-\][\w/-]+ failed/g)?.join(", ") ?? lastLines(stderr, 1);
    return code === 0;
  });
  if (healthy) return;
  throw new KubewrightError({
    code: "control-plane-unhealthy",
    host: host.address,
    message: `Its API server was not ready within ${seconds} s: ${complaint}${await quoteControlPlane(host, "kube-apiserver")}`,
    advice: "Read /var/log/pods/kube-system_kube-apiserver-*/ and kube-system_etcd-*/ there, or run `kubewright logs`.",
  });
}
