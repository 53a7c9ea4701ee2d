/** The files that a node needs before kubeadm runs, apart from those of its Host. */
import type { ClusterNode } from "../cluster/cluster.js";
import type { ManagedFile } from "../host/system/files.js";
import { documentOf } from "../settings/kubeadm-inputs.js";
import { endpointKindOf } from "../endpoints/endpoints.js";
import { hasMetrics } from "../settings/services.js";

export const KUBELET_ARGS_FILE = "/etc/kubewright/kubelet.env";

export function kubeletFiles({ cluster: { settings }, member, pool }: ClusterNode): ManagedFile[] {
  const hasResolver = settings.dns_enabled || documentOf(settings.kubeadm_config, "KubeletConfiguration").clusterDNS;
  const args = {
    "node-ip": [member.nodeAddress, member.secondAddress].filter(Boolean).join(","),
    "hostname-override": member.name,
    ...(settings.external_cloud_provider ? { "cloud-provider": "external" } : {}),
    ...(hasResolver ? {} : { "cluster-dns": "" }),
    // The kubelets of a cluster that was made elsewhere take their configuration from there, so this needs a flag.
    ...(settings.existing && settings.ignore_checks.includes("cgroups") ? { "fail-cgroupv1": "false" } : {}),
    // In the shared configuration this would also reach nodes that others join, whose requests nobody approves.
    ...(hasMetrics(settings) ? { "rotate-server-certificates": "true" } : {}),
    ...pool.settings.kubeletArgs,
  };
  // systemd unquotes twice: when it reads the file, and when it splits the variable into words.
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;
  const words = Object.entries(args).map(([name, value]) => `--${name}=${value}`);
  const value = words.map((word) => (/[\s"'\\]/.test(word) ? quoted(word) : word)).join(" ");
  return [
    { path: KUBELET_ARGS_FILE, content: `KUBELET_EXTRA_ARGS=${quoted(value)}\n`, restart: "kubelet" },
    {
      // Read after the packages' /etc/default/kubelet or /etc/sysconfig/kubelet, so it wins.
      path: "/etc/systemd/system/kubelet.service.d/30-kubewright-args.conf",
      content: `[Service]\nEnvironmentFile=-${KUBELET_ARGS_FILE}\n`,
      restart: "kubelet",
    },
  ];
}

export async function endpointFiles(node: ClusterNode): Promise<ManagedFile[]> {
  return (await endpointKindOf(node.cluster).files?.(node)) ?? [];
}
