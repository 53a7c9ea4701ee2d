/** On a dual-stack cluster, tries the family that the other checks do not use. */
import { randomBytes } from "node:crypto";
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, onMaster, printJson, unlessApiDown } from "../kubernetes/kubectl.js";
import { type Family, isDualStack } from "../settings/families.js";
import { sh } from "../ssh/shell.js";
import { failed, type Finding, type RemotePod } from "./findings.js";
import { PROBE_PREFIX, RUN_LABEL, type Target } from "./probe-scripts.js";

const DNS_PORT = 53;
/** No run lasts this long, so an older Service was left by one that was killed. */
const ABANDONED_MINUTES = 60;

/** The Services that a cluster starts with have one family, so a run puts one of the other in front of cluster DNS. */
export class SecondService {
  readonly #name = `${PROBE_PREFIX}-${randomBytes(4).toString("hex")}`;
  #made?: Promise<Target>;

  constructor(private readonly cluster: Cluster) {}

  /** Nothing, where the cluster can have no such Service. */
  async target(family: Family): Promise<Target | undefined> {
    const { dns_enabled, service_cidr } = this.cluster.settings;
    if (!dns_enabled || !isDualStack(service_cidr)) return undefined;
    return (this.#made ??= this.#make(family));
  }

  async remove(): Promise<void> {
    const { cluster } = this;
    if (!this.#made || cluster.ctx.signal.aborted) return;
    const script = sh`limit=$(date -u -d ${`${ABANDONED_MINUTES} minutes ago`} +%FT%TZ)
      old=$(kubectl -n kube-system get services -l ${RUN_LABEL} --request-timeout 20s \
        -o 'jsonpath={range .items[*]}{.metadata.creationTimestamp} {.metadata.name}{"\n"}{end}' |
        awk -v limit="$limit" '$1 < limit { print $2 }')
      kubectl -n kube-system delete service ${this.#name} $old --ignore-not-found --wait=false --request-timeout 20s`;
    await unlessApiDown(attemptOnMaster(cluster, "delete the probes' Service", script, { patienceSeconds: 0 }));
  }

  async #make(family: Family): Promise<Target> {
    const service = {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: this.#name, namespace: "kube-system", labels: { [RUN_LABEL]: this.#name } },
      spec: { ipFamilies: [family], selector: { "k8s-app": "kube-dns" }, ports: [{ port: DNS_PORT, protocol: "TCP" }] },
    };
    const script = sh`${printJson(service)} | kubectl apply --server-side --validate=false -f - -o 'jsonpath={.spec.clusterIP}'`;
    return { address: (await onMaster(this.cluster, `make an ${family} Service`, script)).trim(), port: DNS_PORT };
  }
}

/** `first` is what the node has passed over the primary family. */
export function judgeSecondFamily(
  first: Finding,
  family: Family,
  reached: string[],
  { peer, service }: { peer?: RemotePod; service?: Target },
): Finding {
  const faults = [
    peer &&
      !reached.includes(peer.address) &&
      `A pod cannot reach pods on other nodes over ${family}: ${peer.address} on ${peer.node}.`,
    service && !reached.includes(service.address) && `A pod cannot reach an ${family} Service at ${service.address}.`,
  ].filter(Boolean);
  if (faults.length > 0) return { ...failed(faults.join("\n")), policyTypes: ["Egress", "Ingress"] };
  const proved = [service && "a Service", peer && `a pod on ${peer.node}`].filter(Boolean).join(" and ");
  const detail = proved ? `Over ${family} it reached ${proved}.` : `It has an ${family} address.`;
  return { ...first, detail: `${first.detail} ${detail}` };
}
