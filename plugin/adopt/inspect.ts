/** Reads from each listed machine which cluster it is in, and in which role. It changes nothing. */
import { X509Certificate } from "node:crypto";
import type { Cluster } from "../cluster/cluster.js";
import type { Role } from "../cluster/record.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { isKubewrightError } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { type InterfaceAddress, readFacts } from "../host/checks/facts.js";
import { identify, type Identity } from "../host/checks/identity.js";
import type { Marker } from "../host/system/marker.js";
import { fileListPath } from "../host/packages/survey.js";
import { INITIALISING, JOINED, type Membership, membershipIn, printMembership } from "../kubeadm/membership.js";
import { caHash, parseFiles, PKI, printFiles } from "../kubeadm/pki.js";
import type { Machine } from "../settings/machine.js";
import { sh } from "../ssh/shell.js";
import { printVirtualIps } from "../endpoints/virtual-ip.js";
import type { Pool } from "../cluster/pools.js";

interface Listing {
  machine: Pick<Machine, "address" | "nodeName" | "nodeAddress">;
  pool: string;
  role: Role;
}

export interface ReachableMachine extends Listing {
  /** With the name under which its kubelet logs in, which `kubeadm join --node-name` may have chosen. */
  identity: Identity;
  interfaces: InterfaceAddress[];
  marker?: Marker | "unreadable";
  membership: Membership;
  /** Of the CA that it trusts, if it has one. */
  caHash?: string;
  kubeletVersion?: string;
  /** Whether kubewright has configured its containerd. */
  prepared: boolean;
  /** Whether its kubelet is switched off, as the stop workflow leaves it. */
  stopped: boolean;
  /** Where its own API server listens, if it has one. */
  api?: { address: string; port: number };
  /** The addresses in our keepalived configuration. */
  virtualIps: string[];
  /** Whether our `kubeadm init` has begun on it and has not finished. */
  initialising?: boolean;
}

export type ListedMachine = ReachableMachine | (Listing & { unreachable: string });

// The kubelet's file also holds its key, which stays on the machine.
const script = sh`${printMembership}
  ${printFiles(PKI, ["ca.crt"])}
  printf 'file kubelet.crt '
  sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' /var/lib/kubelet/pki/kubelet-client-current.pem 2>/dev/null | base64 | tr -d '\n'; echo
  if [ -e ${fileListPath} ]; then echo prepared yes; fi
  systemctl -q is-enabled kubelet 2>/dev/null || systemctl -q is-active kubelet || echo stopped yes
  if [ -e ${INITIALISING} ] && [ ! -e ${JOINED} ]; then echo initialising yes; fi
  ${printVirtualIps}
  sed -nE 's/^ *- "?--(advertise-address|secure-port)=([^"]*).*/\1 \2/p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null || true`;

const whole = (pem = ""): string | undefined => (pem.includes("END CERTIFICATE") ? pem : undefined);

/** The pool need not be in the blueprint any more. */
export async function inspectMachine(
  cluster: Cluster,
  pool: Pick<Pool, "name" | "role">,
  machine: Machine,
): Promise<ListedMachine> {
  const listed = { machine, pool: pool.name, role: pool.role };
  const host = cluster.host(machine.address);
  try {
    await host.probe({ strict: true });
    const facts = await readFacts(host);
    const output = await host.run("look at its place in the cluster", script, { timeoutSeconds: 120 });
    const answers = new Answers(output);
    const files = parseFiles(output);
    const [ca, kubelet] = [whole(files["ca.crt"]), whole(files["kubelet.crt"])];
    const name = kubelet && /^CN=system:node:(.+)$/m.exec(new X509Certificate(kubelet).subject)?.[1];
    const address = answers.text("advertise-address");
    return {
      ...listed,
      identity: {
        ...identify(machine, facts, hostSpec(cluster, { ...cluster.pools[0]!, ...pool })),
        ...(name && { name }),
      },
      interfaces: facts.interfaces,
      marker: facts.marked ? (facts.marker ?? "unreadable") : undefined,
      membership: membershipIn(output),
      caHash: ca && caHash(ca),
      kubeletVersion: facts.versions.kubelet,
      prepared: answers.has("prepared"),
      stopped: answers.has("stopped"),
      api: address ? { address, port: answers.number("secure-port") } : undefined,
      initialising: answers.has("initialising"),
      virtualIps: answers.all("virtual_ip"),
    };
  } catch (error) {
    if (!isKubewrightError(error)) throw error;
    return { ...listed, unreachable: error.problem.message };
  }
}

export function inspectListedMachines(cluster: Cluster): Promise<ListedMachine[]> {
  return Promise.all(
    cluster.pools.flatMap((pool) => pool.machines.map((machine) => inspectMachine(cluster, pool, machine))),
  );
}

export function isReachable(entry: ListedMachine): entry is ReachableMachine {
  return !("unreachable" in entry);
}

export const markersOf = (inspected: ReachableMachine[]): Marker[] =>
  inspected.flatMap(({ marker }) => (typeof marker === "object" ? marker : []));
