/** Takes the settings that cannot change from the cluster, whatever the inputs say. */
import semver from "semver";
import * as z from "zod";
import type { Frozen } from "../cluster/record.js";
import type { KubeadmDocument } from "../settings/kubeadm-documents.js";
import { secondFamily } from "../settings/families.js";
import type { Settings } from "../settings/cluster.js";
import { canonicalRanges, formatEndpoint, parseEndpoint } from "../settings/ranges.js";
import { networkOf } from "../networks/networks.js";

const schema = z.object({
  apiVersion: z.string(),
  kubernetesVersion: z.string(),
  controlPlaneEndpoint: z.string().default(""),
  networking: z.object({ podSubnet: z.string().optional(), serviceSubnet: z.string(), dnsDomain: z.string() }),
  etcd: z.object({ external: z.object({ endpoints: z.array(z.string()) }).optional() }).optional(),
});

export interface Origin {
  /** As the masters' markers have it. A cluster made by plain kubeadm has `none`: its network stays its owner's. */
  network: Settings["network"];
  /** Whether our keepalived holds the endpoint. */
  keepsVirtualIp: boolean;
}

export type Inheritance = { frozen: Frozen; version: string; problems: string[] } | { problems: string[] };

export function isDualStackCluster(documents: KubeadmDocument[]): boolean {
  const { data: config } = schema.safeParse(documents.find(({ kind }) => kind === "ClusterConfiguration"));
  return Boolean(config && secondFamily(config.networking.podSubnet ?? "", config.networking.serviceSubnet));
}

export function inherit(documents: KubeadmDocument[], origin: Origin, requested: Settings): Inheritance {
  const { data: config } = schema.safeParse(documents.find(({ kind }) => kind === "ClusterConfiguration"));
  if (!config) return { problems: ["The ConfigMap kube-system/kubeadm-config holds no ClusterConfiguration."] };
  const version = semver.coerce(config.kubernetesVersion)?.version ?? "0.0.0";
  if (semver.lt(version, "1.31.0") || config.apiVersion.endsWith("v1beta3")) {
    const runs = `The cluster runs ${config.kubernetesVersion}, with a configuration in ${config.apiVersion}.`;
    return { problems: [`${runs} Upgrade it to 1.31 or later with kubeadm first.`] };
  }

  const { podSubnet = requested.pod_cidr, serviceSubnet, dnsDomain } = config.networking;
  const external = config.etcd?.external?.endpoints ?? [];
  const given = requested.external_etcd.endpoints;
  const network = networkOf(origin);
  const problems = [
    external.length > 0 &&
      given.length === 0 &&
      `The cluster's etcd is external (${external.join(", ")}): describe it in external_etcd.`,
    external.length === 0 && given.length > 0 && "The cluster's etcd runs on its masters: remove external_etcd.",
    ...Object.entries((network.suppliedByUser && network.faults?.(requested)) ?? {}).map(
      ([input, why]) => why && `The cluster's network is "${network.name}", for which ${input} ${why}.`,
    ),
  ].filter((problem) => problem !== false);

  const endpoint = parseEndpoint(config.controlPlaneEndpoint);
  const asked = parseEndpoint(requested.control_plane_endpoint);
  // The same endpoint may be written with or without its port.
  const same = endpoint && asked && formatEndpoint(asked) === formatEndpoint(endpoint);
  const balancer = same ? requested.control_plane_endpoint : config.controlPlaneEndpoint;
  const frozen: Frozen = {
    pod_cidr: canonicalRanges(podSubnet),
    service_cidr: canonicalRanges(serviceSubnet),
    dns_domain: dnsDomain,
    network: origin.network,
    virtual_ip: origin.keepsVirtualIp ? (endpoint?.host ?? "") : "",
    control_plane_endpoint: origin.keepsVirtualIp ? "" : balancer,
  };
  return { frozen, version, problems };
}
