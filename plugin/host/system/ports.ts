import type { HostSpec } from "./spec.js";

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
