/** The `kubeconfig` secret holds a certificate too. No master can reach it, so kubewright fetches a renewed one. */
import { X509Certificate } from "node:crypto";
import type { Cluster } from "../cluster/cluster.js";
import { unlessFails } from "../errors.js";
import { readKubeconfig, withServer } from "../kubernetes/kubeconfig.js";
import { ADMIN_CONF } from "../kubernetes/kubectl.js";
import { readSecret } from "../secrets/cluster-secrets.js";
import { apiUrl } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { lifetimeOf } from "./renewal-lifetime.js";

/** Nothing, for a kubeconfig that holds no certificate. */
export function secondsLeftOf(kubeconfig: string | undefined, now = Date.now()): number | undefined {
  try {
    const pem = Buffer.from(readKubeconfig(kubeconfig ?? "").user["client-certificate-data"] ?? "", "base64");
    return (Date.parse(new X509Certificate(pem).validTo) - now) / 1000;
  } catch {
    return undefined;
  }
}

export const isDue = (cluster: Cluster, kubeconfig: string | undefined): boolean =>
  (secondsLeftOf(kubeconfig) ?? Infinity) < lifetimeOf(cluster).dueSeconds;

/** What should replace the secret, if anything. No machine is asked until the secret is due for renewal. */
export async function renewedKubeconfig(cluster: Cluster): Promise<string | undefined> {
  if (cluster.settings.existing || !cluster.record.initialised) return undefined;
  const stored = await readSecret(cluster, "kubeconfig");
  if (!stored || !isDue(cluster, stored)) return undefined;
  const { endpoint, caCertificate } = readKubeconfig(stored);
  const copies = await Promise.all(
    cluster.nodes("master").map(async ({ member, host }) => {
      if (!member.joined || (await host.probe())) return undefined;
      return unlessFails(host.run("read the admin kubeconfig", sh`cat ${ADMIN_CONF}`));
    }),
  );
  const now = Date.now();
  const left = (kubeconfig?: string): number => secondsLeftOf(kubeconfig, now) ?? -Infinity;
  const [best] = copies
    .filter((copy) => left(copy) > left(stored) && readKubeconfig(copy!).caCertificate === caCertificate)
    .sort((a, b) => left(b) - left(a));
  return best && withServer(best, apiUrl(endpoint.host, endpoint.port));
}
