/** Gives each kubelet a serving certificate from the cluster's CA, so that metrics-server can verify it. */
import { X509Certificate } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { Sharing } from "../async/sharing.js";
import { pollFor } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { Member } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { applySet } from "../kubernetes/applied/apply.js";
import { attemptOnMaster, localKubectl } from "../kubernetes/kubectl.js";
import { hasMetrics } from "../settings/services.js";
import type { Result } from "../ssh/host.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { addressesOf, approveRequests, installApprover, knownMachinesSet } from "./approver.js";
import { syncFiles } from "../host/system/files.js";
import { KUBELET_ARGS_FILE, kubeletFiles } from "./node-files.js";

const SIGNING_SECONDS = 180;

/** Prints `serving` with the certificate, if there is one. Its key is in the same file, and is left out. */
export function printServingCertificate({ pool }: ClusterNode): Script {
  const file = `${pool.settings.kubeletArgs["cert-dir"] ?? "/var/lib/kubelet/pki"}/kubelet-server-current.pem`;
  return sh`if [ -e ${file} ]; then
  echo "serving $(sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/{/END/q;/BEGIN/!p}' ${file} | tr -d '\n')"
fi`;
}

export function hasServingCertificate(member: Member, answers: Answers): boolean {
  try {
    const certificate = new X509Certificate(Buffer.from(answers.text("serving"), "base64"));
    return Date.parse(certificate.validTo) > Date.now() && addressesOf(member).every((ip) => certificate.checkIP(ip));
  } catch {
    return false;
  }
}

const publications = new Sharing<void>();
const approvals = new Sharing<Result>();

/** Machines come and go side by side, so the record is read again after each write. */
export async function publishKnownMachines(cluster: Cluster): Promise<void> {
  if (!hasMetrics(cluster.settings)) return;
  await publications.ask(cluster.ctx.executionId, async () => {
    for (let published; ;) {
      await cluster.refresh();
      const set = knownMachinesSet(cluster);
      if (isDeepStrictEqual(set, published)) return;
      await applySet(cluster, (published = set));
    }
  });
}

/** A master approves on itself, because during an update the others may not have openssl yet. */
function approve({ cluster, member, host }: ClusterNode): Promise<Result> {
  const step = "approve the kubelets' certificates";
  if (member.role === "master") return host.attempt(step, lines([localKubectl(member), approveRequests]));
  return approvals.ask(cluster.ctx.executionId, () => attemptOnMaster(cluster, step, approveRequests));
}

/** Until this has returned, `kubectl logs` and `exec` do not reach the node. The machine must be published as known. */
export async function awaitServingCertificate(node: ClusterNode): Promise<void> {
  const { cluster, member, host } = node;
  const isSigned = async (): Promise<boolean> => {
    const output = await host.run("look at the kubelet's certificate", printServingCertificate(node));
    return hasServingCertificate(member, new Answers(output));
  };
  let why = "Its kubelet has asked for none.";
  const signed = await pollFor(cluster.ctx.signal, SIGNING_SECONDS, async () => {
    if (await isSigned()) return true;
    // Two masters may approve one request at the same moment, so a failure only counts once the time is up.
    const { code, stdout, stderr } = await approve(node);
    const verdictOn = (word: string): string | undefined =>
      new Answers(stdout)
        .all(word)
        .findLast((line) => line.startsWith(`${member.name} `))
        ?.slice(member.name.length + 1);
    if (code !== 0) why = `The approval failed: ${lastLines(redact(stderr), 2)}`;
    else if (verdictOn("approved")) why = "Its request was approved, and the controller manager has not signed it.";
    else if (verdictOn("refused")) why = `The approver refused the request ${verdictOn("refused")}.`;
    return false;
  });
  if (signed) return;
  throw new KubewrightError({
    code: "kubelet-certificate-missing",
    host: member.address,
    message: `Its kubelet has no serving certificate, which metrics needs. ${why}`,
    advice: "See `kubectl get csr`, and `journalctl -u kubelet` on the machine. Then run the command again.",
  });
}

/** For a node that has started. */
export async function certifyKubelet(node: ClusterNode): Promise<void> {
  if (!hasMetrics(node.cluster.settings)) return;
  // An update passes over a node that is stopped or half installed, so `metrics` may be new to its kubelet.
  const catchUp = sh`if ! grep -qsF rotate-server-certificates ${KUBELET_ARGS_FILE}; then
${syncFiles(kubeletFiles(node))}
fi`;
  await node.host.run("prepare for metrics", lines([catchUp, node.member.role === "master" && installApprover(node)]));
  await awaitServingCertificate(node);
}
