import type { HostSpec } from "../../settings/host.js";

/** The ports on which a node listens: `exposed` to other machines, `local` on loopback only. */
export function portsOf(spec: HostSpec): { exposed: string[]; local: string[] } {
  const exposed = ["10250/tcp"];
  const local = ["10248/tcp"];
  if (spec.role === "master") {
    exposed.push("6443/tcp", ...(spec.externalEtcd ? [] : ["2379/tcp", "2380/tcp"]));
    local.push("10257/tcp", "10259/tcp");
  }
  if (spec.kubeProxy) exposed.push("10256/tcp");
  if (spec.network === "weave") exposed.push("6783/tcp", "6783-6784/udp");
  exposed.push("30000-32767/tcp", "30000-32767/udp", ...spec.ports);
  return { exposed: [...new Set(exposed)], local };
}
