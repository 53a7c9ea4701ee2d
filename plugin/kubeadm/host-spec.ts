import { clusterConfiguration } from "./config.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import type { Cluster } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import type { HostSpec } from "../host/system/spec.js";
import { networkOf } from "../networks/networks.js";
import { stableEndpoint, endpointKindOf } from "../endpoints/endpoints.js";
import { hostNeeds, RESET_PATHS } from "./node-kinds.js";
import type { Pool } from "../cluster/pools.js";
import { splitAddress } from "../settings/machine.js";

/** What a machine of that pool must be given. An upgrade passes the version that it is about to install. */
export function hostSpec(cluster: Cluster, pool: Pool, version = cluster.settings.kubernetes_version): HostSpec {
  const { settings, record } = cluster;
  const { kind, apiVersion, imageRepository, etcd, dns, proxy } = clusterConfiguration(cluster);
  const listed = cluster.pools.flatMap(({ machines }) =>
    machines.flatMap((m) =>
      [m.nodeAddress ?? splitAddress(m.address)?.host ?? m.address, m.secondAddress ?? []].flat(),
    ),
  );
  const known = membersOf(record).flatMap((member) => [member.nodeAddress, member.secondAddress ?? []].flat());
  const endpoint = (stableEndpoint(cluster) ?? record.endpoint)?.host;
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
    extraImages: [
      ...((!settings.existing && networkOf(settings).images?.(settings)) || []),
      ...((pool.role === "worker" && endpointKindOf(cluster).workerImages?.(settings)) || []),
    ],
    podCidr: settings.pod_cidr,
    serviceCidr: settings.service_cidr,
    dnsDomain: settings.dns_domain,
    network: settings.network,
    clusterAddresses: [...new Set([...listed, ...known, ...etcdHosts, ...(endpoint ? [endpoint] : [])])].sort(),
    needs: hostNeeds(cluster, pool.role, [...(record.ingressPorts[pool.name] ?? []), ...(record.servicePorts ?? [])]),
    resetPaths: RESET_PATHS,
    kubeProxy: settings.kube_proxy,
    externalEtcd: settings.external_etcd.endpoints.length > 0,
  };
}
