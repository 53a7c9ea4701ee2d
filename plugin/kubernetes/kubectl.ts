/** Talks to Kubernetes with the kubectl of a healthy master. */
import { isKubewrightError, KubewrightError, unlessFails } from "../errors.js";
import { apiUrl } from "../settings/ranges.js";
import type { Host, Result } from "../ssh/host.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { joinedMasters, type Member, membersOf } from "../cluster/record.js";
import { pollFor } from "../async/wait.js";

export const ADMIN_CONF = "/etc/kubernetes/admin.conf";

export interface ControlOptions {
  /** How long to wait for an API server that answers. With 0, each master is asked once. */
  patienceSeconds?: number;
  timeoutSeconds?: number;
  /** A master that must not be asked. */
  except?: string;
}

/** The errors of an API server that is starting, stopping or without a leader. At its start it refuses even the admin. */
const PASSING = new RegExp(
  [
    "connection to the server .* was refused|Unable to connect to the server|connect: connection refused",
    "connection reset|http2: |unexpected EOF|TLS handshake timeout|Client\\.Timeout|context deadline exceeded",
    "etcdserver: |ServiceUnavailable|\\(Timeout\\)|TooManyRequests|unable to handle the request|apiserver not ready",
    'forbidden: User "kubernetes-admin"|^kubewright: no API server',
  ].join("|"),
  "m",
);

/** When each machine last gave an answer. Only a hint, which saves waiting for a dead master again and again. */
const answeredAt = new Map<string, number>();

/** Makes `kubectl` in a script speak, as the admin, to that master's own API server. */
export function localKubectl({ nodeAddress }: Member): Script {
  return sh`kubectl() { NO_PROXY='*' command kubectl --kubeconfig ${ADMIN_CONF} --server ${apiUrl(nodeAddress)} --cache-dir /var/cache/kubewright "$@"; }`;
}

/** False for workers that joined a cluster made elsewhere with a join command alone. */
export async function hasControl(cluster: Cluster): Promise<boolean> {
  return !cluster.settings.existing || (await borrowedKubeconfig(cluster)) !== undefined;
}

function borrowedKubeconfig({ ctx, settings }: Cluster): Promise<string | undefined> {
  return ctx.secrets.get(`${settings.secret_prefix}kubeconfig`);
}

async function routes(cluster: Cluster, except?: string): Promise<{ host: Host; prelude: Script }[]> {
  if (!cluster.settings.existing) {
    const guard = sh`[ -e ${ADMIN_CONF} ] || { echo 'kubewright: no API server is set up here' >&2; exit 1; }`;
    return joinedMasters(cluster.record)
      .filter((master) => master.address !== except)
      .map((master) => ({ host: cluster.host(master.address), prelude: lines([guard, localKubectl(master)]) }));
  }
  // With no master of our own, a worker's kubectl has the kubeconfig in memory for the length of one command.
  const prelude = sh`command -v kubectl >/dev/null || { echo 'kubewright: no API server can be asked from here' >&2; exit 1; }
    KUBECONFIG=$(mktemp /run/kubewright-XXXXXX); export KUBECONFIG; trap 'rm -f "$KUBECONFIG"' EXIT
    printf %s ${(await borrowedKubeconfig(cluster)) ?? ""} >"$KUBECONFIG"`;
  return membersOf(cluster.record)
    .slice(0, 3)
    .map((member) => ({ host: cluster.host(member.address), prelude }));
}

/** Runs a script in which `kubectl` works, and returns its outcome. It may run more than once. */
export async function attemptOnMaster(
  cluster: Cluster,
  step: string,
  script: Script,
  { patienceSeconds = 120, timeoutSeconds, except }: ControlOptions = {},
): Promise<Result & { host: string }> {
  const failures = new Map<string, string>();
  const outcome = await pollFor(cluster.ctx.signal, patienceSeconds, async () => {
    const age = ({ host }: { host: Host }): number => Date.now() - (answeredAt.get(host.address) ?? 0);
    const candidates = (await routes(cluster, except)).sort((a, b) => age(a) - age(b));
    for (const candidate of candidates) {
      const { host, prelude } = candidate;
      try {
        const sshFault = candidates.length > 1 && age(candidate) > 5000 ? await host.probe() : undefined;
        const result = sshFault ? undefined : await host.attempt(step, lines([prelude, script]), { timeoutSeconds });
        if (result && (result.code === 0 || !PASSING.test(result.stderr))) {
          answeredAt.set(host.address, Date.now());
          return { ...result, host: host.address };
        }
        failures.set(host.address, sshFault ?? lastLines(redact(result?.stderr ?? ""), 1));
      } catch (error) {
        if (!isKubewrightError(error)) throw error;
        failures.set(host.address, error.problem.message);
      }
      answeredAt.delete(host.address);
    }
    await cluster.refresh();
    return undefined;
  });
  if (outcome) return outcome;
  throw new KubewrightError({
    code: "api-unavailable",
    step,
    message: ["No API server answers.", ...[...failures].map(([host, why]) => `  ${host}: ${why}`)].join("\n"),
    advice: "See `kubewright status`, and run `kubewright heal`.",
  });
}

export function failureOf(step: string, { host, stderr, stdout }: Result & { host: string }): KubewrightError {
  return new KubewrightError({
    code: "kubectl-failed",
    host,
    step,
    message: lastLines(redact(stderr || stdout), 12),
    advice: "Mend what Kubernetes reports, then run the command again.",
  });
}

/** Like `attemptOnMaster`, but returns standard output and throws on failure. */
export async function onMaster(
  cluster: Cluster,
  step: string,
  script: Script,
  options?: ControlOptions,
): Promise<string> {
  const outcome = await attemptOnMaster(cluster, step, script, options);
  if (outcome.code !== 0) throw failureOf(step, outcome);
  return outcome.stdout;
}

/** Reads a list from the API, such as `/api/v1/nodes`. A raw path spares kubectl its discovery. */
export async function listItems<T>(
  cluster: Cluster,
  step: string,
  path: string,
  options?: ControlOptions,
): Promise<T[]> {
  const text = await onMaster(cluster, step, sh`kubectl get --request-timeout 20s --raw ${path}`, options);
  return (JSON.parse(text) as { items: T[] | null }).items ?? [];
}

/** Returns undefined if no API server answers. */
export const unlessApiDown = <T>(asked: Promise<T>): Promise<T | undefined> => unlessFails(asked, "api-unavailable");

/** A command that prints the value as JSON, for a pipe into kubectl. printf is built in, so no command line shows it. */
export function printJson(value: unknown): Script {
  return sh`printf %s ${JSON.stringify(value)}`;
}
