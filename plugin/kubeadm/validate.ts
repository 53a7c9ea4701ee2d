/** Has a machine's own kubeadm judge the documents that this cluster's nodes would get. It changes nothing. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import type { Member } from "../cluster/record.js";
import type { Ticket } from "./ticket.js";
import { KubewrightError } from "../errors.js";
import { API_PORT } from "../settings/ranges.js";
import { lastLines, redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import { initDocuments, joinConfiguration } from "./config.js";
import { toYaml } from "../settings/kubeadm-documents.js";

/** A ticket that only has the right form. No machine joins with it. */
const SAMPLE_TICKET: Ticket = {
  endpoint: { host: "localhost", port: API_PORT },
  token: `${"0".repeat(6)}.${"0".repeat(16)}`,
  caHashes: [`sha256:${"0".repeat(64)}`],
};
const MACHINES_TO_ASK = 3;

/** kubeadm's words, without its log lines and the names of its Go types. */
export function validationReason(stderr: string): string {
  const lines = redact(stderr)
    .split("\n")
    .filter((line) => line.trim() && !/^[IW]\d{4} |stack trace/.test(line));
  return lastLines(lines.join("\n"), 8)
    .replace(/^error: /, "")
    .replace(/error unmarshaling configuration schema\.GroupVersionKind\{[^}]*Kind:"(\w+)"\}/g, "$1")
    .replace(/strict decoding error: |json: /g, "");
}

/** Returns false if the machine has no kubeadm of the cluster's release to ask. */
export async function validateOn(node: ClusterNode): Promise<boolean> {
  const { cluster, host } = node;
  const { existing, kubernetes_version: version } = cluster.settings;
  const documents = [...(existing ? [] : initDocuments(node)), joinConfiguration(node, SAMPLE_TICKET)];
  const step = "validate the configuration";
  const script = sh`case $(kubeadm version -o short 2>/dev/null) in ${`v${version.replace(/\d+$/, "")}`}*) ;; *) exit 0 ;; esac
    printf %s ${toYaml(documents)} | kubeadm config validate --config /dev/stdin >/dev/null
    echo valid`;
  const { code, stdout, stderr } = await host.attempt(step, script);
  if (code === 0) return stdout.includes("valid");
  throw new KubewrightError({
    code: "bad-setting",
    host: host.address,
    step,
    message: `kubeadm refuses the configuration: ${validationReason(stderr)}`,
    advice: "Correct kubeadm_config or the extra arguments. The cluster was not changed.",
    input: "kubeadm_config",
  });
}

/**
 * Asks the first of a few machines that can tell, masters before workers. New machines may have no kubeadm yet, so
 * each is asked again before its own `kubeadm init` or `join`.
 */
export async function validateConfiguration(cluster: Cluster, newcomers: Record<string, Member> = {}): Promise<void> {
  const nodes = Object.entries({ ...cluster.record.machines, ...newcomers })
    .flatMap(([hostId, member]) => cluster.node(hostId, member) ?? [])
    .sort((a, b) => a.member.role.localeCompare(b.member.role));
  const joined = nodes.filter(({ member }) => member.joined);
  for (const node of joined.length > 0 ? joined.slice(0, MACHINES_TO_ASK) : nodes.slice(0, 1)) {
    if (!(await node.host.probe()) && (await validateOn(node))) return;
  }
}
