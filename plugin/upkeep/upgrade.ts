import * as z from "zod";
import { takeSnapshot } from "../kubeadm/snapshot.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { ASK_ONCE, unlessUnanswered } from "../kubernetes/drain-losses.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { withLock } from "../kubernetes/lock.js";
import { awaitNode, findNode, type KubeNode, listNodes, nodeOf } from "../kubernetes/nodes.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { allFinished, pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { ensureContainerd, fetchImages, installKubernetes } from "../host/software.js";
import { publishMaster } from "../kubeadm/admin.js";
import { dropForeignResolver, prepareKubeletConfig } from "../kubeadm/kubelet-config.js";
import { recordGenerated, STATE } from "../kubeadm/membership.js";
import { runKubeadm } from "../kubeadm/run.js";
import { parseSettings } from "../settings/parse.js";
import { flag, kubernetesVersion } from "../settings/values.js";
import { sh } from "../ssh/shell.js";
import { applyProxyArgs } from "../update/network.js";
import { verifyNodes } from "../verify/verify.js";
import {
  awaitMaster,
  awaitPeers,
  checkCanDrain,
  checkFitForUpkeep,
  downtimeLosses,
  drainUnlessAlone,
  returnToService,
} from "./downtime.js";
import { editedAddons, editedFiles } from "./edits.js";
import { inRollingTurn } from "./rolling.js";
import { checkSkew, chooseForUpgrade, STOPS } from "./skew.js";
import { checkServerVersion, checkSoftwareAtHand } from "./upgrade-checks.js";
import { upgradeArguments } from "./upgrade-command.js";

/** Names the execution in which kubeadm last upgraded this node. */
const UPGRADED = `${STATE}/upgraded`;

const schema = z.object({
  plan: flag.default(false),
  version: kubernetesVersion,
  stop_after: z.enum(STOPS, "must be masters or canary").default(""),
});

function upgradeOptions({ ctx, requested }: Cluster): z.output<typeof schema> {
  return parseSettings(schema, { ...ctx.inputs, version: ctx.inputs.version || requested.kubernetes_version });
}

const versionOf = (node: KubeNode | undefined): string | undefined =>
  node?.status.nodeInfo.kubeletVersion.replace(/^v/, "");

const withKubelets = (cluster: Cluster, nodes: KubeNode[]): (ClusterNode & { kubelet?: string })[] =>
  cluster.nodes().map((node) => ({ ...node, kubelet: versionOf(nodeOf(nodes, node.member)) }));

async function lossesOf(cluster: Cluster, nodes: ClusterNode[], version: string): Promise<string[]> {
  const found = await allFinished([
    downtimeLosses(nodes),
    ...nodes.map(editedFiles),
    ...(version === cluster.settings.kubernetes_version ? [] : [editedAddons(cluster)]),
  ]);
  return found.flat();
}

/** What the upgrade's drains destroy, and the edits by hand that kubeadm discards. */
export async function upgradeLosses(cluster: Cluster): Promise<string[]> {
  const { version, stop_after } = upgradeOptions(cluster);
  checkSkew(cluster.settings.kubernetes_version, version);
  await checkCanDrain(cluster);
  const nodes = await unlessUnanswered(listNodes(cluster, ASK_ONCE));
  if (!nodes) return ["No API server answers, so the pods and the edits by hand that would be lost cannot be named."];
  return lossesOf(cluster, chooseForUpgrade(withKubelets(cluster, nodes), version, stop_after), version);
}

/** Checks that the upgrade may run, says what it will do, and saves etcd's data first. */
export async function beginUpgrade(cluster: Cluster): Promise<void> {
  const { plan, version, stop_after } = upgradeOptions(cluster);
  const { logger } = cluster.ctx;
  const { kubernetes_version: running, existing } = cluster.settings;
  checkSkew(running, version);
  await checkCanDrain(cluster);
  const all = withKubelets(cluster, await listNodes(cluster));
  checkSkew(
    running,
    version,
    all.flatMap(({ kubelet }) => kubelet ?? []),
  );
  if (existing) await checkServerVersion(cluster, version);
  const nodes = chooseForUpgrade(all, version, stop_after);
  if (nodes.length === 0) logger.info(`Nothing to upgrade to ${version}`);
  else await checkFitForUpkeep(cluster);
  await checkSoftwareAtHand(nodes, version);
  for (const loss of await lossesOf(cluster, nodes, version)) logger.warn(loss);
  for (const { member } of nodes) {
    logger.info(`${member.address}: ${plan ? "would" : "will"} upgrade this ${member.role} to ${version}`);
  }
  if (plan) return;
  await withLock(cluster, async () => {
    // A fault that is there already must not stop the upgrade halfway.
    await verifyNodes(
      cluster,
      nodes.filter(({ member }) => !member.unfinished),
    );
    const [master] = cluster.nodes("master");
    if (master && version !== running && hasStackedEtcd(cluster)) {
      logger.info(
        `Saved etcd's data as ${await takeSnapshot(master, `before-${version}`)} on ${master.member.address}`,
      );
    }
    const upgrading = { execution: cluster.ctx.executionId, hosts: nodes.map(({ hostId }) => hostId) };
    await cluster.change((record) => void (record.upgrading = upgrading));
  });
}

async function runKubeadmUpgrade(node: ClusterNode, version: string, packageVersion?: string): Promise<void> {
  const { cluster, member, host } = node;
  const words = upgradeArguments(node, version);
  await prepareKubeletConfig(node);
  host.logger.info(`Running kubeadm upgrade ${words[0]}`);
  // kubeadm goes on when the engine is killed. Run again, it would restart the control plane again.
  const { executionId } = cluster.ctx;
  const script = sh`grep -qsxF ${executionId} ${UPGRADED} || kubeadm upgrade ${words}
    ${dropForeignResolver}
    ${recordGenerated}
    echo ${executionId} >${UPGRADED}`;
  await runKubeadm(node, "kubeadm upgrade", script);
  await cluster.change((record) => Object.assign(record, { version, packageVersion }));
  if (member.role !== "master") return;
  // kubeadm has renewed the certificates.
  await publishMaster(node);
  await awaitMaster(node);
  await applyProxyArgs(cluster);
}

async function awaitKubeletVersion(node: ClusterNode, version: string): Promise<void> {
  const { cluster, member } = node;
  if (await pollFor(cluster.ctx.signal, 600, async () => versionOf(await findNode(node)) === version)) return;
  throw new KubewrightError({
    code: "kubelet-silent",
    host: member.address,
    message: `Its Node does not report the kubelet ${version}.`,
    advice: "Read `journalctl -u kubelet` and `systemctl cat kubelet` on the machine, then resume the execution.",
  });
}

/** Each step can be repeated, so an interrupted machine starts again from the top. */
export async function upgradeNode(node: ClusterNode): Promise<void> {
  const { cluster, hostId, member, pool, host } = node;
  const { ctx } = cluster;
  const { plan, version } = upgradeOptions(cluster);
  if (plan) return;
  const { upgrading } = cluster.record;
  if (upgrading?.execution !== ctx.executionId) {
    throw new KubewrightError({
      code: "upgrade-unplanned",
      host: member.address,
      message: "This execution left out the Cluster node, which checks the upgrade and takes the snapshot.",
      advice: "Run upgrade on all nodes; stop_after ends it early. No machine was changed.",
    });
  }
  if (!upgrading.hosts.includes(hostId)) return;
  await inRollingTurn(node, "upgrade", async () => {
    const spec = hostSpec(cluster, pool, version);
    const { packageVersion } = await installKubernetes(ctx, host, spec, ["kubeadm"]);
    await fetchImages(ctx, host, spec);
    await awaitPeers(node);
    await awaitNode(node);
    await drainUnlessAlone(node);
    // kubeadm refuses a containerd that is too old, and removes flags that the new kubelet would refuse.
    if (!member.adopted) await ensureContainerd(ctx, host, spec);
    await runKubeadmUpgrade(node, version, packageVersion);
    await installKubernetes(ctx, host, hostSpec(cluster, pool, version), ["kubelet", "kubectl"]);
    await host.run("restart the kubelet", sh`systemctl daemon-reload; systemctl restart kubelet`);
    await awaitKubeletVersion(node, version);
    await returnToService(node);
    await verifyNodes(cluster, [node]);
    host.logger.info(`Runs ${version}`);
  });
}
