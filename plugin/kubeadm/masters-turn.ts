/** The turn in which a master initialises or joins the cluster. */
import { pollFor } from "../async/wait.js";
import type { ClusterNode } from "../cluster/cluster.js";
import { inTurn } from "../cluster/turns.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { sh } from "../ssh/shell.js";
import { etcdMemberOf, hasStackedEtcd, listMembers, localEtcdctl, parseMembers } from "./etcd.js";

const JOIN_SECONDS = 600;

/** Only a cluster that holds no data yet takes the risk. Balancers would be set up by two masters at once. */
function mayOverlap({ cluster, hostId }: ClusterNode): boolean {
  const { ctx, record } = cluster;
  if (ctx.workflow !== "install" || record.networkApplied || isBalanced(cluster) || !hasStackedEtcd(cluster))
    return false;
  return cluster.nodes("master").some((other) => other.hostId !== hostId && !other.member.joined);
}

/** Whether its etcd member has joined, and every member votes and is healthy. */
async function hasJoinedEtcd({ host, member }: ClusterNode): Promise<boolean> {
  const script = sh`[ -e /etc/kubernetes/manifests/etcd.yaml ] || exit 0
    ${localEtcdctl}; ${listMembers}`;
  const members = parseMembers((await host.attempt("ask etcd", script)).stdout);
  return etcdMemberOf(members, member) !== undefined && members.every(({ learner, healthy }) => !learner && healthy);
}

/**
 * `work` calls `onJoin` when it starts `kubeadm join`. In a first install, the next master may begin as soon as this
 * one's etcd member votes, while its API server is still starting. So etcd still grows by one member at a time.
 */
export async function inMastersTurn(node: ClusterNode, work: (onJoin: () => void) => Promise<void>): Promise<void> {
  const { cluster } = node;
  let done: Promise<void> | undefined;
  let hasEnded = false;
  const untilNextMayBegin = (): Promise<void> =>
    new Promise((passOn, fail) => {
      const onJoin = (): void => {
        if (!mayOverlap(node)) return;
        pollFor(cluster.ctx.signal, JOIN_SECONDS, async () => hasEnded || hasJoinedEtcd(node)).then(
          (hasJoined) => hasJoined && !hasEnded && passOn(),
          // The turn then lasts until the work ends.
          () => undefined,
        );
      };
      done = work(onJoin).finally(() => (hasEnded = true));
      done.then(passOn, fail);
    });
  await inTurn(cluster, "masters", untilNextMayBegin);
  await done;
}
