/** Drift and update of a Master or Worker. */
import type { ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { printExtraFiles, takeBackFiles } from "../host/system/extra-files.js";
import { type AnyFile, diffFiles, noteRestart, syncFiles } from "../host/system/files.js";
import { dropForeignResolver, KUBELET_CONFIG } from "../kubeadm/kubelet-config.js";
import { GENERATED } from "../kubeadm/membership.js";
import { endpointFiles, kubeletFiles } from "../kubeadm/node-files.js";
import { parseFiles, printFiles } from "../kubeadm/pki.js";
import { runKubeadm } from "../kubeadm/run.js";
import { timerDrift, updateTimers } from "../backup/schedule.js";
import { filesRead, pathsInUse, suppliedFiles } from "../kubeadm/supplied-files.js";
import { printUserKubeconfigs } from "../kubeadm/user-kubeconfig.js";
import { hasControl } from "../kubernetes/kubectl.js";
import { applyLabelsAndTaints, diffLabelsAndTaints, wantedLabelsAndTaints } from "../kubernetes/labels.js";
import { findNode } from "../kubernetes/nodes.js";
import { awaitKubelet } from "../lifecycle/service.js";
import { networkFiles } from "../networks/setup.js";
import { lines, sh } from "../ssh/shell.js";
import { API_CERTIFICATE, certificateSteps } from "./certificate.js";
import { because } from "./compare.js";
import { awaitControllers, awaitMaster, awaitPeers } from "./downtime.js";
import { changesOf, type Step, stepIf } from "./drift.js";
import { checkSecretsStayReadable } from "./foreign-encryption.js";
import { componentsOf, inheritedDocuments, render, wantedDocuments } from "./render.js";
import { PENDING, restartServices, servesApi, TAKEN_OVER } from "./restart.js";
import {
  commandOf,
  foreignResolver,
  imageTagOf,
  kubeletDifferences,
  manifestOf,
  type Restart,
  revisePod,
  STATIC_PODS,
} from "./services.js";
import { apiAnswers, canUpdate } from "./turn.js";
import { viewerSteps } from "./user-kubeconfig.js";
import { LOG_VOLUME } from "../hardening/audit.js";
import { wantsCis } from "../hardening/cis.js";
import { wantsEncryption } from "../hardening/encryption.js";
import { KEY_FILE } from "../hardening/keyring.js";
import { awaitHardening } from "../verify/hardening.js";
import { hasMetrics } from "../settings/services.js";
import { approverSteps, printServingState, servingCertificateSteps } from "./serving-certificate.js";
import { printRenewalDrift } from "../kubeadm/renewal-timer.js";
import { renewalTimerSteps } from "./renewal.js";

export async function nodeDrift(node: ClusterNode): Promise<string[]> {
  const changes = changesOf((await Promise.all([labelSteps(node), machineSteps(node, { isPreview: true })])).flat());
  if (changes.length > 0 || node.member.unfinished !== "update") return changes;
  return ["close an update that did not end well"];
}

export async function labelSteps(node: ClusterNode): Promise<Step[]> {
  const kubeNode = (await apiAnswers(node.cluster)) ? await findNode(node) : undefined;
  if (!kubeNode) return [];
  const { changes, patch } = diffLabelsAndTaints(kubeNode, wantedLabelsAndTaints(node));
  return stepIf(patch && changes.length === 0 ? ["note which labels and taints are ours"] : changes, () =>
    applyLabelsAndTaints(node),
  );
}

/** What a node has, and what it should have. */
interface Comparison {
  node: ClusterNode;
  answers: Answers;
  /** By path. */
  live: Record<string, string>;
  /** By file name. */
  wanted: Record<string, string>;
  /** On an adopted machine, the files that kubeadm renders from the cluster's original configuration. */
  inherited?: Record<string, string>;
  supplied: AnyFile[];
}

/**
 * Only the Cluster's update, which comes first, gives or takes the key file. A preview shows its outcome, but a master's
 * own update never takes the file from an API server that has it.
 */
function withEncryption(node: ClusterNode, manifest: string, isPreview: boolean): ClusterNode {
  const { cluster } = node;
  const isInUse = cluster.record.encrypted === true || commandOf(manifest).includes(KEY_FILE);
  return { ...node, cluster: cluster.withRecord({ encrypted: isPreview ? wantsEncryption(cluster) : isInUse }) };
}

export async function machineSteps(node: ClusterNode, { isPreview = false } = {}): Promise<Step[]> {
  const { cluster, member, host } = node;
  if (!member.joined || !(await canUpdate(node))) return [];
  const isMaster = member.role === "master";
  const supplied = await suppliedFiles(cluster, member.role);
  const others = [
    ...(member.adopted || member.role === "worker" ? [] : await endpointFiles(node)),
    ...(await networkFiles(node)),
  ];
  const script = lines([
    diffFiles([...supplied, ...kubeletFiles(node), ...others]),
    printFiles("/", [KUBELET_CONFIG, ...(isMaster ? [API_CERTIFICATE, ...STATIC_PODS.map(manifestOf)] : [])]),
    !isMaster && sh`echo "kubeadm $(kubeadm version -o short)"`,
    sh`systemctl -q is-active kubelet || echo stopped kubelet
      if grep -sF ${KUBELET_CONFIG} ${GENERATED} | sha256sum -c 2>/dev/null | grep -q FAILED; then echo edited yes; fi
      for name in kubelet ${STATIC_PODS}; do
        if [ -e ${PENDING}/$name ]; then echo "due $name"; fi
        if [ -e ${TAKEN_OVER}$name ]; then echo "ours $name"; fi
      done`,
    printExtraFiles,
    printServingState(node),
    isMaster ? printRenewalDrift(node) : printUserKubeconfigs,
  ]);
  const output = await host.run("look for drift", script);
  const [answers, live] = [new Answers(output), parseFiles(output)];
  const running = imageTagOf(live[manifestOf("kube-apiserver")]);
  if (running && running !== `v${cluster.settings.kubernetes_version}`) {
    cluster.ctx.logger.error(
      `${member.address} runs ${running}, unlike the cluster, and is left alone. Finish the upgrade.`,
    );
    return [];
  }

  const version = isMaster ? undefined : answers.text("kubeadm").slice(1);
  const rendered = withEncryption(node, live[manifestOf("kube-apiserver")] ?? "", isPreview);
  const [wanted, inherited] = await Promise.all([
    cluster.settings.existing ? {} : render(node, wantedDocuments(rendered, version), componentsOf(node)),
    member.adopted ? render(node, inheritedDocuments(node, version), componentsOf(node)) : undefined,
  ]);
  const comparison = { node, answers, live, wanted, inherited, supplied };
  const restarts = [kubeletRestart(comparison), ...(isMaster ? podRestarts(comparison) : [])].filter(
    ({ reasons }) => reasons.length > 0,
  );
  await checkSecretsStayReadable(node, live, restarts);
  const stale = staleAmong(others, answers);
  const writes = stale.map(({ path, restart }) => `write ${path}${restart ? ` and restart ${restart}` : ""}`);
  return [
    ...stepIf(writes, () => host.run("write its files", syncFiles(stale))),
    ...fetchKubeletConfig(comparison),
    ...(await approverSteps(node, answers)),
    ...restartSteps(comparison, restarts),
    ...servingCertificateSteps(node, answers),
    ...takeBackSteps(comparison),
    ...renewalTimerSteps(node, answers),
    ...stepIf(isMaster ? await timerDrift(node) : [], () => updateTimers(node)),
    ...(isMaster ? certificateSteps(node, live[API_CERTIFICATE]) : await viewerSteps(node, answers)),
  ];
}

function staleAmong<File extends AnyFile>(files: File[], answers: Answers): File[] {
  return files.filter(({ path }) => answers.all("changed").includes(path));
}

/** On an adopted machine, kubewright does not change a service until the inputs ask for a change to it. */
const isUnmanaged = ({ inherited, answers }: Comparison, name: string): boolean =>
  Boolean(inherited) && !answers.all("ours").includes(name);

/** Adds the reasons for a restart that any service can have: a changed file that it reads, or an interrupted restart. */
function withReads({ answers, supplied }: Comparison, restart: Omit<Restart, "reads">, settings: string): Restart {
  const reads = filesRead(settings, supplied).filter((path) => answers.all("changed").includes(path));
  const reasons = [...restart.reasons, ...reads.map((path) => `read ${path} again`)];
  if (reasons.length === 0 && answers.all("due").includes(restart.name)) reasons.push("finish an earlier update");
  return { ...restart, reasons, reads };
}

function kubeletRestart(comparison: Comparison): Restart {
  const { node, answers, live, wanted, inherited } = comparison;
  const { settings } = node.cluster;
  const unmanaged = isUnmanaged(comparison, "kubelet");
  const content = wanted["config.yaml"];
  const keep = !content || (unmanaged && kubeletDifferences(inherited?.["config.yaml"], content).length === 0);
  const reasons = keep
    ? []
    : [kubeletDifferences, foreignResolver].flatMap((find) => find(live[KUBELET_CONFIG], content));
  const mode = wantsCis(node.cluster) ? "0600" : undefined;
  const files = reasons.length > 0 && content ? [{ path: KUBELET_CONFIG, content, mode }] : [];
  const asked = Object.keys(node.pool.settings.kubeletArgs).length > 0 || hasMetrics(settings);
  const flags = unmanaged && !asked && reasons.length === 0 ? [] : staleAmong(kubeletFiles(node), answers);
  if (flags.length > 0) reasons.push("change its arguments");
  if (settings.existing && answers.has("edited")) reasons.push("undo an edit of its configuration");
  if (answers.has("stopped")) reasons.push("it does not run");
  const named = [content, ...Object.values(node.pool.settings.kubeletArgs)].join(" ");
  return withReads(comparison, { name: "kubelet", reasons, files: [...files, ...flags] }, named);
}

/** The kubelets of a cluster that was made elsewhere follow that cluster's configuration, not ours. */
function fetchKubeletConfig({ node, answers }: Comparison): Step[] {
  const changes = node.cluster.settings.existing && answers.has("edited") ? [`write ${KUBELET_CONFIG}`] : [];
  const script = lines([
    noteRestart("kubelet", KUBELET_CONFIG),
    sh`kubeadm upgrade node phase kubelet-config`,
    dropForeignResolver,
  ]);
  return stepIf(changes, () => runKubeadm(node, "fetch the kubelet's configuration", script));
}

function podRestarts(comparison: Comparison): Restart[] {
  const { node, live, wanted, inherited } = comparison;
  const servers = (manifest = ""): string | undefined => /--etcd-servers=\S+/.exec(manifest)?.[0];
  const [before, after] = [servers(live[manifestOf("kube-apiserver")]), servers(wanted["kube-apiserver.yaml"])];
  const stacked = Boolean(live[manifestOf("etcd")]);
  if (wanted["etcd.yaml"] ? !stacked && before && before !== after : stacked) {
    throw new KubewrightError({
      code: "frozen-setting",
      host: node.member.address,
      message: "A running cluster cannot move between the etcd on its masters and external_etcd.",
      advice: "Put the former external_etcd back.",
    });
  }
  return STATIC_PODS.flatMap((name) => {
    const [path, rendered] = [manifestOf(name), wanted[`${name}.yaml`]];
    if (!rendered) return [];
    const keep =
      isUnmanaged(comparison, name) && revisePod(name, inherited?.[`${name}.yaml`], rendered).reasons.length === 0;
    const { content, ...found } = keep ? { reasons: [], content: rendered } : revisePod(name, live[path], rendered);
    const reasons = onlyMountsAuditLog(node, found.reasons) ? [] : found.reasons;
    const files = reasons.length > 0 ? [{ path, content, mode: "0600" }] : [];
    return withReads(comparison, { name, reasons, files }, commandOf(rendered));
  });
}

/** Earlier releases left a user's `audit-log-path` inside the container. Nobody has asked for a restart to mend that. */
function onlyMountsAuditLog({ cluster, member }: ClusterNode, reasons: string[]): boolean {
  const isMount = (reason: string): boolean => reason.startsWith("add ") && reason.endsWith(LOG_VOLUME);
  if (cluster.settings.audit || reasons.length === 0 || !reasons.every(isMount)) return false;
  cluster.ctx.logger.warn(
    `${member.address}: the audit log is inside the API server's container until its next change or upgrade. Set audit to true to move it to the disk now.`,
  );
  return true;
}

/** Removes dropped extra files, unless a service still reads them. It follows the restarts, which unmount them. */
function takeBackSteps({ node, answers, supplied }: Comparison): Step[] {
  const replaced = answers.all("replaced");
  const unlisted = [...answers.all("created"), ...replaced].filter(
    (path) => !supplied.some((file) => file.path === path),
  );
  const inUse = pathsInUse(node.cluster, node.member.role, supplied, unlisted);
  const paths = [...new Set(unlisted)].filter((path) => !inUse.includes(path));
  const changes = paths.map((path) =>
    replaced.includes(path) ? `put the machine's own ${path} back` : `remove ${path}`,
  );
  return stepIf(changes, () => node.host.run("take back extra files", takeBackFiles(paths)));
}

function restartSteps({ node, answers, supplied }: Comparison, restarts: Restart[]): Step[] {
  const stale = staleAmong(supplied, answers);
  const changes = [
    ...stale.map(({ path }) => `write ${path}`),
    ...restarts.flatMap(({ name, reasons }) => because(`restart ${name}`, reasons)),
  ];
  return stepIf(changes, async () => {
    const isMaster = node.member.role === "master";
    // If this master's API server is down already, a restart cannot make things worse, so it does not wait.
    if (isMaster && restarts.length > 0 && (await servesApi(node))) await awaitPeers(node);
    await restartServices(node, { supplied, stale }, restarts);
    if (restarts.length === 0 || !(await hasControl(node.cluster))) return;
    await awaitKubelet(node, 600);
    if (!isMaster) return;
    await awaitMaster(node);
    await awaitControllers(node.cluster);
    if (restarts.some(({ name }) => name === "kube-apiserver")) await awaitHardening(node);
  });
}
