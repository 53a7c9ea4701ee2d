/** Drift and update of what `metrics` needs on a node: its kubelet's certificate, and on a master the approver. */
import type { ClusterNode } from "../cluster/cluster.js";
import { checkCanProvide } from "../host/readiness.js";
import { provideNeeds } from "../host/software.js";
import type { Answers } from "../host/system/answers.js";
import { diffFiles } from "../host/system/files.js";
import { APPROVER_UNIT, approverFiles, installApprover } from "../kubeadm/approver.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import {
  awaitServingCertificate,
  hasServingCertificate,
  printServingCertificate,
} from "../kubeadm/serving-certificates.js";
import { hasMetrics } from "../settings/services.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { type Step, stepIf } from "./drift.js";
import { APPROVER_TIMER, removeTimer } from "../kubeadm/timers.js";

/** A part of the node's one look for drift. */
export function printServingState(node: ClusterNode): Script {
  if (!hasMetrics(node.cluster.settings)) return sh`[ ! -e ${APPROVER_TIMER.timerFile} ] || echo approver unwanted`;
  return lines([
    printServingCertificate(node),
    node.member.role === "master" &&
      sh`${diffFiles(approverFiles(node))}
        systemctl -q is-active ${APPROVER_UNIT} && systemctl -q is-enabled ${APPROVER_UNIT} || echo approver stopped
        command -v openssl >/dev/null || echo lacks openssl`,
  ]);
}

/** These come before the kubelet's restart. */
export async function approverSteps(node: ClusterNode, answers: Answers): Promise<Step[]> {
  const { cluster, pool, host } = node;
  if (answers.text("approver") === "unwanted")
    return stepIf(["remove the certificate approver"], () =>
      host.run("remove the approver's timer", removeTimer(APPROVER_TIMER)),
    );
  const isStale =
    answers.has("approver") || approverFiles(node).some(({ path }) => answers.all("changed").includes(path));
  const install = stepIf(isStale ? ["set the certificate approver"] : [], () =>
    host.run("set the approver's timer", installApprover(node)),
  );
  if (!answers.all("lacks").includes("openssl")) return install;
  const whole = hostSpec(cluster, pool);
  const spec = { ...whole, needs: { ...whole.needs, packages: ["openssl"], configFiles: [] } };
  await checkCanProvide(cluster.ctx, [{ host, spec }]);
  return [...stepIf(["install openssl"], () => provideNeeds(cluster.ctx, host, spec)), ...install];
}

/** This follows the kubelet's restart, at which it asks for the certificate. */
export function servingCertificateSteps(node: ClusterNode, answers: Answers): Step[] {
  const isDue = hasMetrics(node.cluster.settings) && !hasServingCertificate(node.member, answers);
  return stepIf(isDue ? ["approve its kubelet's serving certificate"] : [], () => awaitServingCertificate(node));
}
