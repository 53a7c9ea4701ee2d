/**
 * The firewall of Weave's ports. It runs in Weave's own pod and watches the Nodes, so it needs neither ufw nor
 * firewalld, and it admits a node that any deployment has added. It uses only programs that Weave's image has.
 */

/**
 * Puts the tools of one iptables backend first in PATH. Of Weave's scripts, only the router's honours a legacy backend.
 * The policy controller would write its rules where the router does not look, and all pod traffic would be dropped.
 */
export const USE_BACKEND = `set -eu
mkdir -p /run/backend
for tool in iptables iptables-save iptables-restore ip6tables ip6tables-restore; do
  ln -sf "$(command -v "iptables-$IPTABLES_BACKEND")" "/run/backend/$tool"
done
export PATH="/run/backend:$PATH"`;

/** The rules are in the table mangle, where no rule of another firewall can accept a packet before them. */
const FUNCTIONS = String.raw`${USE_BACKEND}
set -o pipefail
account=/var/run/secrets/kubernetes.io/serviceaccount
members=kubewright-weave

hook() { "$1" -w -t mangle -C "$2" -j "$3" 2>/dev/null || "$1" -w -t mangle -I "$2" -j "$3"; }
drop_ports() {
  echo "-A $* -p tcp --dport 6781:6783 -j DROP"
  echo "-A $* -p udp --dport 6783:6784 -j DROP"
}
# A machine with an IKE daemon, on port 500, has IPsec peers of its own.
drop_esp() { grep -q '^ *[0-9]*: [0-9A-F]*:01F4 ' "/proc/net/$1" || echo '-A KUBEWRIGHT-WEAVE -p 50 -j DROP'; }
load() {
  {
    printf '%s\n' '*mangle' ':KUBEWRIGHT-WEAVE - [0:0]' ':KUBEWRIGHT-PODS - [0:0]'
    # Any outgoing connection may happen to have one of Weave's ports as its own.
    printf -- '-A %s -m conntrack --ctdir REPLY -j RETURN\n' KUBEWRIGHT-WEAVE KUBEWRIGHT-PODS
    cat; echo COMMIT
  } | "$1-restore" -w --noflush
  hook "$1" INPUT KUBEWRIGHT-WEAVE
  hook "$1" FORWARD KUBEWRIGHT-PODS
}
rules() {
  ipset -exist create $members hash:ip
  {
    echo '-A KUBEWRIGHT-WEAVE -i lo -j RETURN'
    echo '-A KUBEWRIGHT-WEAVE -i weave -p tcp --dport 6781:6782 -j RETURN'
    echo "-A KUBEWRIGHT-WEAVE -m set --match-set $members src -j RETURN"
    drop_ports KUBEWRIGHT-WEAVE
    drop_esp udp
    # A pod's packets leave with the address of its node, which the other nodes admit.
    echo '-A KUBEWRIGHT-PODS -p tcp --dport 6781:6782 -j RETURN'
    drop_ports KUBEWRIGHT-PODS -i weave -m set --match-set $members dst
  } | load iptables
  [ -e /proc/net/if_inet6 ] || return 0
  {
    drop_ports KUBEWRIGHT-WEAVE ! -i lo
    drop_esp udp6
    # Pods have link-local IPv6 addresses, which the policy controller does not see.
    [ "$EXPECT_NPC" = 0 ] || echo '-A KUBEWRIGHT-PODS -i weave -o weave -j DROP'
  } | load ip6tables
}

api() {
  path=$1; shift
  printf 'Authorization: Bearer %s\n' "$(cat $account/token)" |
    curl -sSfN --noproxy '*' --connect-timeout 3 --keepalive-time 3 --max-time 3630 --cacert $account/ca.crt -H @- "$@" \
      "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/nodes$path"
}
addresses() {
  { grep -oE '"(InternalIP|ExternalIP)","address":"[0-9.]+"|"kubewright.io/addresses":"[0-9. ]+"' || :; } |
    cut -d: -f2 | tr -c '0-9.' '\n' | sed '/^$/d'
}
# A machine with several addresses may send from another one than its Node has.
announce() {
  own=$(ip -4 -o address show scope global | awk '$2 != "weave" { sub("/.*", "", $4); printf "%s ", $4 }')
  api "/$HOSTNAME/status" -o /dev/null -X PATCH -H 'Content-Type: application/merge-patch+json' \
    -d '{"metadata":{"annotations":{"kubewright.io/addresses":"'"$own"'"}}}'
}
admit_nodes() {
  api '?pretty=false&resourceVersion=0' | addresses >/run/members || return
  {
    echo "create $members-next hash:ip"; echo "flush $members-next"
    sed "s/^/add $members-next /" /run/members
    echo "swap $members-next $members"; echo "destroy $members-next"
  } | ipset -exist restore
}`;

/**
 * Runs before the router, so that its ports are never open to all. Rules that Weave has left in the other backend would
 * drop pod traffic, so they go. kube-proxy may have yet to start.
 */
export const RAISE_FIREWALL = String.raw`${FUNCTIONS}
rules
other=iptables-legacy
[ "$IPTABLES_BACKEND" = nft ] || other=iptables-nft
if "$other-save" >/run/other 2>/dev/null && grep -q '^:WEAVE' /run/other; then
  sed -nE '/^(\*|:WEAVE|COMMIT)/p; /^-A (INPUT|FORWARD) .*-[io] weave /s/^-A/-D/p' /run/other | "$other-restore" -w --noflush
fi
until announce && admit_nodes; do sleep 1; done`;

/** A watch begins with all Nodes. The set is made anew when a Node goes, and when the watch ends after an hour. */
export const KEEP_FIREWALL = String.raw`${FUNCTIONS}
trap 'exit 0' TERM
follow() {
  announce && admit_nodes || return
  api '?pretty=false&resourceVersion=0&watch=true&timeoutSeconds=3600' | while read -r event; do
    case $event in '{"type":"DELETED"'*) admit_nodes || exit; continue ;; esac
    printf '%s\n' "$event" | addresses | sed "s/^/add $members /" | ipset -exist restore
  done
}
while :; do follow || :; sleep 2; done &
# The reload of another firewall may flush the rules or the set.
while :; do
  rules
  case $(ipset list -t $members) in *'Number of entries: 0'*) admit_nodes || : ;; esac
  sleep 20 & wait $!
done`;
