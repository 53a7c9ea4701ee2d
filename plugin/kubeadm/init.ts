import type { ClusterNode } from "../cluster/cluster.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import { holdDnsBack } from "../kubernetes/readiness.js";
import { writeSecret } from "../secrets/cluster-secrets.js";
import { newToken, noteTokenLive } from "./ticket.js";
import { isKubewrightError, KubewrightError, Retry } from "../errors.js";
import { parseEndpoint } from "../settings/ranges.js";
import { lines, type Script, sh, together } from "../ssh/shell.js";
import { addonsWanted, clusterConfiguration, initDocuments, masterSans } from "./config.js";
import { isPermanent, refusedSetting } from "./failure.js";
import { installNodeFiles, requireEmptyEtcdData } from "./join.js";
import { parseJoinCommand } from "./join-command.js";
import { INITIALISING, markJoined, readMembership, STATE } from "./membership.js";
import { resetNode } from "./reset.js";
import { CONFIG_FILE, phases, runKubeadmAndPull, writeConfig } from "./run.js";
import { validateOn } from "./validate.js";
import { forgetFirstKey, writeFirstKey } from "../hardening/encryption.js";

const ATTEMPTS = 3;

/** The master that should run `kubeadm init`. kubeadm reaches it through the endpoint, which may lead to only one yet. */
export function founder({ cluster, member, pool }: ClusterNode): string {
  const host = parseEndpoint(cluster.settings.control_plane_endpoint)?.host.toLowerCase();
  if (!host) return member.address;
  const listed = pool.machines.map(({ address }) => address);
  const masters = cluster.nodes("master");
  const named = masters.find((master) => masterSans(master).includes(host));
  const first = listed.find((address) => masters.some((master) => master.member.address === address));
  return named?.member.address ?? first ?? member.address;
}

/** Makes the cluster. Only for one that has never come up: a failed attempt is wiped. */
export async function initialise(node: ClusterNode): Promise<void> {
  const { cluster, member, host } = node;
  const chosen = await cluster.change((record) => {
    if (!Object.values(record.machines).some(({ address }) => address === record.initOn)) record.initOn = founder(node);
    record.dnsHeldBack = addonsWanted(cluster).dns;
    return record.initOn;
  });
  if (chosen !== member.address) throw new Retry(`Waiting for ${chosen} to initialise the cluster`);

  const validated = validateOn(node);
  // Its verdict counts only if the machine is to be initialised.
  validated.catch(() => undefined);
  const membership = await readMembership(node);
  if (membership === "member") return;
  if (membership === "half-joined") await resetNode(host);
  // The endpoint may have been corrected since an attempt here failed.
  const successor = founder(node);
  if (successor !== member.address) {
    await cluster.change((record) => void (record.initOn = successor));
    throw new Retry(`Waiting for ${successor} to initialise the cluster`);
  }
  await validated;
  for (let attempt = 1; ; attempt++) {
    try {
      return await runInit(node);
    } catch (error) {
      if (!isKubewrightError(error, "kubeadm-failed")) throw error;
      const { problem } = error;
      const refused = isPermanent(problem.message) ? undefined : await refusedSetting(host);
      // The last attempt stays as it is, to be looked at.
      if (attempt === ATTEMPTS || refused || isPermanent(problem.message)) {
        const message = [problem.message, ...(refused ? [refused] : [])].join("\n");
        throw new KubewrightError({ ...problem, message, step: `kubeadm init, attempt ${attempt}` });
      }
      host.logger.warn(`kubeadm init failed (attempt ${attempt} of ${ATTEMPTS}): ${problem.message}`);
      await resetNode(host);
    }
  }
}

/** `kubeadm init` stores the resolver that it chose for this master too, and every other node would be given it. */
const uploadKubeletConfiguration = sh`if systemctl -q is-active systemd-resolved; then ${phases("upload-config kubelet")}; fi`;

/** `kubeadm init` stores this master's own names too, and `kubeadm join` would demand them of every other master. */
export function uploadClusterConfiguration(node: ClusterNode): Script {
  const documents = initDocuments(node).map((document) =>
    document.kind === "ClusterConfiguration" ? clusterConfiguration(node.cluster) : document,
  );
  return lines([writeConfig(documents), sh`kubeadm init phase upload-config kubeadm --config ${CONFIG_FILE}`]);
}

/**
 * `kubeadm init`, with the phases that do not need each other side by side: the preflight, which pulls the images,
 * beside the certificates and the kubeconfigs, and each add-on beside the other. A configuration that skips phases of
 * its own gets a plain init.
 */
export function initScript(node: ClusterNode): Script {
  const { cluster, member } = node;
  const init = sh`kubeadm init --config ${CONFIG_FILE}`;
  const { dns, proxy } = addonsWanted(cluster);
  const holdBack = dns && lines([localKubectl(member), holdDnsBack]);
  if (initDocuments(node).some(({ skipPhases }) => skipPhases))
    return lines([init, uploadClusterConfiguration(node), uploadKubeletConfiguration, holdBack]);
  return lines([
    // With a kubelet.conf, a machine that failed the preflight would pass for a node, whose programs must stay.
    sh`(trap 'rm -f /etc/kubernetes/kubelet.conf' EXIT; trap 'exit 143' TERM`,
    together([
      phases("preflight"),
      lines([phases("certs ca"), together([phases("certs all"), phases("kubeconfig all")])]),
    ]),
    sh`trap - EXIT)`,
    // This stores the add-ons as disabled, which the upload below puts right.
    sh`${init} --skip-phases preflight,certs,kubeconfig,addon`,
    together([
      dns && lines([phases("addon coredns"), holdBack]),
      proxy && phases("addon kube-proxy"),
      lines([uploadClusterConfiguration(node), uploadKubeletConfiguration]),
    ]),
  ]);
}

async function runInit(node: ClusterNode): Promise<void> {
  const { cluster, host } = node;
  const token = newToken();
  await writeSecret(cluster, "bootstrap_token", token);
  host.logger.info("Running kubeadm init");
  const script = lines([
    writeConfig(initDocuments(node, token)),
    requireEmptyEtcdData(node),
    sh`mkdir -p ${STATE}; : >${INITIALISING}`,
    await installNodeFiles(node),
    await writeFirstKey(cluster),
    initScript(node),
    markJoined,
  ]);
  const printed = parseJoinCommand(await runKubeadmAndPull(node, "kubeadm init", script));
  // kubeadm_config may have brought a token of its own.
  await writeSecret(cluster, "bootstrap_token", printed.token);
  await noteTokenLive(cluster);
  await forgetFirstKey(cluster);
}
