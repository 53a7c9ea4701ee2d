/**
 * `user_kubeconfig`: a kubeconfig that may only view, for root and the SSH user of a pool's workers. Its token lasts a
 * day and ends with the Node. A timer on the worker renews it with the kubelet's credentials, so a copy cannot.
 */
import { createHash } from "node:crypto";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { hasControl, onMaster, printJson } from "../kubernetes/kubectl.js";
import { awaitNode, findNode } from "../kubernetes/nodes.js";
import { serverSide } from "../kubernetes/objects.js";
import { kubeletKubectl } from "../kubernetes/self-drain.js";
import { Answers } from "../host/system/answers.js";
import { type ManagedFile, printState, stateFolder, stateOf, syncFiles } from "../host/system/files.js";
import { renderKubeconfig } from "../kubernetes/kubeconfig.js";
import { type Script, sh } from "../ssh/shell.js";
import { endpointFor } from "../endpoints/endpoints.js";

const HEADER = "# Written by kubewright.";
const TOKEN_SECONDS = 86_400;
const TIMER = "kubewright-viewer.timer";
const PROGRAM = "/usr/local/sbin/kubewright-viewer";
const SERVICE_FILE = "/etc/systemd/system/kubewright-viewer.service";
const TIMER_FILE = `/etc/systemd/system/${TIMER}`;
/** Names the SSH user, whom the timer cannot learn from sudo. */
const USER_NOTE = `${stateFolder}/viewer-user`;

const namespace = "kube-system";
const apiGroup = "rbac.authorization.k8s.io";
const apiVersion = `${apiGroup}/v1`;

/** Deployments that add workers to one cluster each have their own account. */
const idOf = ({ settings, record }: Cluster): string =>
  settings.existing ? `viewer-${record.id.slice(0, 8)}` : "viewer";

/** Kubernetes lets a kubelet ask for its pods' tokens only. So it impersonates the issuer, which may ask for the viewer's. */
function namesOf(cluster: Cluster): { viewer: string; issuer: string; nodes: string } {
  const viewer = `kubewright-${idOf(cluster)}`;
  return { viewer, issuer: `${viewer}-issuer`, nodes: `${viewer}-nodes` };
}

/** The account goes, and its tokens with it, once no machine needs it. */
export function viewerSet(cluster: Cluster): AppliedSet {
  const { viewer, issuer, nodes } = namesOf(cluster);
  const role = (name: string, verb: string, resource: string, target: string) => ({
    apiVersion,
    kind: "Role",
    metadata: { name, namespace },
    rules: [{ apiGroups: [""], verbs: [verb], resources: [resource], resourceNames: [target] }],
  });
  const objects = [
    ...[viewer, issuer].map((name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } })),
    {
      apiVersion,
      kind: "ClusterRoleBinding",
      metadata: { name: viewer },
      roleRef: { apiGroup, kind: "ClusterRole", name: "view" },
      subjects: [{ kind: "ServiceAccount", name: viewer, namespace }],
    },
    role(issuer, "create", "serviceaccounts/token", viewer),
    {
      apiVersion,
      kind: "RoleBinding",
      metadata: { name: issuer, namespace },
      roleRef: { apiGroup, kind: "Role", name: issuer },
      subjects: [{ kind: "ServiceAccount", name: issuer, namespace }],
    },
    role(nodes, "impersonate", "serviceaccounts", issuer),
  ];
  const wanted = cluster.nodes().some(({ pool }) => pool.settings.userKubeconfig);
  return { id: idOf(cluster), objects: wanted ? objects : [], ours: true };
}

const grantName = (cluster: Cluster, node: string): string => `${namesOf(cluster).nodes}:${node}`;

/** A format for printf, which takes the Node's name and UID. */
const OWNED_BY_NODE = JSON.stringify({
  metadata: { ownerReferences: [{ apiVersion: "v1", kind: "Node", name: "%s", uid: "%s" }] },
});

/** Lets one kubelet renew the token. The Node owns the binding, so Kubernetes deletes the two together. */
function grant(cluster: Cluster, node: string): Script {
  const name = grantName(cluster, node);
  const binding = {
    apiVersion,
    kind: "RoleBinding",
    metadata: { name, namespace },
    roleRef: { apiGroup, kind: "Role", name: namesOf(cluster).nodes },
    subjects: [{ apiGroup, kind: "User", name: `system:node:${node}` }],
  };
  return sh`${serverSide([binding])}
    uid=$(kubectl get node ${node} -o 'jsonpath={.metadata.uid}')
    kubectl -n ${namespace} patch rolebinding ${name} --type merge -p "$(printf ${OWNED_BY_NODE} ${node} "$uid")"`;
}

/**
 * Runs `command` with each user's own rights, since a home folder may hold links. A kubeconfig of their own is left.
 * `input` prints the command's standard input.
 */
function forUsers(command: string, input = sh`:`): Script {
  const guard = `file=$1/.kube/config; [ -w "$1" ] || exit 0
    if [ -e "$file" ] && [ "$(head -n 1 "$file")" != "$2" ]; then exit 0; fi`;
  return sh`for user in $(printf '%s\n' root "$(printenv SUDO_USER || :)" "$(cat ${USER_NOTE} 2>/dev/null || :)" | sort -u); do
    group=$(id -g "$user" 2>/dev/null) || continue
    ${input} | setpriv --reuid "$user" --regid "$group" --init-groups \
      sh -euc ${`${guard}\n${command}`} sh "$(getent passwd "$user" | cut -d: -f6)" ${HEADER}
  done`;
}

export const removeUserKubeconfigs: Script = sh`if [ -e ${TIMER_FILE} ]; then
    systemctl disable -q --now ${TIMER} || true
    systemctl stop kubewright-viewer.service || true
    rm -f ${[PROGRAM, SERVICE_FILE, TIMER_FILE]}
    systemctl daemon-reload
  fi
  ${forUsers('rm -f "$file"')}
  rm -f ${USER_NOTE}`;

export const printUserKubeconfigs: Script = sh`${forUsers(
  `if [ -e "$file" ]; then echo "kubeconfig $(sed 's/^\\( *token:\\).*/\\1 TOKEN/' "$file" | sha256sum | cut -c1-64)"; else echo kubeconfig none; fi`,
)}
  echo "viewer_program $(${printState(sh`${PROGRAM}`)})"
  if systemctl -q is-active ${TIMER}; then echo viewer_timer active; fi`;

/** With the word TOKEN in the token's place. */
function template({ cluster, member }: ClusterNode): string {
  const {
    settings,
    record: { caCertificate = "" },
  } = cluster;
  const endpoint = endpointFor(cluster, member);
  return `${HEADER}\n${endpoint && renderKubeconfig(settings.cluster_name, endpoint, caCertificate, { token: "TOKEN" })}`;
}

function program(node: ClusterNode, nodeName: string): ManagedFile {
  const { viewer, issuer } = namesOf(node.cluster);
  const request = {
    apiVersion: "authentication.k8s.io/v1",
    kind: "TokenRequest",
    spec: { expirationSeconds: TOKEN_SECONDS, boundObjectRef: { apiVersion: "v1", kind: "Node", name: nodeName } },
  };
  const [before, after] = template(node).split(/(?<=token: )TOKEN/);
  const write = 'umask 077; mkdir -p "$1/.kube"; cat >"$file.new"; mv -f "$file.new" "$file"';
  const script = sh`${kubeletKubectl}
answer=$(${printJson(request)} | kubectl --as ${`system:serviceaccount:${namespace}:${issuer}`} create --raw ${`/api/v1/namespaces/${namespace}/serviceaccounts/${viewer}/token`} -f -)
token=$(printf '%s\n' "$answer" | sed -n 's/.*"token": *"\([^"]*\)".*/\1/p')
[ -n "$token" ]
${forUsers(write, sh`printf %s ${before} "$token" ${after}`)}`;
  return { path: PROGRAM, content: `#!/bin/sh\n${HEADER}\nset -eu\n${script.text}\n`, mode: "0755" };
}

const UNITS: ManagedFile[] = [
  {
    path: SERVICE_FILE,
    content: `[Unit]
Description=Renewal of the token in the users' kubeconfig

[Service]
ExecStart=${PROGRAM}
Restart=on-failure
RestartSec=60
`,
  },
  {
    path: TIMER_FILE,
    content: `[Unit]
Description=Renewals of the token in the users' kubeconfig

[Timer]
OnBootSec=30
OnCalendar=hourly
RandomizedDelaySec=60

[Install]
WantedBy=timers.target
`,
  },
];

export async function writeUserKubeconfigs(node: ClusterNode): Promise<void> {
  const { cluster, host } = node;
  const kubeNode = (await awaitNode(node)).metadata.name;
  await onMaster(cluster, "let the kubelet renew the viewer's token", grant(cluster, kubeNode));
  // Each API server takes a moment to learn of the grant.
  const script = sh`mkdir -p ${stateFolder}; printenv SUDO_USER >${USER_NOTE} || :
    ${syncFiles([program(node, kubeNode), ...UNITS])}
    for _ in $(seq 60); do if ${PROGRAM} 2>/dev/null; then written=yes; break; fi; sleep 1; done
    [ -n "\${written:-}" ] || ${PROGRAM}
    systemctl enable -q --now ${TIMER}`;
  await host.run("write the users' kubeconfig", script);
}

/** For a node whose way to the API has changed. One that has yet to get its kubeconfigs gets them when it starts. */
export async function rewriteUserKubeconfigs(node: ClusterNode): Promise<void> {
  const { code } = await node.host.attempt("look for the users' kubeconfig", sh`[ -e ${TIMER_FILE} ]`);
  if (code === 0) await writeUserKubeconfigs(node);
}

export async function withdrawUserKubeconfigs(node: ClusterNode): Promise<void> {
  const { cluster, host } = node;
  const kubeNode = (await hasControl(cluster)) ? await findNode(node) : undefined;
  if (kubeNode) {
    const script = sh`kubectl -n ${namespace} delete rolebinding ${grantName(cluster, kubeNode.metadata.name)} --ignore-not-found`;
    await onMaster(cluster, "end the renewal of the viewer's token", script);
  }
  await host.run("remove the users' kubeconfig", removeUserKubeconfigs);
}

/** Whether the files and the timer are as they should be. `printed` is the output of `printUserKubeconfigs`. */
export function userKubeconfigsAreCurrent(node: ClusterNode, nodeName: string, printed: Answers): boolean {
  const wanted = createHash("sha256").update(template(node)).digest("hex");
  const renews = printed.has("viewer_timer") && printed.text("viewer_program") === stateOf(program(node, nodeName));
  return renews && printed.all("kubeconfig").every((sum) => sum === wanted);
}
