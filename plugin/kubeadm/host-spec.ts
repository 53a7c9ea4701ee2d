import type { HostSpec } from "../settings/host.js";
import { clusterConfiguration } from "./config.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import { networkImages } from "../networks/weave.js";
import type { Cluster, Pool } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";

/** What a machine of that pool must be given. An upgrade passes the version that it is about to install. */
export function hostSpec(cluster: Cluster, pool: Pool, version = cluster.settings.kubernetes_version): HostSpec {
  const { settings, record } = cluster;
  const { kind, apiVersion, imageRepository, etcd, dns, proxy } = clusterConfiguration(cluster);
  const listed = cluster.pools.flatMap(({ machines }) =>
    machines.map((m) => m.nodeAddress ?? m.address.replace(/:\d+$/, "")),
  );
  const known = membersOf(record).map((member) => member.nodeAddress);
  const endpoint = settings.virtual_ip || settings.control_plane_endpoint.replace(/:\d+$/, "") || record.endpoint?.host;
  const etcdHosts = settings.external_etcd.endpoints
    .map((url) => (URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, "") : ""))
    .filter(Boolean);
  return {
    settings,
    clusterId: record.id,
    deployment: cluster.ctx.deploymentId,
    role: pool.role,
    pool: pool.name,
    version,
    packageVersion: record.packageVersion?.startsWith(`${version}-`) ? record.packageVersion : undefined,
    imageRepository: String(imageRepository),
    kubeadmImagesConfig: toYaml([
      { kind, apiVersion, kubernetesVersion: `v${version}`, imageRepository, etcd, dns, proxy },
    ]),
    extraImages: networkImages(settings),
    podCidr: settings.pod_cidr,
    serviceCidr: settings.service_cidr,
    dnsDomain: settings.dns_domain,
    network: settings.network,
    clusterAddresses: [...new Set([...listed, ...known, ...etcdHosts, ...(endpoint ? [endpoint] : [])])].sort(),
    ports: record.ingressPorts[pool.name] ?? [],
    virtualIp: settings.virtual_ip || undefined,
    kubeProxy: settings.kube_proxy,
    externalEtcd: settings.external_etcd.endpoints.length > 0,
  };
}
