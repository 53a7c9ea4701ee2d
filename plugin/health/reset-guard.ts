/** Whether heal may reset a machine that still has pods. `force` waives all of it. */
import type { ClusterNode } from "../cluster/cluster.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { drainOptions, podLosses } from "../kubernetes/drain.js";
import { findNode } from "../kubernetes/nodes.js";
import { describeCost, drainCost } from "../kubernetes/pods.js";
import { membersOf } from "../cluster/record.js";
import { ownPods } from "../kubernetes/self-drain.js";
import { KubewrightError } from "../errors.js";
import { lastLines, redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import { readHealth } from "./machine-health.js";
import { readNodes, verdictOn } from "./status.js";

/** Whether so many machines are broken at once that they probably share a cause. */
export function isWidespread(broken: number, peers: number): boolean {
  return broken >= 3 || (broken === 2 && peers <= 4);
}

/** The kubelet's own last lines, without systemd's about it. */
export async function quoteKubelet({ host }: ClusterNode): Promise<string> {
  const { stdout } = await host.attempt("read the kubelet's log", sh`journalctl -q -u kubelet -o cat -n 8`);
  const said = lastLines(redact(stdout), 8).replace(/^(.{1,300}).*/gm, "  | $1");
  return said && `\nThe kubelet's log ends with:\n${said}`;
}

async function refuseSharedFault(node: ClusterNode): Promise<void> {
  const { cluster, member, hostId } = node;
  const others = cluster.nodes().filter((other) => other.hostId !== hostId);
  const [readings, nodes] = await Promise.all([Promise.all(others.map(readHealth)), readNodes(cluster)]);
  const alike = others.filter((other, index) => {
    const health = readings[index]!;
    return !("unreachable" in health) && health.hasPods && verdictOn(other, health, nodes).state === "blocked";
  });
  if (!isWidespread(alike.length + 1, cluster.nodes(member.role).length)) return;
  const addresses = [node, ...alike].map((each) => each.member.address).join(", ");
  throw new KubewrightError({
    code: "shared-fault",
    host: member.address,
    message: `A restart did not help, and ${alike.length + 1} machines are broken at once: ${addresses}. They probably share a cause, so none was reset.${await quoteKubelet(node)}`,
    advice:
      "Look for what has changed on all of them, mend it, and heal again. To reset one nonetheless: kubewright heal MACHINE --force",
  });
}

function refuseAfterFailedReset({ cluster, member }: ClusterNode): void {
  const lost = membersOf(cluster.record).find(
    (other) => other.address !== member.address && other.rejoining && other.restartFailed,
  );
  if (!lost) return;
  throw new KubewrightError({
    code: "halted",
    host: member.address,
    message: `It was not reset, because ${lost.address} has not come back from its own reset.`,
    advice: "Mend that machine first, then heal again.",
  });
}

async function lossesOf(node: ClusterNode): Promise<string[]> {
  const { cluster, member } = node;
  if (!(await hasControl(cluster))) return describeCost(member.name, drainCost(await ownPods(node)));
  return podLosses(cluster, (await findNode(node))?.metadata.name ?? member.name);
}

/** Logs the pods that were lost with a dead or wiped machine, before their objects are deleted. */
export async function nameLostPods(node: ClusterNode): Promise<void> {
  if (!(await hasControl(node.cluster))) return;
  for (const loss of await lossesOf(node)) node.host.logger.warn(`Lost with the machine: ${loss}`);
}

async function refuseLosses(node: ClusterNode): Promise<void> {
  const { member } = node;
  const losses = await lossesOf(node);
  if (losses.length === 0) return;
  throw new KubewrightError({
    code: "reset-refused",
    host: member.address,
    message: `${["A restart did not help. It was not reset, because that would destroy something for good.", ...losses].join("\n  ")}${await quoteKubelet(node)}`,
    advice: `Mend the machine by hand, or accept the loss: kubewright heal ${member.address} --force`,
  });
}

export async function checkMayReset(node: ClusterNode): Promise<void> {
  if (drainOptions(node.cluster.ctx).force) return;
  refuseAfterFailedReset(node);
  await refuseSharedFault(node);
  await refuseLosses(node);
}
