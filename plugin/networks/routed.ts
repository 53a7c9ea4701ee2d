/** A network without images: a bridge on each node, and a small service that keeps a route to every other node's pods. */
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { renderKubeconfig } from "../kubernetes/kubeconfig.js";
import { hasControl, onMaster } from "../kubernetes/kubectl.js";
import { accountWithRole, type KubeObject } from "../kubernetes/objects.js";
import type { ManagedFile } from "../host/system/files.js";
import { readSecret, writeSecret } from "../secrets/cluster-secrets.js";
import type { Settings } from "../settings/cluster.js";
import { familyOf, isDualStack, rangeOf, rangesOf } from "../settings/families.js";
import { addressIn } from "../settings/ranges.js";
import { lines, sh } from "../ssh/shell.js";
import type { Network } from "./network.js";
import { endpointFor } from "../endpoints/endpoints.js";

const name = "kubewright-routes";
const ROUTES_UNIT = `${name}.service`;
const PROGRAM = `/usr/local/sbin/${name}`;
const KUBECONFIG = "/etc/kubewright/routes.conf";
const UNIT_FILE = `/etc/systemd/system/${ROUTES_UNIT}`;

/** A kubelet may read only its own Node, so the service has an account that may read all of them, and nothing else. */
const objects: KubeObject[] = [
  ...accountWithRole(name, "kube-system", [{ apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"] }]),
  {
    apiVersion: "v1",
    kind: "Secret",
    type: "kubernetes.io/service-account-token",
    metadata: { name, namespace: "kube-system", annotations: { "kubernetes.io/service-account.name": name } },
  },
];

/** A format for printf, which takes the node's range of each family. */
function bridgeConfig(podCidr: string): string {
  const ranges = isDualStack(podCidr) ? { ranges: [[{ subnet: "%s" }], [{ subnet: "%s" }]] } : { subnet: "%s" };
  const ipam = { type: "host-local", ...ranges };
  return JSON.stringify({
    cniVersion: "1.0.0",
    name: "routed",
    plugins: [
      { type: "bridge", bridge: "cni0", isDefaultGateway: true, hairpinMode: true, ipam },
      { type: "portmap", capabilities: { portMappings: true } },
    ],
  });
}

/** Our routes carry the protocol number 77, which tells them from all others. */
export function routesProgram(nodeAddress: string, { pod_cidr, service_cidr }: Settings): string {
  const families = rangesOf(pod_cidr).map((pods) => {
    const services = rangeOf(service_cidr, familyOf(pods)) ?? service_cidr;
    return sh`  family=${familyOf(pods).slice(-1)} pods=${pods} services=${services} "$@"`;
  });
  const script = sh`self=${nodeAddress} api=${addressIn(service_cidr, 1)}
config=/etc/cni/net.d/10-kubewright-routed.conflist
export KUBECONFIG=${KUBECONFIG} NO_PROXY='*' HOME=${`/run/${name}`}

each_family() {
${lines(families)}
}
rules() { "ip\${family#4}tables" -w "$@" -m comment --comment kubewright-routed; }
rule() { rules -C "$@" 2>/dev/null || rules -A "$@"; }
masquerade() { "$@" POSTROUTING -t nat -s "$pods" ! -d "$pods" -j MASQUERADE; }
hold() { rules "$1" FORWARD -s "$pods" -d "$services" -j DROP; }

# A call to a Service that leaves before kube-proxy has its rules is never translated, and hangs until it times out.
# A dropped packet leaves no trace, so its retransmission is. The hold lasts from boot until the API's Service answers.
set_rules() {
  masquerade rules -C 2>/dev/null || hold -C 2>/dev/null || hold -I
  masquerade rule
  rule FORWARD -s "$pods" -j ACCEPT
  rule FORWARD -d "$pods" -j ACCEPT
  if hold -C 2>/dev/null; then held=yes; fi
}

# Nodes that left while this service was away.
prune_routes() {
  local range
  while read -r range _; do
    if [ -z "$live" ]; then
      live=$(kubectl get nodes --request-timeout 20s -o 'jsonpath={.items[*].spec.podCIDRs[*]}') || exit 1
    fi
    [[ " $live " == *" $range "* ]] || ip route del "$range" proto 77
  done < <(ip "-$family" route show proto 77 | grep ' via ')
}

# Many sites have no IPv6 router. Without any route, the machine's own call to a Service fails before it is translated.
route_services() {
  [ "$family" = 6 ] && [ -z "$(ip -6 route show default)" ] || return 0
  ip route replace "$services" dev "$(ip -o address show to "$self" | awk '{ print $2; exit }')" proto 77
}

held= live=
each_family set_rules
each_family route_services
if [ -n "$held" ]; then
  # A probe that is too early hangs as well, so the next one does not wait for it.
  until [ -e "$HOME/answered" ]; do
    timeout 1 bash -c ": </dev/tcp/$api/443 && : >$HOME/answered" 2>/dev/null &
    if ((SECONDS < 60)); then sleep 0.15; else sleep 2; fi
  done
  each_family hold -D 2>/dev/null
fi &
each_family prune_routes

bridge() {
  local wanted
  wanted=$(printf ${bridgeConfig(pod_cidr)} "$@")
  [ "$(cat "$config" 2>/dev/null)" != "$wanted" ] || return 0
  mkdir -p /etc/cni/net.d && echo "$wanted" >"$config.new" && mv "$config.new" "$config"
}

# Takes a node's ranges and addresses, and follows those of one family.
route_node() {
  local word word_family range= address=
  for word; do
    if [[ $word == *:* ]]; then word_family=6; else word_family=4; fi
    [ "$word_family" = "$family" ] || continue
    if [[ $word == */* ]]; then range=$word; else address=\${address:-$word}; fi
  done
  [ -n "$range" ] || return 0
  if [ "$event" = DELETED ] || [ -n "$is_self" ]; then
    ip route del "$range" proto 77 2>/dev/null
    own+=("$range")
  elif [ -n "$address" ]; then
    ip route replace "$range" via "$address" proto 77 || failed=yes
  fi
}

# The watch ends after some minutes and systemd starts it again, which also puts back routes that were lost.
declare -A known
kubectl get nodes --watch --output-watch-events --request-timeout $((300 + RANDOM % 120))s \
  -o 'jsonpath={.type} {.object.metadata.uid} {.object.spec.podCIDRs[*]} {.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
  while read -r event uid words; do
    [[ $words == */* ]] || continue
    [[ $event == DELETED || \${known[$uid]} != "$words" ]] || continue
    own=() is_self= failed=
    [[ $event == DELETED || " $words " != *" $self "* ]] || is_self=yes
    each_family route_node $words
    [ -z "$is_self" ] || bridge "\${own[@]}" || failed=yes
    [ -n "$failed" ] || known[$uid]=$words
  done`;
  return `#!/bin/bash\n# Written by kubewright. Keeps a route to the pods of every other node.\n${script.text}\n`;
}

const UNIT = `[Unit]
Description=Routes to the pods of the other Kubernetes nodes
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=${PROGRAM}
RuntimeDirectory=${name}
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`;

/** Keeps the service's token among the secrets, so that a joining node need not ask a master for it. */
async function storeToken(cluster: Cluster): Promise<string> {
  const script = sh`kubectl -n kube-system wait ${`secret/${name}`} --for 'jsonpath={.data.token}' --timeout 180s -o 'jsonpath={.data.token}'`;
  const token = Buffer.from(await onMaster(cluster, "read the network's token", script), "base64").toString();
  await writeSecret(cluster, "network_token", token);
  return token;
}

async function files({ cluster, member }: ClusterNode): Promise<ManagedFile[]> {
  const { settings, record } = cluster;
  const { caCertificate } = record;
  const endpoint = endpointFor(cluster, member);
  if (!endpoint || !caCertificate) return [];
  if (!record.networkApplied && !(settings.existing && (await hasControl(cluster)))) return [];
  const token = (await readSecret(cluster, "network_token")) ?? (await storeToken(cluster));
  return [
    { path: KUBECONFIG, content: renderKubeconfig("routes", endpoint, caCertificate, { token }), mode: "0600" },
    { path: PROGRAM, content: routesProgram(member.nodeAddress, settings), mode: "0755" },
    { path: UNIT_FILE, content: UNIT },
  ].map((file) => ({ ...file, restart: ROUTES_UNIT }));
}

export const routed: Network = {
  name: "routed",
  ignoresPolicies: true,
  needsKubeconfig: true,
  faults: ({ pod_cidr, kube_proxy }) => ({
    pod_cidr: !rangeOf(pod_cidr, "IPv4") && "must be IPv4 or dual stack for the routed network",
    kube_proxy: !kube_proxy && "is needed by the routed network",
  }),
  objects: () => objects,
  rollout: (cluster) => ({ objects, finish: () => storeToken(cluster) }),
  // Another node reaches this one's pods from its own address, and firewalld forwards that only within a zone.
  // A policy would say the same, but takes a reload, which drops the rules that the machine's owner has not saved.
  needs: () => ({
    firewall: [
      { name: "the pod bridge", ufw: [], firewalld: { kind: "interface", value: "cni0" } },
      { name: "forwarding to pods", ufw: [], firewalld: { kind: "forward" } },
    ],
  }),
  files,
  units: ({ cluster }) => (cluster.record.networkApplied ? [ROUTES_UNIT] : []),
  cleanUp: {
    stop: sh`systemctl disable --now ${ROUTES_UNIT} 2>/dev/null || true`,
    paths: [PROGRAM, KUBECONFIG, UNIT_FILE],
    rules: "kubewright-routed",
    remove: sh`for family in -4 -6; do ip $family route flush proto 77 2>/dev/null || true; done`,
  },
};
