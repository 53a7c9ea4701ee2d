/** Secrets as etcd holds them. What they contain never leaves the master. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { printFlag } from "../hardening/flags.js";
import { ENCRYPTED_PREFIX } from "../hardening/keyring.js";
import { Answers } from "../host/system/answers.js";
import { attemptOnMaster } from "../kubernetes/kubectl.js";
import { lastLines, redact } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import { hasStackedEtcd, localEtcdctl } from "./etcd.js";

const REWRITE_SECONDS = 4 * 3600;
const ATTEMPTS = 3;

/** Sets `$secrets` to what the key of each Secret starts with in etcd. */
export const findSecrets: Script = sh`prefix=$(${printFlag("apiServer", "etcd-prefix")})
secrets=$(printf '/%s/secrets/' "\${prefix:-registry}" | tr -s /)`;

const REFERENCE = '{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"\\1","name":"\\2"}}';

/** An empty patch changes nothing and cannot conflict, but the API server stores again what has an outdated key. */
const patchAll = sh`names=$(kubectl get secrets --all-namespaces -o 'jsonpath={range .items[*]}{.metadata.namespace} {.metadata.name}{"\n"}{end}')
[ -n "$names" ] || exit 0
said=$(printf '%s\n' "$names" | sed -E ${`s/(.*) (.*)/${REFERENCE}/`} | kubectl patch --type merge -p '{}' -f - 2>&1 >/dev/null) && exit 0
# A Secret that was deleted meanwhile needs no rewriting.
faults=$(printf '%s\n' "$said" | grep -Ev '^(Error from server \(NotFound\): secrets |Warning: )' || :)
[ -z "$faults" ] && [ -n "$said" ] || { printf '%s\n' "$faults" >&2; exit 1; }`;

/** Prints `stale NAMESPACE/NAME` for each Secret that is not stored as `writer` would store it. */
export function printStale(writer: string | undefined): Script {
  const start = `"Value" : "${writer ? `${ENCRYPTED_PREFIX}${writer}:` : "k8s:enc:"}`;
  // etcdctl prints the count last, so without one the list is incomplete.
  return sh`${findSecrets}
etcdctl get --prefix "$secrets" -w fields --command-timeout 300s | cut -c1-600 |
  awk -v start=${start} -v encrypted=${writer ? 1 : 0} -v skip="\${#secrets}" '
    /^"Key" : / { name = substr($3, skip + 2); sub(/"$/, "", name) }
    /^"Value" : / && (index($0, start) == 1) != encrypted { print "stale " name }
    /^"Count" : / { whole = 1 }
    END { exit !whole }'`;
}

/**
 * etcd keeps a value's earlier revisions until they are compacted, and their bytes until it is defragmented. A member
 * that is asked for a compaction that another has begun refuses, but only once it has finished that one too.
 */
const dropOldRevisions = sh`revision=$(etcdctl get / --keys-only -w fields | sed -n 's/^"Revision" : //p')
said=$(etcdctl compact --physical --command-timeout 600s "$revision" 2>&1) ||
  case $said in *'has been compacted'*) ;; *) printf '%s\n' "$said" >&2; exit 1 ;; esac
etcdctl defrag --command-timeout 600s`;

function notRewritten(reason: string): KubewrightError {
  return new KubewrightError({
    code: "secrets-not-rewritten",
    message: `Not every Secret could be stored again. All keys are kept, so each can still be read.\n${reason}`,
    advice: "Mend that, such as an admission policy that refuses the update, then run the command again.",
  });
}

/** The Secrets that this master's etcd member holds encrypted, under any configuration. */
export async function findEncrypted({ host }: ClusterNode): Promise<string[]> {
  return new Answers(await host.run("check the Secrets in etcd", sh`${localEtcdctl}; ${printStale(undefined)}`)).all(
    "stale",
  );
}

async function findStale(cluster: Cluster, writer: string | undefined): Promise<string[]> {
  const [master] = hasStackedEtcd(cluster) ? cluster.nodes("master") : [];
  const output = await master?.host.run("check the Secrets in etcd", sh`${localEtcdctl}; ${printStale(writer)}`);
  return new Answers(output ?? "").all("stale");
}

/** Stores every Secret under the key `writer`, or unencrypted, and takes its earlier forms out of etcd's database. */
export async function rewriteSecrets(cluster: Cluster, writer: string | undefined): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const options = { timeoutSeconds: REWRITE_SECONDS };
    const { code, stderr } = await attemptOnMaster(cluster, "rewrite the Secrets", patchAll, options);
    if (code !== 0) throw notRewritten(lastLines(redact(stderr), 8));
    const stale = await findStale(cluster, writer);
    if (stale.length === 0) break;
    if (attempt === ATTEMPTS) throw notRewritten(`${stale.length} are as before, among them ${stale[0]}.`);
  }
  if (!hasStackedEtcd(cluster))
    return cluster.ctx.logger.warn("The external etcd has the Secrets' earlier forms until you defragment it.");
  // A member does not answer while it is defragmented, so they go one at a time.
  for (const { host } of cluster.nodes("master"))
    await host.run("drop etcd's old revisions", sh`${localEtcdctl}; ${dropOldRevisions}`);
}
