/** Whether a machine is in the cluster. kubeadm writes its files early, so only our file `joined` proves that it finished. */
import type { ClusterNode } from "../cluster/cluster.js";
import type { ClusterRecord } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { describeOwner, markerPath, parseMarker, printMarker } from "../host/system/marker.js";
import { awaitRunningStep } from "../ssh/host.js";
import { type Script, sh } from "../ssh/shell.js";
import { caHash, parseFiles, PKI, printFiles } from "./pki.js";

export const STATE = "/var/lib/kubewright";
export const JOINED = `${STATE}/joined`;
/** Checksums of the files that kubeadm wrote, for finding edits by hand. */
export const GENERATED = `${STATE}/generated.sha256`;

/** Exists from the start of `kubeadm init` until it has finished. While it does, the machine holds no cluster's data. */
export const INITIALISING = `${STATE}/initialising`;

export type Membership = "member" | "half-joined" | "outside";

export const recordGenerated: Script = sh`mkdir -p ${STATE}
  for file in /var/lib/kubelet/config.yaml /etc/kubernetes/manifests/kube-*.yaml /etc/kubernetes/manifests/etcd.yaml; do
    [ ! -f "$file" ] || sha256sum "$file"
  done >${GENERATED}`;

export const markJoined: Script = sh`${recordGenerated}; rm -f ${INITIALISING}; echo 1 >${JOINED}; sync ${STATE} ${JOINED} /etc/kubernetes/kubelet.conf || true`;

/** Prints `member`, `half-joined` or `outside` on a line. etcd's data is a trace of a join only on a master. */
export const printMembership: Script = sh`if [ -e ${JOINED} ] && [ -s /etc/kubernetes/kubelet.conf ]; then echo member
  elif [ -e ${JOINED} ] || [ -n "$(find /etc/kubernetes -type f ! -name '.*' 2>/dev/null | head -n 1)" ]; then echo half-joined
  elif [ -d /var/lib/etcd/member ] && grep -qs '"role": *"master"' ${markerPath}; then echo half-joined
  else echo outside; fi`;

/** Why the machine is not this cluster's to change. Until the cluster has a CA, only the marker can tell. */
function foreignness({ id, caHashes }: ClusterRecord, output: string): string | undefined {
  const answers = new Answers(output);
  const marker = parseMarker(answers.text("marker"));
  if (marker && marker.cluster !== id) return describeOwner(marker);
  const ca = parseFiles(output)["ca.crt"];
  if (!ca?.includes("END CERTIFICATE")) return undefined;
  const ours = caHashes.length > 0 ? caHashes.includes(caHash(ca)) : answers.has("marker");
  return ours ? undefined : "This machine holds the CA of another cluster.";
}

/** Waits for a step that an earlier run left behind. Refuses a machine of another cluster. */
export async function readMembership({ cluster, host }: ClusterNode): Promise<Membership> {
  const script = sh`${awaitRunningStep}
    ${printMembership}
    ${printMarker}
    ${printFiles(PKI, ["ca.crt"])}`;
  const output = await host.run("look at its membership", script, { timeoutSeconds: 900 });
  const message = foreignness(cluster.record, output);
  if (!message) return membershipIn(output);
  throw new KubewrightError({
    code: "foreign-cluster",
    host: host.address,
    message,
    advice:
      "It was left untouched. If that cluster is no longer needed, uninstall it or run `kubeadm reset` there. " +
      "To uninstall this one without the machine, add --ignore-failure.",
  });
}

export function membershipIn(output: string): Membership {
  return (/^(member|half-joined|outside)$/m.exec(output)?.[1] ?? "half-joined") as Membership;
}
