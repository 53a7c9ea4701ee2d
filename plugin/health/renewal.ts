/** What `status` says of the certificates' renewal. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { Answers } from "../host/system/answers.js";
import { PKI } from "../kubeadm/pki.js";
import { readSecret, secretName } from "../secrets/cluster-secrets.js";
import { redact } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import { OUTCOME } from "../kubeadm/renewal-steps.js";
import { isDue, secondsLeftOf } from "../kubeadm/stored-kubeconfig.js";
import { printTimerState, renewsItself } from "../kubeadm/renewal-timer.js";
import { RENEWAL_TIMER } from "../kubeadm/timers.js";

/** A person has to ask the CA's owner, which takes longer than a command. */
const EXTERNAL_CA_DAYS = 60;
const WARNING_DAYS = 30;

export interface RenewalState {
  timerIsOff: boolean;
  hasExternalCa: boolean;
  failure?: string;
  /** Why a renewal that is due has not been done. */
  delay?: string;
}

export const printRenewalState: Script = sh`${printTimerState}
sed 's/^/renewal_/' ${OUTCOME} 2>/dev/null || :
for ca in ca front-proxy-ca; do [ ! -e ${PKI}/"$ca.crt" ] || [ -e ${PKI}/"$ca.key" ] || echo "external_ca $ca"; done`;

export function parseRenewalState(output: string): RenewalState {
  const answers = new Answers(output);
  return {
    timerIsOff: answers.has("renewal_timer"),
    hasExternalCa: answers.has("external_ca"),
    failure: redact(answers.text("renewal_failed")) || undefined,
    delay: answers.text("renewal_deferred") || undefined,
  };
}

export interface RenewalReport {
  failed: boolean;
  kubeconfigDaysLeft?: number;
  warnings: string[];
}

interface Reading {
  node: ClusterNode;
  health: { renewal?: RenewalState; certificateDaysLeft?: number } | { unreachable: string };
}

export async function renewalReport(cluster: Cluster, readings: Reading[]): Promise<RenewalReport> {
  const masters = readings.flatMap(({ node, health }) =>
    "unreachable" in health || !health.renewal || !node.member.joined
      ? []
      : { node, address: node.member.address, days: health.certificateDaysLeft ?? Infinity, ...health.renewal },
  );
  const untimed = masters.filter(({ node, timerIsOff }) => timerIsOff && renewsItself(node));
  const warnings = [
    ...masters.flatMap(({ address, failure, delay }) => [
      failure &&
        `The renewal of the certificates failed on ${address}. ${failure} See \`journalctl -u ${RENEWAL_TIMER.name}\` there.`,
      delay && `The certificates of ${address} are due, but their renewal has to wait. ${delay}`,
    ]),
    untimed.length > 0 &&
      `No timer renews the certificates of ${untimed.map(({ address }) => address).join(", ")}. An update sets it.`,
    masters.some(({ days, hasExternalCa }) => days < WARNING_DAYS && !hasExternalCa) &&
      `Certificates expire within ${WARNING_DAYS} days. Run: kubewright renew-certificates`,
    masters.some(({ days, hasExternalCa }) => days < EXTERNAL_CA_DAYS && hasExternalCa) &&
      `Certificates expire within ${EXTERNAL_CA_DAYS} days, and their CA is external. Put new ones from it on each master, then run: kubewright renew-certificates`,
  ];
  const kubeconfig = cluster.record.initialised ? await readSecret(cluster, "kubeconfig") : undefined;
  const left = secondsLeftOf(kubeconfig);
  const days = left === undefined ? undefined : Math.floor(left / 86_400);
  if (days !== undefined && isDue(cluster, kubeconfig)) {
    const isRenewed = masters.some((master) => master.days > days || (renewsItself(master.node) && !master.timerIsOff));
    const when = days < 0 ? "has expired" : `expires within ${days + 1} ${days === 0 ? "day" : "days"}`;
    const secret = `The secret ${secretName(cluster, "kubeconfig")} ${when}, and so do the copies made of it.`;
    if (isRenewed) warnings.push(`${secret} An update stores the one that the masters have renewed.`);
    else if (cluster.settings.existing && days < WARNING_DAYS) warnings.push(`${secret} Store a new one.`);
  }
  return {
    failed: masters.some(({ failure }) => failure),
    kubeconfigDaysLeft: days,
    warnings: warnings.filter((warning) => typeof warning === "string"),
  };
}
