/** Proves on each master that its API server encrypts Secrets, writes the audit log and reaches the OIDC provider. */
import { randomBytes } from "node:crypto";
import { pollFor } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { auditLogPath, POLICY_FILE, type Volume, volumeOf } from "../hardening/audit.js";
import { KEY_LOST, keyIsOnDisk, wantsEncryption } from "../hardening/encryption.js";
import { flagsIn, listAt } from "../hardening/flags.js";
import { ENCRYPTED_PREFIX } from "../hardening/keyring.js";
import { Answers } from "../host/system/answers.js";
import { clusterConfiguration } from "../kubeadm/config.js";
import { hasStackedEtcd, localEtcdctl } from "../kubeadm/etcd.js";
import { findSecrets } from "../kubeadm/stored-secrets.js";
import { localKubectl, printJson } from "../kubernetes/kubectl.js";
import type { Proof, ServiceCheck } from "../report.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";

interface Check {
  name: string;
  /** Whether the script looks at the probe Secret, whose name is `$name` and whose content is `$content`. */
  needsSecret: boolean;
  script: Script;
  judge(answers: Answers): Proof;
}

const passed = (detail: string): Proof => ({ result: "passed", detail });
const failed = (detail: string): Proof => ({ result: "failed", detail });

const SECRETS = "/api/v1/namespaces/kube-system/secrets";
/** The API server asks the provider every 10 s until it has an answer. */
const START_SECONDS = 45;

function encryptionCheck(cluster: Cluster): Check {
  const inEtcd = sh`${localEtcdctl}; ${findSecrets}
    stored=$(etcdctl get "$secrets"kube-system/"$name" --print-value-only | head -c 200 | tr -cd '[:alnum:]:-')
    case $stored in ${ENCRYPTED_PREFIX}*) echo stored encrypted ;; ?*) echo stored plain ;; esac`;
  // No master has a client for an external etcd, so the API server's own count must do.
  const byMetric = sh`kubectl get --raw /metrics | grep '^apiserver_storage_transformation_operations_total' |
    grep -F to_storage | grep -qF ${ENCRYPTED_PREFIX} && echo stored encrypted || echo stored plain`;
  const outcomes: Record<string, Proof> = {
    encrypted: passed("A new Secret was stored encrypted."),
    plain: failed("A new Secret was stored unencrypted. Update the cluster to finish turning encryption on."),
  };
  return {
    name: "encryption",
    needsSecret: true,
    script: lines([sh`${keyIsOnDisk} || echo key lost`, hasStackedEtcd(cluster) ? inEtcd : byMetric]),
    judge(answers) {
      if (answers.has("key")) return failed(`${KEY_LOST} Put it back before the API server restarts.`);
      return (
        outcomes[answers.text("stored")] ?? {
          result: "unknown",
          detail: "A new Secret could not be looked up in etcd.",
        }
      );
    },
  };
}

function auditCheck(cluster: Cluster, path: string): Check {
  const document = clusterConfiguration(cluster);
  const volume = volumeOf(path, listAt<Volume>(document, "apiServer.extraVolumes"));
  const log = volume
    ? `${volume.hostPath}/${path.slice(volume.mountPath.length)}`.replace(/\/+/g, "/").replace(/\/$/, "")
    : path;
  const { audit } = cluster.settings;
  // A policy of the user's need not log this request, or any in a long while.
  const mustBeLogged =
    flagsIn(document, "apiServer")["audit-policy-file"] === POLICY_FILE && audit && !audit.policy_file;
  return {
    name: "audit",
    needsSecret: true,
    script: sh`[ ! -f ${log} ] || echo log exists
      for round in $(seq ${mustBeLogged ? 10 : 1}); do
        sleep 0.2
        events=$(tail -c 20000000 ${log} 2>/dev/null | grep -aF "$name") && echo log names-it && break
      done
      case $events in *"$content"*) echo log holds-content ;; esac`,
    judge(answers) {
      const found = answers.all("log");
      if (found.includes("holds-content")) return failed(`${log} holds the content of a new Secret.`);
      if (found.includes("names-it")) return passed(`${log} records a new Secret, without its content.`);
      if (!found.includes("exists")) return failed(`There is no ${log}.`);
      return mustBeLogged ? failed(`${log} does not record a new Secret.`) : passed(`${log} is on the master's disk.`);
    },
  };
}

/** What the API server's reason for refusing a token without a real signature says of its link to the provider. */
export function judgeTokenReview(reason: string, issuer: string): Proof {
  if (reason.includes("failed to verify id token signature"))
    return passed(`The API server has the keys of ${issuer}.`);
  if (reason.includes("not initialized"))
    return failed(`The API server cannot use ${issuer}. Check oidc.issuer_url and oidc.ca_file.`);
  if (reason.includes("oidc:")) return failed(`The API server cannot check tokens of ${issuer}: ${redact(reason)}`);
  return failed(`The API server does not know the issuer ${issuer}.`);
}

/** The API server can find a signature wrong only if it has reached the provider and fetched its keys. */
function oidcCheck(cluster: Cluster): Check {
  const flags = flagsIn(clusterConfiguration(cluster), "apiServer");
  const issuer = flags["oidc-issuer-url"] ?? "";
  const encoded = (part: object): string => Buffer.from(JSON.stringify(part)).toString("base64url");
  const token = [
    encoded({ alg: flags["oidc-signing-algs"]?.split(",")[0] }),
    encoded({ iss: issuer, aud: flags["oidc-client-id"], sub: "kubewright-verify", exp: 2 ** 32 }),
    randomBytes(64).toString("base64url"),
  ].join(".");
  const review = { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", spec: { token } };
  return {
    name: "oidc",
    needsSecret: false,
    script: sh`reason=$(${printJson(review)} | kubectl create --validate=false -f - -o 'jsonpath={.status.error}')
      printf 'reason %s\n' "$reason"
      case $reason in *'not initialized'*)
        log=$(ls -t /var/log/pods/kube-system_kube-apiserver-*/kube-apiserver/*.log | head -n 1)
        grep -ao 'oidc authenticator: initializing plugin: .*' "$log" | tail -n 1 | cut -c41-500 | sed 's/^/cause /' ;;
      esac`,
    judge(answers) {
      const { result, detail } = judgeTokenReview(answers.text("reason"), issuer);
      return { result, detail: [detail, ...answers.all("cause").map(redact)].join("\n") };
    },
  };
}

function checksOf(cluster: Cluster): Check[] {
  const { settings } = cluster;
  const log = settings.audit && auditLogPath(settings);
  return [
    ...(wantsEncryption(cluster) ? [encryptionCheck(cluster)] : []),
    ...(log && log !== "-" ? [auditCheck(cluster, log)] : []),
    ...(settings.oidc.issuer_url ? [oidcCheck(cluster)] : []),
  ];
}

/** The probe Secret holds random bytes, and is deleted however the script ends. */
function createSecret(): Script {
  return sh`name=kubewright-verify-$(od -An -N6 -tx1 /dev/urandom | tr -d ' '); content=${randomBytes(18).toString("base64")}
    trap 'kubectl delete --request-timeout 10s --raw '${SECRETS}'/"$name" >/dev/null 2>&1 || :' EXIT; trap 'exit 1' HUP INT PIPE TERM
    printf '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"%s"},"data":{"probe":"%s"}}' "$name" "$content" |
      kubectl create --request-timeout 20s --raw ${SECRETS} -f - >/dev/null`;
}

/** All the checks take one command. */
async function runOn({ host, member }: ClusterNode, checks: Check[]): Promise<Proof[]> {
  const unknown = (detail: string): Proof[] => checks.map(() => ({ result: "unknown", detail }));
  const script = lines([
    localKubectl(member),
    checks.some(({ needsSecret }) => needsSecret) && createSecret(),
    ...checks.map((check) => check.script),
  ]);
  try {
    const { code, stdout, stderr } = await host.attempt("check the API server's hardening", script);
    return code === 0 ? checks.map((check) => check.judge(new Answers(stdout))) : unknown(lastLines(redact(stderr), 2));
  } catch (error) {
    if (!isKubewrightError(error)) throw error;
    return unknown(error.problem.message);
  }
}

/** For `kubewright verify`: one result for each part that is on, over all masters in service. */
export async function hardeningChecks(cluster: Cluster): Promise<ServiceCheck[]> {
  const masters = cluster.nodes("master").filter(({ member }) => member.joined && !member.maintenance);
  const checks = masters.length > 0 ? checksOf(cluster) : [];
  if (checks.length === 0) return [];
  const byMaster = await Promise.all(masters.map((master) => runOn(master, checks)));
  return checks.map(({ name }, index) => {
    const outcomes = byMaster.map((each, at) => ({ ...each[index]!, address: masters[at]!.member.address }));
    const unproved = outcomes.filter(({ result }) => result !== "passed");
    if (unproved.length === 0) return { name, ...passed(outcomes[0]!.detail) };
    const result = unproved.some((each) => each.result === "failed") ? "failed" : "unknown";
    return { name, result, detail: unproved.map(({ address, detail }) => `${address}: ${detail}`).join("\n") };
  });
}

/**
 * An API server starts although it cannot write its log or reach the provider, so a workflow asks it afterwards. If the
 * first answer is bad, `repair` runs before the wait.
 */
export async function awaitHardening(node: ClusterNode, repair?: () => Promise<void>): Promise<void> {
  const { cluster, host } = node;
  const checks = checksOf(cluster).filter(
    ({ name }) => name === "audit" || (name === "oidc" && cluster.settings.oidc.wait),
  );
  if (checks.length === 0) return;
  let faults: string[] = [];
  const works = async (): Promise<boolean> => {
    const outcomes = await runOn(node, checks);
    faults = outcomes.flatMap(({ result, detail }, at) =>
      result === "passed" ? [] : `${checks[at]!.name}: ${detail}`,
    );
    return faults.length === 0;
  };
  if (await works()) return;
  await repair?.();
  if (await pollFor(cluster.ctx.signal, START_SECONDS, works)) return;
  throw new KubewrightError({
    code: "hardening-failed",
    host: host.address,
    message: faults.join("\n"),
    advice:
      "Correct the inputs or mend the cause, then run the command again. For a provider that runs in this cluster, set oidc.wait to false.",
  });
}
