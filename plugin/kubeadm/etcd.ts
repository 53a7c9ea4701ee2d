/** The etcd members on the masters. It is asked directly, so it answers when the API server does not. */
import { isKubewrightError, KubewrightError } from "../errors.js";
import { checkApi } from "./control-plane.js";
import { apiUrl } from "../settings/ranges.js";
import { lastLines, redact } from "../ssh/redact.js";
import { type Script, sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import { joinedMasters, type Member } from "../cluster/record.js";
import { pollFor } from "../async/wait.js";

export interface EtcdMember {
  /** In hexadecimal, as etcdctl takes it. */
  id: string;
  name: string;
  peerUrls: string[];
  clientUrls: string[];
  learner: boolean;
  healthy: boolean;
}

export function hasStackedEtcd({ settings }: Cluster): boolean {
  return !settings.existing && settings.external_etcd.endpoints.length === 0;
}

/**
 * Makes `find_etcd` print the process of etcd's static pod, or fail. Any process can copy its command line. But only a
 * static pod's cgroup has a UID without dashes, and a user who names a cgroup so needs a user namespace to bring files.
 */
export const defineFindEtcd: Script = sh`find_etcd() {
  for etcd_candidate in $(pgrep -f '^[^ ]*etcd .*--cert-file=/etc/kubernetes/pki/etcd/server.crt'); do
    grep -qsE 'kubepods.*pod[0-9a-f]{32}[./]' "/proc/$etcd_candidate/cgroup" || continue
    [ "$(readlink "/proc/$etcd_candidate/ns/user")" = "$(readlink /proc/self/ns/user)" ] || continue
    echo "$etcd_candidate"; return 0
  done
  return 1
}`;

/** The status with which `etcdctl` ends if etcd runs, but cannot be asked. A shell uses it and the next for that too. */
const CANNOT_RUN = 126;

/** Where IPv6 comes first, kubeadm has etcd listen here in place of 127.0.0.1, which is etcdctl's default. */
const IPV6_LOOPBACK = "https://[::1]:2379";

/** Makes `etcdctl` work in a script on a master, borrowed from the running etcd's image. It sees the host's files. */
export const localEtcdctl: Script = sh`${defineFindEtcd}
etcdctl() {
  command -v pgrep >/dev/null || { echo 'the machine lacks pgrep' >&2; return ${CANNOT_RUN}; }
  etcd_pid=$(find_etcd) || { echo 'etcd is not running' >&2; return 1; }
  case $* in *--endpoints*) ;; *)
    ! grep -qsF ${IPV6_LOOPBACK} "/proc/$etcd_pid/cmdline" || set -- --endpoints ${IPV6_LOOPBACK} "$@" ;;
  esac
  etcd_path=$(tr '\0' '\n' <"/proc/$etcd_pid/environ" | sed -n 's/^PATH=//p' | tr : ' ')
  for etcd_folder in /usr/local/bin $etcd_path /usr/bin /bin; do
    etcd_tool=/proc/$etcd_pid/root$etcd_folder/etcdctl
    [ -x "$etcd_tool" ] || continue
    NO_PROXY='*' "$etcd_tool" --cacert /etc/kubernetes/pki/etcd/ca.crt \
      --cert /etc/kubernetes/pki/etcd/healthcheck-client.crt --key /etc/kubernetes/pki/etcd/healthcheck-client.key "$@"
    return
  done
  echo "etcd's image has no etcdctl" >&2; return ${CANNOT_RUN}
}`;

/**
 * Prints what `parseMembers` reads, or else what `whyUnasked` reads. The plain format is used because JSON numbers
 * cannot hold the 64-bit ids.
 */
export const listMembers: Script = sh`if etcd_said=$(etcdctl member list --command-timeout 4s 2>&1); then
  printf '%s\n' "$etcd_said"
  etcdctl endpoint health --cluster --dial-timeout 3s --command-timeout 4s 2>&1 || true
else
  echo "etcdctl-failed $? $(printf '%s\n' "$etcd_said" | tail -n 1)"
fi`;

/** Why etcd could not be asked, as opposed to giving no answer. Beside a ready API server, any failure is of that kind. */
export function whyUnasked(output: string, apiReady: boolean): string | undefined {
  const [, status, said = ""] = /^etcdctl-failed (\d+) ?(.*)$/m.exec(output) ?? [];
  if (status === undefined || (!apiReady && Number(status) < CANNOT_RUN)) return undefined;
  return said === "etcd is not running" ? "its process was not found in a static pod's cgroup" : redact(said);
}

export function parseMembers(output: string): EtcdMember[] {
  const healthy = [...output.matchAll(/^(\S+) is healthy/gm)].map(([, url]) => url);
  return [...output.matchAll(/^([0-9a-f]+), (?:un)?started, (\S*), (\S*), (\S*), (true|false)$/gm)].map(
    ([, id = "", name = "", peers = "", clients = "", learner]) => ({
      id,
      name,
      peerUrls: peers.split(","),
      clientUrls: clients.split(","),
      learner: learner === "true",
      healthy: clients.split(",").some((url) => healthy.includes(url)),
    }),
  );
}

export function etcdMemberOf(members: EtcdMember[], { nodeAddress }: Member): EtcdMember | undefined {
  return members.find(({ peerUrls }) => peerUrls.includes(apiUrl(nodeAddress, 2380)));
}

export function hasQuorum(members: EtcdMember[]): boolean {
  const voters = members.filter((member) => !member.learner);
  return voters.filter((member) => member.healthy).length > voters.length / 2;
}

/** Whether the member can go: it takes quorum to agree on that, and quorum must hold among those who stay. */
export function canRemove(members: EtcdMember[], leaving: EtcdMember | undefined): boolean {
  return hasQuorum(members) && hasQuorum(members.filter((member) => member !== leaving));
}

/** The members as a healthy one sees them, and that master. Nothing, if none is healthy. */
export async function readEtcd(
  cluster: Cluster,
  except?: string,
): Promise<{ members: EtcdMember[]; via: Member } | undefined> {
  const ask = async (via: Member): Promise<{ members: EtcdMember[]; via: Member }> => {
    const host = cluster.host(via.address);
    const silent = await host.probe();
    const members = silent
      ? []
      : parseMembers((await host.attempt("ask etcd", sh`${localEtcdctl}; ${listMembers}`)).stdout);
    if (!etcdMemberOf(members, via)?.healthy) throw new KubewrightError({ code: "quorum-lost", message: "No answer." });
    return { members, via };
  };
  try {
    return await Promise.any(
      joinedMasters(cluster.record)
        .filter((master) => master.address !== except)
        .map(ask),
    );
  } catch (error) {
    const unexpected = (error as { errors: unknown[] }).errors.find((cause) => !isKubewrightError(cause));
    if (unexpected instanceof Error) throw unexpected;
    return undefined;
  }
}

export function quorumLost(): KubewrightError {
  return new KubewrightError({
    code: "quorum-lost",
    message: "etcd has no quorum, so no member can be added or removed. No machine was changed.",
    advice:
      "Bring a lost master back. If they are gone for good: kubewright restore --from-survivor, or --file BACKUP.",
  });
}

/** For when no master has shown a healthy member. That means a lost quorum only if they could be asked. */
export async function explainNoQuorum(cluster: Cluster, except?: string): Promise<KubewrightError> {
  const ask = async (master: Member): Promise<{ silent: boolean; why?: string }> => {
    const host = cluster.host(master.address);
    const sshFault = await host.probe();
    if (sshFault) return { silent: true, why: `${master.address}: ${sshFault}` };
    const script = sh`${localEtcdctl}; ${listMembers}; ${localKubectl(master)}; ${checkApi} >/dev/null`;
    const { code, stdout } = await host.attempt("ask etcd", script);
    const why = whyUnasked(stdout, code === 0);
    return { silent: false, why: why && `${master.address}: ${why}` };
  };
  const masters = joinedMasters(cluster.record).filter(({ address }) => address !== except);
  const answers = await Promise.all(masters.map(ask));
  const answered = answers.filter(({ silent }) => !silent);
  const reasons = (answered.length > 0 ? answered : answers).flatMap(({ why }) => why ?? []);
  if (reasons.length === 0) return quorumLost();
  return new KubewrightError({
    code: "etcd-unasked",
    message: ["etcd could not be asked, so its quorum is not known. No machine was changed.", ...reasons].join("\n  "),
    advice:
      answered.length > 0
        ? "Mend that, then run the command again. etcd's image must hold etcdctl."
        : "Mend the way to the masters, or power them on. If they are gone for good: kubewright restore --file BACKUP",
  });
}

/** Refuses unless the cluster can do without this master's etcd member. */
export async function checkRemovable(
  cluster: Cluster,
  master: Member,
): Promise<{ members: EtcdMember[]; via: Member }> {
  let view: Awaited<ReturnType<typeof readEtcd>>;
  // A member answers late during an election, as just after another has left.
  const safe = await pollFor(cluster.ctx.signal, 45, async () => {
    view = await readEtcd(cluster, master.address);
    return view && canRemove(view.members, etcdMemberOf(view.members, master)) && view;
  });
  if (safe) return safe;
  if (!view) throw await explainNoQuorum(cluster, master.address);
  const sick = view.members.filter((member) => !member.healthy).map((member) => member.name || member.peerUrls[0]);
  throw new KubewrightError({
    code: "quorum-at-risk",
    host: master.address,
    message: `Without this master, etcd would have no quorum. Unhealthy members: ${sick.join(", ")}.`,
    advice: "Heal those first. No machine was changed.",
  });
}

/** Removes the master's member, if it has one, through a healthy peer. */
export async function removeEtcdMember(cluster: Cluster, master: Member): Promise<void> {
  if (!hasStackedEtcd(cluster)) return;
  let complaint = "";
  // etcd refuses a removal for some seconds after members have connected.
  const removed = await pollFor(cluster.ctx.signal, 90, async () => {
    const { members, via } = await checkRemovable(cluster, master);
    const leaving = etcdMemberOf(members, master);
    if (!leaving) return true;
    cluster.ctx.logger.info(`Removing the etcd member of ${master.name}`);
    // Handing over the lead saves an election. It fails, harmlessly, on a member that does not lead.
    const handOver = sh`etcdctl --endpoints ${leaving.clientUrls.join(",")} move-leader ${etcdMemberOf(members, via)?.id} >/dev/null 2>&1 || true`;
    const script = sh`${localEtcdctl}
      ${leaving.healthy && handOver}
      etcdctl member remove ${leaving.id}`;
    const { code, stderr } = await cluster.host(via.address).attempt("remove an etcd member", script);
    complaint = lastLines(stderr, 2);
    return code === 0;
  });
  if (removed) return;
  throw new KubewrightError({
    code: "etcd-refused",
    host: master.address,
    step: "remove its etcd member",
    message: complaint,
    advice: "See `kubewright status`, then run the command again.",
  });
}
