/** What a restore finds on the machines, before it changes any. */
import type { Cluster } from "../cluster/cluster.js";
import { ADMIN_CONF } from "../kubernetes/kubectl.js";
import { isKubewrightError, unlessFails } from "../errors.js";
import { listMembers, localEtcdctl, parseMembers, whyUnasked } from "../kubeadm/etcd.js";
import { Answers } from "../host/system/answers.js";
import { type Marker, parseMarker, printMarker } from "../host/system/marker.js";
import { JOINED, type Membership, membershipIn, printMembership } from "../kubeadm/membership.js";
import { API_PORT } from "../settings/ranges.js";
import { awaitRunningStep } from "../ssh/host.js";
import { lines, sh } from "../ssh/shell.js";
import { findData } from "../kubeadm/etcd-data.js";
import { MANIFESTS, printVersion } from "../kubeadm/master-files.js";

export interface Inspection {
  marker?: Marker;
  membership: Membership;
  /** By its own clock, in seconds. */
  joinedAt: number;
  /** Of its API server, or else of its kubelet. */
  version: string;
  hasData: boolean;
  hasQuorum: boolean;
  /** Why its etcd, which runs, could not be asked. */
  etcdUnasked?: string;
  /** Its kubelet neither runs nor starts at boot, and no etcd runs. */
  isFenced: boolean;
}

/** By address. A machine that is gone has no entry. */
export type Inspections = Map<string, Inspection>;

const inspectScript = sh`${printMarker}
${printMembership}
stat -c 'joined %Y' ${JOINED} 2>/dev/null || true
${printVersion} 2>/dev/null || true
kubelet --version 2>/dev/null | sed -n 's/^Kubernetes v\([0-9.]*[0-9]\).*/version \1/p'
${findData}
if [ -s "$data/member/snap/db" ] && [ -n "$image" ]; then echo data yes; fi
${localEtcdctl}; { ${listMembers}; } || true
systemctl -q is-active kubelet || systemctl -q is-enabled kubelet 2>/dev/null || find_etcd >/dev/null || echo fenced yes
api=$(sed -n 's/^ *- --advertise-address=//p' ${MANIFESTS}/kube-apiserver.yaml 2>/dev/null || true)
case $api in *:*) api="[$api]" ;; esac
if [ -n "$api" ] && NO_PROXY='*' kubectl --kubeconfig ${ADMIN_CONF} --server "https://$api:"${API_PORT} get --request-timeout 4s --raw /readyz >/dev/null 2>&1; then
  echo api ready
fi`;

function parseInspection(output: string): Inspection {
  const answers = new Answers(output);
  return {
    marker: parseMarker(answers.text("marker")),
    membership: membershipIn(output),
    joinedAt: answers.number("joined"),
    version: answers.text("version"),
    hasData: answers.has("data"),
    hasQuorum: answers.has("api") || parseMembers(output).some((member) => member.healthy),
    etcdUnasked: whyUnasked(output, false),
    isFenced: answers.has("fenced"),
  };
}

async function inspectEach(
  addresses: string[],
  ask: (address: string) => Promise<string | undefined>,
): Promise<Inspections> {
  const outputs = await Promise.all(addresses.map(ask));
  return new Map(
    addresses.flatMap((address, index) => (outputs[index] ? [[address, parseInspection(outputs[index])]] : [])),
  );
}

const STEP = "look at the machine";

/**
 * A machine that answers but refuses us is not gone: it may be running the old cluster, so that is an error. With
 * `quick`, a machine gets one short try, and a step that still runs there is not waited for.
 */
export function inspectMachines(cluster: Cluster, addresses: string[], { quick = false } = {}): Promise<Inspections> {
  return inspectEach(addresses, async (address) => {
    const host = cluster.host(address);
    if (quick) return (await host.probe({ strict: true })) ? undefined : host.run(STEP, inspectScript);
    let reason = "";
    // It asks twice, so that one lost packet does not get a machine replaced.
    for (let attempt = 0; attempt < 2; attempt++) {
      try {
        return await host.run(STEP, lines([awaitRunningStep, inspectScript]));
      } catch (error) {
        if (!isKubewrightError(error, "ssh-unreachable")) throw error;
        reason = error.problem.message;
      }
    }
    cluster.ctx.logger.warn(`${address} counts as gone: ${reason}`);
    return undefined;
  });
}

/** Inspects machines that may be somebody else's by now. One that refuses the login counts as gone. */
export function inspectUnlisted(cluster: Cluster, addresses: string[]): Promise<Inspections> {
  return inspectEach(addresses, async (address) => {
    const host = cluster.host(address);
    return (await host.probe()) ? undefined : unlessFails(host.run(STEP, inspectScript));
  });
}
