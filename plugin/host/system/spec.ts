import type { HostSettings } from "../../settings/host.js";

export interface FirewallRule {
  name: string;
  /** In the form in which `ufw show added` prints them. */
  ufw: string[][];
  firewalld: { zone?: string; kind: "port" | "source" | "protocol" | "interface" | "forward"; value?: string };
}

/** What the pod network, the endpoint and the ingress controller ask of a machine. */
export interface HostNeeds {
  /** Ports that must be free, and open in the firewall, such as "80/tcp" or "8000-8010/udp". */
  ports: string[];
  /** Ports that must be free, and that only the machine itself connects to. */
  localPorts: string[];
  firewall: FirewallRule[];
  /** Packages of the distribution. Each has a program of the same name. */
  packages: string[];
  /** Files of those packages that get overwritten. Preflight refuses a machine whose owner has written one. */
  configFiles: string[];
  /** Addresses that move between machines, and so are never a node's own. */
  floatingAddresses: string[];
  /** The SELinux booleans to turn on. */
  selinux: string[];
  kernel?: KernelNeeds;
  /** With dual stack, both of a node's addresses must be on one interface. */
  oneInterface?: boolean;
}

export interface KernelNeeds {
  /** The oldest release that will do, such as "5.10". */
  least?: string;
  /** Modules that the kernel loads when they are first used. With each, how to do without it, if there is a way. */
  modules: Record<string, string>;
}

export const modulesOf = ({ needs }: HostSpec): string[] => Object.keys(needs.kernel?.modules ?? {});

/** All that one machine needs to know in order to be checked and prepared. */
export interface HostSpec {
  settings: HostSettings;
  clusterId: string;
  deployment: string;
  role: "master" | "worker";
  pool: string;
  /** Of Kubernetes, without a leading "v". */
  version: string;
  /** The package release that the cluster's other nodes run. */
  packageVersion?: string;
  imageRepository: string;
  /** A ClusterConfiguration for `kubeadm config images list --config`. */
  kubeadmImagesConfig: string;
  extraImages: string[];
  podCidr: string;
  serviceCidr: string;
  dnsDomain: string;
  network: string;
  /** Addresses and names that must never be reached through the proxy. */
  clusterAddresses: string[];
  needs: HostNeeds;
  /** What a reset deletes besides Kubernetes' own files. */
  resetPaths: string[];
  kubeProxy: boolean;
  externalEtcd: boolean;
}

export const programs = ["kubeadm", "kubelet", "kubectl"] as const;
export type Program = (typeof programs)[number];

/** The ports on which a node listens: `exposed` to other machines, `local` on loopback only. */
export function portsOf(spec: HostSpec): { exposed: string[]; local: string[] } {
  const exposed = ["10250/tcp"];
  const local = ["10248/tcp", ...spec.needs.localPorts];
  if (spec.role === "master") {
    exposed.push("6443/tcp", ...(spec.externalEtcd ? [] : ["2379/tcp", "2380/tcp"]));
    local.push("10257/tcp", "10259/tcp");
  }
  if (spec.kubeProxy) exposed.push("10256/tcp");
  exposed.push("30000-32767/tcp", "30000-32767/udp", ...spec.needs.ports);
  return { exposed: [...new Set(exposed)], local };
}
