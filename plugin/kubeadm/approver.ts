/**
 * Approves the kubelets' requests for serving certificates, which Kubernetes leaves to the operator. A request passes
 * only if its requester, its subject and all its names are those of one known machine. Workflows run this script, and
 * so does a timer on each master, for the requests that kubelets make before their certificates expire.
 */
import ipaddr from "ipaddr.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { type Member, membersOf } from "../cluster/record.js";
import type { Identity } from "../host/checks/identity.js";
import { type ManagedFile, syncFiles } from "../host/system/files.js";
import type { AppliedSet } from "../kubernetes/applied/inventory.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import { hasMetrics } from "../settings/services.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { APPROVER_TIMER, programFile } from "./timers.js";

const KNOWN_MACHINES = "kubewright-kubelet-names";
export const APPROVER_UNIT = `${APPROVER_TIMER.name}.timer`;

export const addressesOf = ({ nodeAddress, secondAddress }: Identity): string[] =>
  secondAddress ? [nodeAddress, secondAddress] : [nodeAddress];

/** As openssl prints them. A Node's own list of addresses is no evidence, since its kubelet writes it. */
function namesOf(member: Member): string {
  const addresses = addressesOf(member).map((address) => ipaddr.parse(address).toNormalizedString().toUpperCase());
  return [`DNS:${member.name}`, ...addresses.map((address) => `IP:${address}`)].join(",");
}

/** The machines of the record, by Node name, where every master can read them. */
export function knownMachinesSet({ settings, record }: Pick<Cluster, "settings" | "record">): AppliedSet {
  const set = { id: "known-machines", objects: [], ours: true };
  if (!hasMetrics(settings)) return set;
  const data = Object.fromEntries(membersOf(record).map((member) => [member.name, namesOf(member)]));
  const metadata = { name: KNOWN_MACHINES, namespace: "kube-system" };
  return { ...set, objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata, data }] };
}

const MACHINE_LINES = `{{range $name, $names := .data}}{{$name}} {{$names}}{{"\\n"}}{{end}}`;

/** The requester chooses the name, which may hold spaces and line breaks. So each field is escaped. */
const REQUEST_LINES = [
  "{{range .items}}{{if not .status.conditions}}",
  "{{urlquery .metadata.name}} {{urlquery .spec.username}} ",
  ",{{range .spec.groups}}{{urlquery .}},{{end}} ,{{range .spec.usages}}{{urlquery .}},{{end}} ",
  '{{.spec.request}}{{"\\n"}}{{end}}{{end}}',
].join("");

/**
 * Prints why the request in these variables must not be approved, or `ok`. A request must be exactly what openssl
 * writes out again, so that openssl and the signer cannot read two different ones out of it.
 */
const judge = sh`judge() {
  case $request in [!a-z0-9]* | *[!a-z0-9.-]*) echo 'its name is not one that a kubelet gives'; return ;; esac
  node=\${user#system%3Anode%3A}
  case $groups in *,system%3Anodes,*) ;; *) node=$user ;; esac
  [ "$node" != "$user" ] || { echo 'its requester is not a node'; return; }
  allowed=$(printf '%s\n' "$machines" | awk -v node="$node" '$1 "" == node "" { print $2 }')
  [ -n "$allowed" ] || { echo 'its requester is not a known machine'; return; }
  for usage in $(printf %s "$usages" | tr , ' '); do
    case $usage in digital+signature | key+encipherment | server+auth) ;; *) echo "it asks for the usage $usage"; return ;; esac
  done
  pem=$(printf %s "$encoded" | base64 -d | tr '\0' '?')
  show() { printf '%s\n' "$pem" | openssl req -config /dev/null "$@" 2>/dev/null; }
  [ -n "$pem" ] && [ "$(show)" = "$pem" ] || { echo 'it is not one plain request'; return; }
  subject=$(show -noout -subject -nameopt RFC2253)
  [ "$subject" = "subject=CN=system:node:$node,O=system:nodes" ] || { echo 'its subject is not its requester'; return; }
  extensions=$(show -noout -text -reqopt no_header,no_version,no_subject,no_pubkey,no_attributes,no_sigdump | tr -s '[:space:]' ' ')
  names=\${extensions#*Requested Extensions: X509v3 Subject Alternative Name: }
  [ "$names" != "$extensions" ] || { echo 'it has no names, or other extensions'; return; }
  for name in $(printf %s "$names" | sed 's/IP Address:/IP:/g; s/, / /g'); do
    case $name in *,*) ;; *) case ,$allowed, in *,"$name",*) continue ;; esac ;; esac
    printf 'it asks for %.80s, which that machine does not have\n' "$name"; return
  done
  echo ok
}`;

/**
 * Needs `kubectl`. Prints `approved NODE REQUEST`, or `refused NODE REQUEST: WHY`. A refused request stays pending,
 * since it may be another approver's to judge.
 */
export const approveRequests: Script = sh`set -f
requests=$(kubectl get csr --request-timeout 20s --field-selector spec.signerName=kubernetes.io/kubelet-serving -o ${`go-template=${REQUEST_LINES}`})
if [ -n "$requests" ]; then
  command -v openssl >/dev/null || { echo 'This master lacks the program openssl.' >&2; exit 1; }
  machines=$(kubectl -n kube-system get configmap ${KNOWN_MACHINES} --ignore-not-found --request-timeout 20s -o ${`go-template=${MACHINE_LINES}`})
  ${judge}
  printf '%s\n' "$requests" | {
    passed=
    while read -r request user groups usages encoded; do
      verdict=$(judge) || verdict='it could not be read'
      if [ "$verdict" = ok ]; then
        passed="$passed $request"
        printf 'approved %s %s\n' "\${user#system%3Anode%3A}" "$request"
      else
        printf 'refused %s %s: %s\n' "\${user#system%3Anode%3A}" "$request" "$verdict"
      fi
    done
    [ -z "$passed" ] || kubectl certificate approve --request-timeout 20s $passed >/dev/null
  }
fi`;

export function approverFiles({ cluster, member }: ClusterNode): ManagedFile[] {
  if (member.role !== "master" || !hasMetrics(cluster.settings)) return [];
  // These levels keep its own lines in the journal, and drop those that systemd would write for each run.
  const service = `[Unit]
Description=Approval of known kubelets' serving certificates
After=kubelet.service

[Service]
Type=oneshot
ExecStart=${APPROVER_TIMER.program}
TimeoutStartSec=10min
SyslogLevel=notice
LogLevelMax=notice
`;
  const timer = `[Unit]
Description=Approval of known kubelets' serving certificates

[Timer]
OnActiveSec=1min
OnUnitInactiveSec=1min
AccuracySec=5s

[Install]
WantedBy=timers.target
`;
  return [
    programFile(APPROVER_TIMER, lines([localKubectl(member), approveRequests])),
    { path: APPROVER_TIMER.serviceFile, content: service },
    { path: APPROVER_TIMER.timerFile, content: timer, restart: APPROVER_UNIT },
  ];
}

export const installApprover = (master: ClusterNode): Script =>
  lines([syncFiles(approverFiles(master)), sh`systemctl enable -q --now ${APPROVER_UNIT}`]);
