/** A network without images: a bridge on each node, and a small service that keeps a route to every other node's pods. */
import { accountWithRole, type KubeObject } from "../cluster/objects.js";
import type { ManagedFile } from "../host/files.js";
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
  /** The API's address within the service range. */
  apiAddress: string;
  kubeconfig: string;
}

/** Our routes carry the protocol number 77, which tells them from all others. */
function program({ nodeAddress, podCidr, apiAddress }: RoutedNode): string {
  return String.raw`#!/bin/bash
# Written by kubewright. Keeps a route to the pods of every other node.
self=${quote(nodeAddress)} pods=${quote(podCidr)} api=${quote(apiAddress)}
config=/etc/cni/net.d/10-kubewright-routed.conflist
export KUBECONFIG=${KUBECONFIG} NO_PROXY='*' HOME=/run/${name}

rule() {
  local table=$1 chain=$2; shift 2
  set -- "$@" -m comment --comment kubewright-routed
  iptables -w -t "$table" -C "$chain" "$@" 2>/dev/null || iptables -w -t "$table" -A "$chain" "$@"
}
rule nat POSTROUTING -s "$pods" ! -d "$pods" -j MASQUERADE
rule filter FORWARD -s "$pods" -j ACCEPT
rule filter FORWARD -d "$pods" -j ACCEPT

bridge() {
  local wanted
  wanted=$(printf ${quote(BRIDGE)} "$1")
  [ "$(cat "$config" 2>/dev/null)" != "$wanted" ] || return 0
  # A pod that starts before kube-proxy has its rules hangs for 30 s on its first call to the API.
  for _ in $(seq 300); do timeout 0.3 bash -c ": </dev/tcp/$api/443" 2>/dev/null && break; sleep 0.1; done
  mkdir -p /etc/cni/net.d && echo "$wanted" >"$config.new" && mv "$config.new" "$config"
}

# Nodes that left while this service was away.
live=$(kubectl get nodes --request-timeout 20s -o 'jsonpath={range .items[*]}{.spec.podCIDR}{"\n"}{end}') || exit 1
ip -4 route show proto 77 | while read -r range _; do
  grep -qxF "$range" <<<"$live" || ip route del "$range" proto 77
done

# The watch ends after five minutes and systemd starts it again, which also puts back routes that were lost.
kubectl get nodes --watch --output-watch-events --request-timeout 5m \
  -o 'jsonpath={.type} {.object.spec.podCIDR} {.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
  while read -r event range address _; do
    [[ $range == */* && -n $address ]] || continue
    if [ "$event" = DELETED ]; then ip route del "$range" proto 77 2>/dev/null
    elif [ "$address" = "$self" ]; then ip route del "$range" proto 77 2>/dev/null; bridge "$range" &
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
