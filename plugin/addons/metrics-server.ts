/** metrics-server. It verifies each kubelet against the cluster's CA, so the kubelets get certificates from there. */
import { pollFor } from "../async/wait.js";
import type { Cluster } from "../cluster/cluster.js";
import { readPinnedManifest } from "../kubernetes/applied/source.js";
import { attemptOnMaster, listItems } from "../kubernetes/kubectl.js";
import { isReady, listNodes, nodeOf } from "../kubernetes/nodes.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { describeFailingPods, SYSTEM_PODS } from "../kubernetes/pod-troubles.js";
import { type Pod, SCRATCH_ONLY } from "../kubernetes/pods.js";
import type { Proof } from "../report.js";
import { hasMetrics, metricsInputs } from "../settings/services.js";
import { lastLines, redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import type { ClusterService } from "./addon.js";
import { masterTolerations, objectNamed, templateOf } from "./upstream.js";
import { publishKnownMachines } from "../kubeadm/serving-certificates.js";

/** The newest release that supports Kubernetes 1.31. */
const VERSION = "v0.8.1";
const MANIFEST = {
  url: `https://github.com/kubernetes-sigs/metrics-server/releases/download/${VERSION}/components.yaml`,
  sha256: "4a672c4891902573a3ff753cece5de1bf1f55dd053403dfec39df9d1636b7ff1",
};

const name = "metrics-server";

export function adjustMetricsServer(objects: KubeObject[], cluster: Pick<Cluster, "pools">): KubeObject[] {
  const template = templateOf(objectNamed(objects, "Deployment", name));
  template.metadata.annotations = { [SCRATCH_ONLY]: "true" };
  template.spec.tolerations = masterTolerations(cluster);
  return objects;
}

async function troubles(cluster: Cluster, node?: string): Promise<string[]> {
  const pods = await listItems<Pod>(cluster, "look at the pods", `${SYSTEM_PODS}?labelSelector=k8s-app=${name}`);
  const failing = await describeFailingPods(cluster, pods);
  if (failing.length > 0 || !node) return failing;
  const script = sh`kubectl -n kube-system logs ${`deployment/${name}`} --tail 500 --request-timeout 10s | grep -F ${`node="${node}"`}`;
  const said = lastLines(redact((await attemptOnMaster(cluster, `read the log of ${name}`, script)).stdout), 1);
  return said ? [`  | ${said.slice(0, 400)}`] : [];
}

/** A node that is down is the concern of the nodes' own check. */
async function verify(cluster: Cluster, seconds: number): Promise<Proof> {
  const kubeNodes = await listNodes(cluster);
  const expected = cluster.nodes().flatMap(({ member }) => {
    const kubeNode = member.maintenance === "stopped" ? undefined : nodeOf(kubeNodes, member);
    return kubeNode && isReady(kubeNode) ? kubeNode.metadata.name : [];
  });
  let [missing, refusal] = [expected, ""];
  // An API that is not served must not be taken for an API server that is down, so kubectl's error goes to the output.
  const script = sh`kubectl top nodes --no-headers --request-timeout 20s 2>&1`;
  const passed = await pollFor(cluster.ctx.signal, seconds, async () => {
    const { code, stdout } = await attemptOnMaster(cluster, "run kubectl top", script);
    const measured = stdout.split("\n").flatMap((line) => /^(\S+)\s+\d+m\s/.exec(line)?.[1] ?? []);
    missing = expected.filter((node) => !measured.includes(node));
    refusal = code === 0 ? "" : lastLines(stdout, 1);
    return code === 0 && missing.length === 0;
  });
  const count = expected.length === 1 ? expected[0] : `all ${expected.length} Ready nodes`;
  if (passed) return { result: "passed", detail: `kubectl top has ${count}.` };
  const fault = refusal ? `kubectl top fails: ${refusal}` : `kubectl top has nothing for ${missing.join(", ")}.`;
  return { result: "failed", detail: [fault, ...(await troubles(cluster, missing[0]))].join("\n") };
}

function faults({ settings, pools }: Cluster): Record<string, string | false> {
  const ownCertificates =
    pools.some(
      ({ settings: { kubeletArgs: args } }) => args["tls-cert-file"] || args["rotate-server-certificates"] === "false",
    ) || settings.kubeadm_config.some(({ kind, tlsCertFile }) => kind === "KubeletConfiguration" && tlsCertFile);
  if (ownCertificates)
    return { metrics: "the kubelets must ask for their certificates, which kubelet_args or kubeadm_config rules out." };
  const unknowable = "a cloud's controller gives nodes names that kubewright cannot check in their certificates";
  return { metrics: settings.external_cloud_provider && `excludes external_cloud_provider: ${unknowable}.` };
}

export const metricsServer: ClusterService = {
  name,
  inputs: metricsInputs,
  isOn: hasMetrics,
  faults,
  images: () => [`registry.k8s.io/metrics-server/metrics-server:${VERSION}`],
  downloads: () => [MANIFEST],
  objects: async (cluster) => adjustMetricsServer(await readPinnedManifest(cluster, MANIFEST), cluster),
  beforeApply: publishKnownMachines,
  verify,
};
