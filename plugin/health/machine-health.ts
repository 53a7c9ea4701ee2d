/** Reads a machine's health in one command, which changes nothing. */
import type { ClusterNode } from "../cluster/cluster.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import {
  type EtcdMember,
  hasStackedEtcd,
  listMembers,
  localEtcdctl,
  parseMembers,
  whyUnasked,
} from "../kubeadm/etcd.js";
import { isKubewrightError } from "../errors.js";
import { checkApi } from "../kubeadm/control-plane.js";
import { type Membership, membershipIn, printMembership, STATE } from "../kubeadm/membership.js";
import { parseFiles, PKI, printFiles } from "../kubeadm/pki.js";
import { lines, sh } from "../ssh/shell.js";
import { X509Certificate } from "node:crypto";
import { nodeUnits } from "../kubeadm/node-kinds.js";
import { parseRenewalState, printRenewalState, type RenewalState } from "./renewal.js";

export interface MachineHealth {
  /** Whether it has our marker and the Kubernetes programs. A rebuilt machine has neither. */
  prepared: boolean;
  membership: Membership;
  /** Units that should run, and do not. */
  stopped: string[];
  /** Pods run there, as they do without a kubelet, or their volumes are on its disk. A reset would destroy them. */
  hasPods: boolean;
  /** Masters only. */
  apiReady?: boolean;
  etcd?: EtcdMember[];
  /** Why etcd could not be asked, which says nothing of its health. */
  etcdUnasked?: string;
  certificateDaysLeft?: number;
  renewal?: RenewalState;
  snapshotAgeSeconds?: number;
}

export type HealthReading = MachineHealth | { unreachable: string };

const CERTIFICATES = [
  "ca.crt",
  "apiserver.crt",
  "apiserver-kubelet-client.crt",
  "front-proxy-client.crt",
  "etcd/server.crt",
];

/** A probe of a dead machine takes seconds, and the steps of a heal each ask. They share an answer of this age. */
const SILENCE_MS = 10_000;
const silent = new Map<string, string>();

async function probeForHealth({ cluster: { ctx }, host }: ClusterNode): Promise<string | undefined> {
  const key = `${ctx.executionId} ${host.address}`;
  if (silent.has(key)) return silent.get(key);
  const began = performance.now();
  const fault = await host.probe();
  // A refusal comes at once, and may be that of an sshd that is restarting.
  if (fault && ctx.workflow === "heal" && performance.now() - began > 1000) {
    silent.set(key, fault);
    setTimeout(() => silent.delete(key), SILENCE_MS).unref();
  }
  return fault;
}

export async function readHealth(node: ClusterNode): Promise<HealthReading> {
  const { cluster, member, host } = node;
  const isMaster = member.role === "master";
  // A service of our own may be between two runs for a moment.
  const script = lines([
    sh`if grep -qsF ${cluster.record.id} /etc/kubewright/marker.json && command -v kubeadm kubelet >/dev/null; then echo prepared; fi
      ${printMembership}
      if grep -qsE 'kubepods.*pod[0-9a-f]{8}' /proc/[0-9]*/cgroup || [ -n "$(ls /var/lib/kubelet/pods 2>/dev/null)" ]; then echo has-pods; fi
      for unit in ${nodeUnits(node)}; do
        case "$unit:$(systemctl is-active "$unit" || true)" in *:active | kubewright-*:activating) ;; *) echo "stopped $unit" ;; esac
      done`,
    isMaster &&
      sh`${localKubectl(member)}
        echo "now $(date +%s)"
        ${printFiles(PKI, CERTIFICATES)}
        ${printRenewalState}
        find ${STATE}/snapshots -name '*.db' -printf 'snapshot %T@\n' 2>/dev/null || true
        if ${checkApi} >/dev/null 2>&1; then echo api-ready; fi`,
    isMaster && hasStackedEtcd(cluster) && sh`${localEtcdctl}; ${listMembers}`,
  ]);
  const unreachable = await probeForHealth(node);
  if (unreachable) return { unreachable };
  try {
    return parseHealth(await host.run("look at its health", script, { timeoutSeconds: 90 }), isMaster);
  } catch (error) {
    if (isKubewrightError(error)) return { unreachable: error.problem.message };
    throw error;
  }
}

export function readHealthOfEach(nodes: ClusterNode[]): Promise<{ node: ClusterNode; health: HealthReading }[]> {
  return Promise.all(nodes.map(async (node) => ({ node, health: await readHealth(node) })));
}

function parseHealth(output: string, isMaster: boolean): MachineHealth {
  const values = (key: string): string[] =>
    [...output.matchAll(new RegExp(`^${key} ?(.*)$`, "gm"))].map(([, rest = ""]) => rest);
  const common = {
    prepared: values("prepared").length > 0,
    membership: membershipIn(output),
    stopped: values("stopped"),
    hasPods: values("has-pods").length > 0,
  };
  if (!isMaster) return common;
  const now = Number(values("now")[0]);
  const ends = Object.values(parseFiles(output))
    .filter((pem) => pem.includes("END CERTIFICATE"))
    .map((pem) => Date.parse(new X509Certificate(pem).validTo) / 1000);
  const apiReady = values("api-ready").length > 0;
  const snapshots = values("snapshot").map(Number);
  return {
    ...common,
    apiReady,
    renewal: parseRenewalState(output),
    etcd: parseMembers(output),
    etcdUnasked: whyUnasked(output, apiReady),
    certificateDaysLeft: ends.length > 0 ? Math.floor((Math.min(...ends) - now) / 86_400) : undefined,
    snapshotAgeSeconds: snapshots.length > 0 ? Math.max(0, Math.round(now - Math.max(...snapshots))) : undefined,
  };
}
