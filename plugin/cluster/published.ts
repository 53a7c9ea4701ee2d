/** The public view of the record, from which the deployment's outputs and capabilities come. Each write renews it. */
import type { Properties } from "../context.js";
import type { Settings } from "../settings/cluster.js";
import { addressIn, apiUrl } from "../settings/ranges.js";
import { type ClusterRecord, joinedMasters, membersOf } from "./record.js";

export function dnsAddress(settings: Settings): string {
  return addressIn(settings.service_cidr, 10);
}

/** What the operator has yet to do before nodes can become Ready, if anything. */
export function remainingStep(settings: Settings): string | undefined {
  if (settings.network === "none") return "Install a network plugin: the nodes are not Ready without one.";
  if (settings.external_cloud_provider)
    return "Install your cloud's controller manager: nodes stay tainted until it runs.";
  return undefined;
}

export function publish(record: ClusterRecord, settings: Settings, deploymentId: string): Properties {
  const endpoint = record.endpoint ? apiUrl(record.endpoint.host, record.endpoint.port) : "";
  const published = {
    dns: { address: dnsAddress(settings), port: 53, domain: settings.dns_domain, enabled: settings.dns_enabled },
    api_endpoints: [...new Set([endpoint, ...joinedMasters(record).map((m) => apiUrl(m.nodeAddress))])].filter(Boolean),
    cluster_tag: settings.cluster_name,
    registry: settings.image_repository,
    default_cni: settings.network,
    package_version: record.packageVersion ?? record.version ?? "",
    master_labels: record.masterLabels ?? {},
    master_taints: record.masterTaints ?? [],
    external_cloud_provider: settings.external_cloud_provider,
  };
  const ingress = Object.entries(record.ingressPorts).map(([pool, ports]) => {
    const addresses = membersOf(record).filter((member) => member.pool === pool);
    return [pool, { ports, addresses: addresses.map((member) => member.nodeAddress) }] as const;
  });
  const ours = !settings.existing && !record.inherited;
  const steps = [
    ours && remainingStep(settings),
    !settings.existing && `kubewright kubeconfig -d ${deploymentId} --merge`,
  ];
  return {
    published,
    endpoint,
    running_version: record.version ?? "",
    ingress: Object.fromEntries(ingress),
    next_steps: steps.filter(Boolean),
  };
}
