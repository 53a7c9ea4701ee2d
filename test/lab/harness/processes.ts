import { onHost } from "../../../lab/hosts/shell.js";
import { nameOf } from "../../../lab/system/layout.js";

/** Not the scheduler or the controller manager: on a busy machine they lose their lease and end by themselves. */
const PROGRAMS = ["containerd", "kubelet", "etcd", "kube-apiserver", "kube-proxy", "coredns", "keepalived", "traefik"];

/**
 * Maps "node1 kubelet" to the pid and start time of the oldest such process; younger ones are short-lived forks.
 * Two equal snapshots mean that nothing restarted between them.
 */
export async function processIdentities(hosts: number[], programs = PROGRAMS): Promise<Record<string, string>> {
  // The kernel keeps 15 characters of a process's name.
  const script = `for name in ${programs.join(" ")}; do
    if pid=$(pgrep --oldest --exact "\${name:0:15}"); then echo "$name $pid@$(cut -d ' ' -f 22 /proc/$pid/stat)"; fi
  done`;
  const identities: Record<string, string> = {};
  for (const host of hosts) {
    for (const [, program, identity = ""] of (await onHost(host, script)).matchAll(/^(\S+) (\S+)$/gm)) {
      identities[`${nameOf(host)} ${program}`] = identity;
    }
  }
  return identities;
}
