/** A network without images: a bridge on each node, and a small service that keeps a route to every other node's pods. */
import { accountWithRole, type KubeObject } from "../kubernetes/objects.js";
import type { ManagedFile } from "../host/system/files.js";
import { quote } from "../ssh/shell.js";

const name = "kubewright-routes";
export const ROUTES_UNIT = `${name}.service`;
const PROGRAM = `/usr/local/sbin/${name}`;
const KUBECONFIG = "/etc/kubewright/routes.conf";
const UNIT_FILE = `/etc/systemd/system/${ROUTES_UNIT}`;
export const ROUTES_FILES = [PROGRAM, KUBECONFIG, UNIT_FILE];

/** A kubelet may read only its own Node, so the service has an account that may read all of them, and nothing else. */
export const routedObjects: KubeObject[] = [
  ...accountWithRole(name, "kube-system", [{ apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"] }]),
  {
    apiVersion: "v1",
    kind: "Secret",
    type: "kubernetes.io/service-account-token",
    metadata: { name, namespace: "kube-system", annotations: { "kubernetes.io/service-account.name": name } },
  },
];

export const ROUTES_SECRET = name;

const BRIDGE = JSON.stringify({
  cniVersion: "1.0.0",
  name: "routed",
  plugins: [
    {
      type: "bridge",
      bridge: "cni0",
      isDefaultGateway: true,
      hairpinMode: true,
      ipam: { type: "host-local", subnet: "%s" },
    },
    { type: "portmap", capabilities: { portMappings: true } },
  ],
});

export interface RoutedNode {
  nodeAddress: string;
  podCidr: string;
  serviceCidr: string;
  /** The API's address within the service range. */
  apiAddress: string;
  kubeconfig: string;
}

/** Our routes carry the protocol number 77, which tells them from all others. */
function program({ nodeAddress, podCidr, serviceCidr, apiAddress }: RoutedNode): string {
  return String.raw`#!/bin/bash
# Written by kubewright. Keeps a route to the pods of every other node.
self=${quote(nodeAddress)} pods=${quote(podCidr)} services=${quote(serviceCidr)} api=${quote(apiAddress)}
config=/etc/cni/net.d/10-kubewright-routed.conflist
export KUBECONFIG=${KUBECONFIG} NO_PROXY='*' HOME=/run/${name}

rules() { iptables -w "$@" -m comment --comment kubewright-routed; }
rule() { rules -C "$@" 2>/dev/null || rules -A "$@"; }
masquerade() { "$@" POSTROUTING -t nat -s "$pods" ! -d "$pods" -j MASQUERADE; }
hold() { rules "$1" FORWARD -s "$pods" -d "$services" -j DROP; }

# A call to a Service that leaves before kube-proxy has its rules is never translated, and hangs until it times out.
# A dropped packet leaves no trace, so its retransmission is. The hold lasts from boot until the API's Service answers.
masquerade rules -C 2>/dev/null || hold -C 2>/dev/null || hold -I
masquerade rule
rule FORWARD -s "$pods" -j ACCEPT
rule FORWARD -d "$pods" -j ACCEPT
if hold -C 2>/dev/null; then
  # A probe that is too early hangs as well, so the next one does not wait for it.
  until [ -e "$HOME/answered" ]; do
    timeout 1 bash -c ": </dev/tcp/$api/443 && : >$HOME/answered" 2>/dev/null &
    if ((SECONDS < 60)); then sleep 0.15; else sleep 2; fi
  done
  hold -D
fi &

bridge() {
  local wanted
  wanted=$(printf ${quote(BRIDGE)} "$1")
  [ "$(cat "$config" 2>/dev/null)" != "$wanted" ] || return 0
  mkdir -p /etc/cni/net.d && echo "$wanted" >"$config.new" && mv "$config.new" "$config"
}

# Nodes that left while this service was away.
routes=$(ip -4 route show proto 77)
if [ -n "$routes" ]; then
  live=$(kubectl get nodes --request-timeout 20s -o 'jsonpath={range .items[*]}{.spec.podCIDR}{"\n"}{end}') || exit 1
  while read -r range _; do grep -qxF "$range" <<<"$live" || ip route del "$range" proto 77; done <<<"$routes"
fi

# The watch ends after five minutes and systemd starts it again, which also puts back routes that were lost.
kubectl get nodes --watch --output-watch-events --request-timeout 5m \
  -o 'jsonpath={.type} {.object.spec.podCIDR} {.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
  while read -r event range address _; do
    [[ $range == */* && -n $address ]] || continue
    if [ "$event" = DELETED ]; then ip route del "$range" proto 77 2>/dev/null
    elif [ "$address" = "$self" ]; then ip route del "$range" proto 77 2>/dev/null; bridge "$range"
    else ip route replace "$range" via "$address" proto 77
    fi
  done
`;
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

export function routedFiles(node: RoutedNode): ManagedFile[] {
  return [
    { path: KUBECONFIG, content: node.kubeconfig, mode: "0600" },
    { path: PROGRAM, content: program(node), mode: "0755" },
    { path: UNIT_FILE, content: UNIT },
  ].map((file) => ({ ...file, restart: ROUTES_UNIT }));
}
