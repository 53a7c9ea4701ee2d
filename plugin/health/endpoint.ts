/** Tests the cluster's endpoint from a machine. Our kubectl calls each master directly, so it never uses the endpoint. */
import type { ClusterNode } from "../cluster/cluster.js";
import { pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { apiUrl } from "../settings/ranges.js";
import { lastLines } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { readyMaster } from "../kubeadm/cluster-endpoint.js";

/** Refuses a machine that could not join again. Any HTTP status counts as an answer. */
export async function awaitEndpoint({ cluster, host }: ClusterNode, seconds = 120): Promise<{ wasAway: boolean }> {
  const endpoint = isBalanced(cluster) ? await readyMaster(cluster, { except: host.address }) : cluster.record.endpoint;
  if (!endpoint) return { wasAway: false };
  const url = apiUrl(endpoint.host, endpoint.port);
  const script = sh`if command -v curl >/dev/null; then curl --noproxy '*' -gksS --max-time 20 -o /dev/null ${`${url}/livez`}
    else timeout 20 bash -c ': <"/dev/tcp/$1/$2"' bash ${endpoint.host} ${endpoint.port}; fi`;
  let complaint: string | undefined;
  const answers = await pollFor(cluster.ctx.signal, seconds, async () => {
    const { code, stderr } = await host.attempt("ask the API's endpoint", script);
    if (code !== 0) complaint = lastLines(stderr, 1);
    return code === 0;
  });
  if (answers) return { wasAway: complaint !== undefined };
  throw new KubewrightError({
    code: "endpoint-unreachable",
    host: host.address,
    message: `${url} does not answer this machine, so it could not join again. It was not reset. ${complaint}`.trim(),
    advice: "Mend the load balancer, the virtual IP or the way there, then run `kubewright heal` again.",
  });
}
