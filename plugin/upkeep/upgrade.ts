import * as z from "zod";
import { takeSnapshot } from "../backup/snapshot.js";
import type { Cluster, Place } from "../cluster/cluster.js";
import { ASK_ONCE, unlessUnanswered } from "../cluster/drain-losses.js";
import { hasStackedEtcd } from "../cluster/etcd.js";
import { withLock } from "../cluster/lock.js";
import { awaitNode, findNode, type KubeNode, listNodes, nodeOf } from "../cluster/nodes.js";
import { hostSpec } from "../cluster/spec.js";
import { allFinished, pollFor } from "../cluster/wait.js";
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

const withKubelets = (cluster: Cluster, nodes: KubeNode[]): (Place & { kubelet?: string })[] =>
  cluster.places().map((place) => ({ ...place, kubelet: versionOf(nodeOf(nodes, place.member)) }));

async function lossesOf(cluster: Cluster, places: Place[], version: string): Promise<string[]> {
  const found = await allFinished([
    downtimeLosses(places),
    ...places.map(editedFiles),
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
  const places = chooseForUpgrade(all, version, stop_after);
  if (places.length === 0) logger.info(`Nothing to upgrade to ${version}`);
  else await checkFitForUpkeep(cluster);
  await checkSoftwareAtHand(places, version);
  for (const loss of await lossesOf(cluster, places, version)) logger.warn(loss);
  for (const { member } of places) {
    logger.info(`${member.address}: ${plan ? "would" : "will"} upgrade this ${member.role} to ${version}`);
  }
  if (plan) return;
  await withLock(cluster, async () => {
    // A fault that is there already must not stop the upgrade halfway.
    await verifyNodes(
      cluster,
      places.filter(({ member }) => !member.unfinished),
    );
    const [master] = cluster.places("master");
    if (master && version !== running && hasStackedEtcd(cluster)) {
      logger.info(
        `Saved etcd's data as ${await takeSnapshot(master, `before-${version}`)} on ${master.member.address}`,
      );
    }
    const upgrading = { execution: cluster.ctx.executionId, hosts: places.map(({ hostId }) => hostId) };
    await cluster.change((record) => void (record.upgrading = upgrading));
  });
}

async function runKubeadmUpgrade(place: Place, version: string, packageVersion?: string): Promise<void> {
  const { cluster, member, host } = place;
  const words = upgradeArguments(place, version);
  await prepareKubeletConfig(place);
  host.logger.info(`Running kubeadm upgrade ${words[0]}`);
  // kubeadm goes on when the engine is killed. Run again, it would restart the control plane again.
  const { executionId } = cluster.ctx;
  const script = sh`grep -qsxF ${executionId} ${UPGRADED} || kubeadm upgrade ${words}
    ${dropForeignResolver}
    ${recordGenerated}
    echo ${executionId} >${UPGRADED}`;
  await runKubeadm(place, "kubeadm upgrade", script);
  await cluster.change((record) => Object.assign(record, { version, packageVersion }));
  if (member.role !== "master") return;
  // kubeadm has renewed the certificates.
  await publishMaster(place);
  await awaitMaster(place);
  await applyProxyArgs(cluster);
}

async function awaitKubeletVersion(place: Place, version: string): Promise<void> {
  const { cluster, member } = place;
  if (await pollFor(cluster.ctx.signal, 600, async () => versionOf(await findNode(place)) === version)) return;
  throw new KubewrightError({
    code: "kubelet-silent",
    host: member.address,
    message: `Its Node does not report the kubelet ${version}.`,
    advice: "Read `journalctl -u kubelet` and `systemctl cat kubelet` on the machine, then resume the execution.",
  });
}

/** Each step can be repeated, so an interrupted machine starts again from the top. */
export async function upgradeNode(place: Place): Promise<void> {
  const { cluster, hostId, member, pool, host } = place;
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
  await inRollingTurn(place, "upgrade", async () => {
    const spec = hostSpec(cluster, pool, version);
    const { packageVersion } = await installKubernetes(ctx, host, spec, ["kubeadm"]);
    await fetchImages(ctx, host, spec);
    await awaitPeers(place);
    await awaitNode(place);
    await drainUnlessAlone(place);
    // kubeadm refuses a containerd that is too old, and removes flags that the new kubelet would refuse.
    if (!member.adopted) await ensureContainerd(ctx, host, spec);
    await runKubeadmUpgrade(place, version, packageVersion);
    await installKubernetes(ctx, host, hostSpec(cluster, pool, version), ["kubelet", "kubectl"]);
    await host.run("restart the kubelet", sh`systemctl daemon-reload; systemctl restart kubelet`);
    await awaitKubeletVersion(place, version);
    await returnToService(place);
    await verifyNodes(cluster, [place]);
    host.logger.info(`Runs ${version}`);
  });
}
