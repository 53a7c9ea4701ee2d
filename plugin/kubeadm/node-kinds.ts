/** Asks the cluster's pod network and its kind of endpoint together. */
import type { ClusterNode } from "../cluster/cluster.js";
import type { Role } from "../cluster/record.js";
import type { ClusterView } from "../endpoints/endpoint.js";
import { endpointKindOf, ENDPOINTS } from "../endpoints/endpoints.js";
import type { HostNeeds } from "../host/system/spec.js";
import type { CleanUp, NodeKind } from "../kinds/node-kind.js";
import { networkOf, NETWORKS } from "../networks/networks.js";
import { hasMetrics } from "../settings/services.js";

const kindsOf = (cluster: ClusterView): NodeKind[] => [networkOf(cluster.settings), endpointKindOf(cluster)];

/** Of every kind, whether the cluster has it or not. */
export const CLEAN_UPS: CleanUp[] = [...NETWORKS, ...ENDPOINTS].flatMap(({ cleanUp }) => cleanUp ?? []);
export const RESET_PATHS = CLEAN_UPS.flatMap(({ paths = [] }) => paths);

export function hostNeeds(cluster: ClusterView, role: Role, ingressPorts: string[] = []): HostNeeds {
  const all = kindsOf(cluster).map((kind) => kind.needs?.(cluster.settings, role) ?? {});
  // The approver reads the kubelets' certificate requests with it.
  if (role === "master" && hasMetrics(cluster.settings)) all.push({ packages: ["openssl"] });
  const forBackups = role === "master" && cluster.settings.backups.s3 ? ["curl", "openssl"] : [];
  return {
    ports: [...all.flatMap(({ ports = [] }) => ports), ...ingressPorts],
    localPorts: all.flatMap(({ localPorts = [] }) => localPorts),
    firewall: all.flatMap(({ firewall = [] }) => firewall),
    packages: [...new Set([...all.flatMap(({ packages = [] }) => packages), ...forBackups])],
    configFiles: all.flatMap(({ configFiles = [] }) => configFiles),
    floatingAddresses: all.flatMap(({ floatingAddresses = [] }) => floatingAddresses),
    selinux: all.flatMap(({ selinux = [] }) => selinux),
    kernel: all.find(({ kernel }) => kernel)?.kernel,
    oneInterface: all.some(({ oneInterface }) => oneInterface),
  };
}

/** The systemd units that run on a healthy node. */
export function nodeUnits(node: ClusterNode): string[] {
  const kinds = kindsOf(node.cluster).toReversed();
  return ["containerd", "kubelet", ...kinds.flatMap((kind) => kind.units?.(node) ?? [])];
}
