/** `user_kubeconfig`: a kubeconfig that may only view, for root and the SSH user of a pool's workers. */
import { createHash } from "node:crypto";
import type { AppliedSet } from "../addons/inventory.js";
import type { Cluster, Place } from "../cluster/cluster.js";
import { hasControl, onMaster } from "../cluster/control.js";
import { Answers } from "../host/answers.js";
import { renderKubeconfig } from "../kubeadm/kubeconfig.js";
import { type Script, sh } from "../ssh/shell.js";
import { type Step, stepIf } from "./drift.js";

const HEADER = "# Written by kubewright.";
const namespace = "kube-system";

/** Deployments that add workers to one cluster each have their own account. */
const idOf = ({ settings, record }: Cluster): string =>
  settings.existing ? `viewer-${record.id.slice(0, 8)}` : "viewer";

/** The account goes, and its token with it, once no machine needs it. */
export function viewerSet(cluster: Cluster): AppliedSet {
  const id = idOf(cluster);
  const name = `kubewright-${id}`;
  const apiGroup = "rbac.authorization.k8s.io";
  const objects = [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    {
      apiVersion: `${apiGroup}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup, kind: "ClusterRole", name: "view" },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    },
    {
      apiVersion: "v1",
      kind: "Secret",
      type: "kubernetes.io/service-account-token",
      metadata: { name, namespace, annotations: { "kubernetes.io/service-account.name": name } },
    },
  ];
  return { id, objects: cluster.places().some(({ pool }) => pool.settings.userKubeconfig) ? objects : [], ours: true };
}

/** Runs `command` with each user's own rights, since a home folder may hold links. A kubeconfig of their own is left. */
function forUsers(command: string, input = ""): Script {
  const guard = `file=$1/.kube/config; [ -w "$1" ] || exit 0
    if [ -e "$file" ] && [ "$(head -n 1 "$file")" != "$2" ]; then exit 0; fi`;
  return sh`for user in $(printf '%s\n' root "$(printenv SUDO_USER || :)" | sort -u); do
    printf %s ${input} | setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups \
      sh -euc ${`${guard}\n${command}`} sh "$(getent passwd "$user" | cut -d: -f6)" ${HEADER}
  done`;
}

export const removeUserKubeconfigs = forUsers('rm -f "$file"');
export const printUserKubeconfigs = forUsers(
  'if [ -e "$file" ]; then echo "kubeconfig $(sha256sum <"$file" | cut -c1-64)"; else echo kubeconfig none; fi',
);

async function viewerKubeconfig(cluster: Cluster, wait: boolean): Promise<string> {
  const secret = ["-n", namespace, `secret/kubewright-${idOf(cluster)}`];
  const script = sh`${wait && sh`kubectl wait ${secret} --for 'jsonpath={.data.token}' --timeout 180s >/dev/null`}
    kubectl get ${secret} --ignore-not-found -o 'jsonpath={.data.token}'`;
  const token = Buffer.from(await onMaster(cluster, "read the viewer's token", script), "base64").toString();
  const { endpoint, caCertificate = "" } = cluster.record;
  return `${HEADER}\n${endpoint && renderKubeconfig(cluster.settings.cluster_name, endpoint, caCertificate, { token })}`;
}

export async function writeUserKubeconfigs({ cluster, host }: Place): Promise<void> {
  const write = 'umask 077; mkdir -p "$1/.kube"; cat >"$file.new"; mv -f "$file.new" "$file"';
  await host.run("write the users' kubeconfig", forUsers(write, await viewerKubeconfig(cluster, true)));
}

/** `seen` is what `printUserKubeconfigs` has printed. */
export async function viewerSteps(place: Place, seen: Answers): Promise<Step[]> {
  const { cluster, pool, host } = place;
  const sums = seen.all("kubeconfig");
  if (!pool.settings.userKubeconfig) {
    const changes = sums.some((sum) => sum !== "none") ? ["remove the users' kubeconfig"] : [];
    return stepIf(changes, () => host.run("remove the users' kubeconfig", removeUserKubeconfigs));
  }
  if (!(await hasControl(cluster))) return [];
  const wanted = createHash("sha256")
    .update(await viewerKubeconfig(cluster, false))
    .digest("hex");
  const changes = sums.some((sum) => sum !== wanted) ? ["write the users' kubeconfig"] : [];
  return stepIf(changes, () => writeUserKubeconfigs(place));
}
