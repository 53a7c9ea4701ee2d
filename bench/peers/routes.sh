# Sets up the pod network of the node at SELF. NODES has a pod range and an address on each line.
echo "$NODES" | while read -r range address; do
  if [ "$address" != "$SELF" ]; then
    ip route replace "$range" via "$address"
  elif [ ! -e /etc/cni/net.d/10-routed.conflist ]; then
    # A CoreDNS that starts before kube-proxy has its rules loses 30 s, so an install waits for them.
    [ -z "${FIRST_INSTALL:-}" ] || until timeout 0.3 bash -c ': </dev/tcp/10.96.0.1/443' 2>/dev/null; do sleep 0.1; done
    mkdir -p /etc/cni/net.d
    cat >/etc/cni/net.d/10-routed.conflist <<JSON
{"cniVersion": "1.0.0", "name": "routed", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "$range"}}]}
JSON
  fi
done
