/** Proves that a Service of the type LoadBalancer gets an address, is announced on the network, and answers. */
import { pollFor } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { Answers } from "../host/system/answers.js";
import { listItems } from "../kubernetes/kubectl.js";
import { isReady, listNodes, nodeOf } from "../kubernetes/nodes.js";
import type { Proof } from "../report.js";
import { familyOf } from "../settings/families.js";
import { balancedRanges } from "../settings/services.js";
import { type Script, sh } from "../ssh/shell.js";
import { ProbeJob } from "./probe-job.js";

export const NAMESPACE = "metallb-system";
/** The name of kubewright's IPAddressPool and L2Advertisement. */
export const POOL = "kubewright";

const PORT = 8080;
const ANSWER_SECONDS = 30;
const ASKERS = 3;

interface KubeService {
  metadata: { name: string; namespace: string; annotations?: Record<string, string> };
  status?: { loadBalancer?: { ingress?: { ip?: string }[] } };
}

export interface BalancedService {
  /** With its namespace. */
  name: string;
  pool: string;
  addresses: string[];
}

/** The Services to which MetalLB has given addresses. */
export async function listBalanced(cluster: Cluster): Promise<BalancedService[]> {
  const path = "/api/v1/services?fieldSelector=spec.type=LoadBalancer";
  return (await listItems<KubeService>(cluster, "list the load balancers", path)).flatMap(({ metadata, status }) => {
    const pool = metadata.annotations?.["metallb.io/ip-allocated-from-pool"];
    const addresses = (status?.loadBalancer?.ingress ?? []).flatMap(({ ip }) => ip ?? []);
    return pool && addresses.length > 0 ? { name: `${metadata.namespace}/${metadata.name}`, pool, addresses } : [];
  });
}

/** By Service, the node that answers for its address. */
async function readAnnouncers(cluster: Cluster): Promise<Map<string, string | undefined>> {
  type Announcement = { status?: { node?: string; serviceName?: string; serviceNamespace?: string } };
  const path = `/apis/metallb.io/v1beta1/namespaces/${NAMESPACE}/servicel2statuses`;
  const all = await listItems<Announcement>(cluster, "read MetalLB's announcements", path);
  return new Map(all.map(({ status }) => [`${status?.serviceNamespace}/${status?.serviceName}`, status?.node]));
}

/**
 * Prints `page`, and on the address's own network `neighbour yes` or `no`. A node's kube-proxy serves the address
 * before any packet leaves, so the page says nothing about ARP. A datagram to another port does leave.
 */
function ask(address: string): Script {
  const get = String.raw`exec 3<>"/dev/tcp/$0/80"; printf 'GET /hostname HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3`;
  return sh`echo "page $(timeout 3 bash -c ${get} ${address} 2>/dev/null)"
route=$(ip -o route get ${address} 2>/dev/null) || exit 0
case $route in local* | *' via '*) exit 0 ;; esac
ip neighbour flush to ${address}
bash -c 'echo >"/dev/udp/$0/9"' ${address} 2>/dev/null || :
for _ in $(seq 20); do
  if ip neighbour show to ${address} | grep -q lladdr; then echo neighbour yes; exit 0; fi
  sleep 0.1
done
echo neighbour no`;
}

/** A few Ready nodes. The one that announces the address comes last, since it cannot ask itself by ARP. */
async function askersBeside(cluster: Cluster, announcer: string): Promise<ClusterNode[]> {
  const kubeNodes = await listNodes(cluster);
  const ready = [...cluster.nodes("worker"), ...cluster.nodes("master")].filter(({ member }) =>
    isReady(nodeOf(kubeNodes, member)),
  );
  const others = ready.filter(({ member }) => member.name !== announcer);
  return (others.length > 0 ? others : ready).slice(0, ASKERS);
}

const failed = (detail: string): Proof => ({ result: "failed", detail });

async function callFromNodes(cluster: Cluster, address: string, announcer: string, page: string): Promise<Proof> {
  const askers = await askersBeside(cluster, announcer);
  let fault = "";
  const detail = await pollFor(cluster.ctx.signal, ANSWER_SECONDS, async () => {
    const asked = await Promise.all(
      askers.map(async ({ member, host }) => {
        const answers = new Answers(await host.run("call the load balancer", ask(address)));
        const neighbour = member.name === announcer ? "" : answers.text("neighbour");
        return { name: member.name, isServed: answers.text("page") === page, neighbour };
      }),
    );
    const unserved = asked.find(({ isServed }) => !isServed);
    const deaf = asked.find(({ neighbour }) => neighbour === "no");
    const hearer = asked.find(({ neighbour }) => neighbour === "yes");
    if (unserved) fault = `A Service got ${address}, and does not answer ${unserved.name} there.`;
    else if (deaf && !hearer) fault = `${announcer} announces ${address}, and ${deaf.name} does not hear that.`;
    else if (hearer) return `A Service got ${address} and answered. ${hearer.name} heard ${announcer} announce it.`;
    else
      return `A Service got ${address} and answered. ${announcer} announces it; no other node on its network checked that.`;
    return false;
  });
  return detail ? { result: "passed", detail } : failed(fault);
}

/** With no address left for the probe, the Services that have them are the evidence. */
async function judgeFullPool(cluster: Cluster, balanced: BalancedService[]): Promise<Proof> {
  const announcers = await readAnnouncers(cluster);
  const served = balanced.find(({ name, pool }) => pool === POOL && announcers.get(name));
  if (!served)
    return { result: "skipped", detail: "Every address is in use, and none of those Services has a ready pod." };
  const { name, addresses } = served;
  const detail = `Every address is in use, so none was tried. ${announcers.get(name)} announces ${addresses[0]} for ${name}.`;
  return { result: "passed", detail };
}

export function verifyLoadBalancer(cluster: Cluster, seconds: number): Promise<Proof> {
  const { ctx, settings } = cluster;
  const job = new ProbeJob(cluster);
  const name = `kube-system/${job.name}`;
  const spec = {
    type: "LoadBalancer",
    allocateLoadBalancerNodePorts: false,
    ipFamilies: [familyOf(balancedRanges(settings)[0] ?? "")],
    selector: job.labels,
    ports: [{ port: 80, targetPort: PORT }],
  };
  const explained = async (fault: string): Promise<Proof> =>
    failed([fault, ...(await job.troubles(NAMESPACE))].join("\n"));
  // It serves /etc/hostname, so that an answer from anything else at that address is told apart.
  const command = ["httpd", "-f", "-p", String(PORT), "-h", "/etc"];
  return job.run({ command }, { kind: "Service", spec }, async () => {
    const given = await pollFor(ctx.signal, seconds, async () => {
      const balanced = await listBalanced(cluster);
      const address = balanced.find((service) => service.name === name)?.addresses[0];
      if (address) return address;
      const isFull = balanced.some(({ pool }) => pool === POOL) && (await job.warning())?.includes("no available IPs");
      return isFull ? balanced : undefined;
    });
    if (!given) return explained("A Service of the type LoadBalancer gets no address.");
    if (typeof given !== "string") return judgeFullPool(cluster, given);
    const pod = await job.awaitPod(seconds, ({ status }) => status.phase === "Running");
    if (!pod) return explained(`A Service got ${given}, and its pod does not start.`);
    const announcer = await pollFor(ctx.signal, ANSWER_SECONDS, async () => (await readAnnouncers(cluster)).get(name));
    if (!announcer) return explained(`A Service got ${given}, and no node announces it.`);
    return callFromNodes(cluster, given, announcer, pod.metadata.name);
  });
}
