/** The admin's kubeconfig: on each master for its SSH user and root, and among the secrets. */
import type { ClusterNode } from "../cluster/cluster.js";
import { ADMIN_CONF } from "../kubernetes/kubectl.js";
import { frozenOf } from "../cluster/record.js";
import { secretName, writeSecret } from "../secrets/cluster-secrets.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { readKubeconfig, withServer } from "../kubernetes/kubeconfig.js";
import { caHash } from "./pki.js";
import { isBalanced, stableEndpoint } from "../endpoints/endpoints.js";
import { apiUrl } from "../settings/ranges.js";
import { restrictKubeletConfig } from "../hardening/cis.js";
import { hardeningFound, printHardening } from "../hardening/recorded.js";
import { Answers } from "../host/system/answers.js";

const EXPORT = "export KUBECONFIG=$HOME/admin.conf";

/** The home folder is the user's, who could have put links there, so it is written with the user's own rights. */
const asUser = sh`user=$(printenv SUDO_USER || echo root); home=$(getent passwd "$user" | cut -d: -f6)
  as_user() { setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups sh -euc "$@"; }`;

export const installAdminKubeconfig: Script = sh`${asUser}
  as_user '[ -w "$1" ] || exit 0; umask 077; cat >"$1/admin.conf.new"; mv "$1/admin.conf.new" "$1/admin.conf"
    grep -qsxF "$2" "$1/.bashrc" || printf "\n%s\n" "$2" >>"$1/.bashrc"' sh "$home" ${EXPORT} <${ADMIN_CONF}
  mkdir -p /root/.kube
  [ -e /root/.kube/config ] || ln -sf ${ADMIN_CONF} /root/.kube/config`;

export const removeAdminKubeconfig: Script = sh`${asUser}
  if [ "$(readlink /root/.kube/config)" = ${ADMIN_CONF} ]; then
    rm /root/.kube/config
  fi
  as_user 'grep -qsxF "$2" "$1/.bashrc" || exit 0; rm -f "$1/admin.conf"
    rest=$(grep -vxF "$2" "$1/.bashrc" || true); printf "%s\n" "$rest" >"$1/.bashrc"' sh "$home" ${EXPORT}`;

/** Puts this master's admin kubeconfig where people find it, and publishes how the cluster is reached. */
export async function publishMaster(
  { cluster, hostId, host, pool }: ClusterNode,
  { readOnly = false } = {},
): Promise<void> {
  const script = lines([
    !readOnly && lines([installAdminKubeconfig, restrictKubeletConfig(cluster)]),
    printHardening,
    sh`echo; cat ${ADMIN_CONF}`,
  ]);
  const output = await host.run(`${readOnly ? "read" : "install"} the admin kubeconfig`, script);
  const [, flags = "", kubeconfig = output] = /^(.*?)\n\n(.*)$/s.exec(output) ?? [];
  const { endpoint: own, caCertificate } = readKubeconfig(kubeconfig);
  // With balancers, each master's kubeconfig names that master, and one of them is published for all.
  const balanced = isBalanced(cluster);
  const endpoint = (balanced && stableEndpoint(cluster)) || own;
  const hash = caHash(caCertificate);
  await writeSecret(
    cluster,
    "kubeconfig",
    balanced ? withServer(kubeconfig, apiUrl(endpoint.host, endpoint.port)) : kubeconfig,
  );
  await writeSecret(cluster, "kubernetes_master_ip", endpoint.host);
  await writeSecret(cluster, "kubernetes_master_port", String(endpoint.port));
  await writeSecret(cluster, "bootstrap_hash", hash);
  const { settings } = cluster;
  await cluster.change((record) => {
    Object.assign(record, hardeningFound({ settings, record }, new Answers(flags)));
    Object.assign(record, { initialised: true, endpoint, caCertificate, caHashes: [hash] });
    if (balanced) record.balanced = true;
    if (!record.frozen) Object.assign(record, { frozen: frozenOf(settings), frozenExact: true });
    record.version ??= settings.kubernetes_version;
    record.masterLabels = pool.settings.labels;
    record.masterTaints = pool.settings.taints;
    Object.assign(record.machines[hostId] ?? {}, { joined: true, imagesDue: undefined });
  });
  const instance = pool.hosts.find(({ id }) => id === hostId)?.instance;
  if (!instance) return;
  await cluster.ctx.updateTarget(instance, (properties) => {
    properties.KUBERNETES_MASTER = true;
    properties.master_ip = endpoint.host;
    properties.master_port = endpoint.port;
    properties.bootstrap_token = secretName(cluster, "bootstrap_token");
  });
}
