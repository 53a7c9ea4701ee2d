#!/bin/bash
# What a careful person types, in parallel where kubeadm allows: by-hand.sh install | add-worker | upgrade
# MASTERS and WORKERS are addresses, FILES holds the configuration files, and SSH_CONFIG says how to log in.
# With IMPORTED, the machines have their images. An upgrade goes to VERSION, whose packages are in REPOSITORY.
set -euo pipefail
read -ra masters <<<"$MASTERS"
read -ra workers <<<"$WORKERS"
hosts=("${masters[@]}" "${workers[@]}")
here=$(dirname "$0")

on() { ssh -F "$SSH_CONFIG" "$1" "sudo bash -euo pipefail -c ${2@Q}"; }
kube() { on "${masters[0]}" "kubectl --kubeconfig /etc/kubernetes/admin.conf $1"; }

started=()
start() { "$@" & started+=($!); }
finish() { for pid in "${started[@]}"; do wait "$pid"; done; started=(); }

prepare() {
  tar -C "$FILES" -c config.toml hosts.toml kubeadm.yaml | on "$1" "cd /root; tar -x
    install -D -t /etc/containerd config.toml
    install -D -t /etc/containerd/certs.d/registry.k8s.io hosts.toml
    install -D -t /etc/containerd/certs.d/docker.io hosts.toml
    printf 'net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n' >/etc/sysctl.d/kubernetes.conf
    sysctl -qp /etc/sysctl.d/kubernetes.conf
    systemctl restart containerd
    [ -n '$IMPORTED' ] || $2"
}
prepare_master() { prepare "$1" "kubeadm config images pull --config kubeadm.yaml"; }
prepare_worker() { prepare "$1" "{ $(cat "$here/pull-worker-images.sh"); }"; }

# A bridge on each node, and a route to the pods of each other node.
network() {
  local range='{.spec.podCIDR}' address='{.status.addresses[?(@.type=="InternalIP")].address}' nodes
  until nodes=$(kube "get nodes -o 'jsonpath={range .items[*]}$range $address{\"\\n\"}{end}'") &&
    [ "$(grep -c '/.* .' <<<"$nodes")" = ${#hosts[@]} ]; do
    ((SECONDS < 900))
    sleep 0.2
  done
  for host in "${hosts[@]}"; do start on "$host" "FIRST_INSTALL=${1:-} SELF=$host NODES=${nodes@Q}; $(cat "$here/routes.sh")"; done
  finish
  kube "wait --for=condition=Ready node --all --timeout=600s"
}

install() {
  local key join upload=
  for host in "${masters[@]}"; do start prepare_master "$host"; done
  for host in "${workers[@]}"; do start prepare_worker "$host"; done
  finish
  [ ${#masters[@]} = 1 ] || upload=--upload-certs
  key=$(on "${masters[0]}" "kubeadm init --config /root/kubeadm.yaml $upload" | sed -n 's/.*--certificate-key //p')
  join=$(on "${masters[0]}" "kubeadm token create --print-join-command")
  for host in "${workers[@]}"; do start on "$host" "$join"; done
  for host in "${masters[@]:1}"; do on "$host" "$join --control-plane --certificate-key $key"; done
  finish
  network first
  kube "-n kube-system wait --for=condition=Available deployment/coredns --timeout=600s"
}

add-worker() {
  local join
  start prepare_worker "${workers[-1]}"
  join=$(on "${masters[0]}" "kubeadm token create --print-join-command")
  finish
  on "${workers[-1]}" "$join"
  network
}

# While a master is upgraded, the endpoint may not answer.
patiently() { until "$@"; do ((SECONDS < 1500)); sleep 1; done; }
install_packages() { on "$1" "apt-get install -y -qq $(printf "%s=$VERSION-1.1 " "${@:2}")"; }

fetch_release() {
  on "$1" "curl -fsS $REPOSITORY/Release.key >/usr/share/keyrings/kubernetes.asc
    echo 'deb [signed-by=/usr/share/keyrings/kubernetes.asc] $REPOSITORY/ /' >/etc/apt/sources.list
    apt-get update -qq
    sed -i 's/^kubernetesVersion:.*/kubernetesVersion: v$VERSION/' /root/kubeadm.yaml"
  install_packages "$1" kubeadm
  on "$1" "$2"
}

# The steps of "Upgrading kubeadm clusters" in Kubernetes' manual, for one node.
upgrade_node() {
  local name
  name=$(on "$1" hostname)
  patiently on "$1" "kubeadm upgrade $2"
  patiently kube "drain $name --ignore-daemonsets --timeout=300s"
  install_packages "$1" kubelet kubectl
  on "$1" "systemctl daemon-reload; systemctl restart kubelet"
  patiently kube "wait node/$name --for=jsonpath={.status.nodeInfo.kubeletVersion}=v$VERSION --timeout=300s"
  patiently kube "wait node/$name --for=condition=Ready --timeout=300s"
  [[ " $MASTERS " != *" $1 "* ]] || patiently kube "--server https://$1:6443 get --raw /readyz"
  patiently kube "uncordon $name"
}

upgrade() {
  for host in "${masters[@]}"; do start fetch_release "$host" "kubeadm config images pull --config /root/kubeadm.yaml"; done
  for host in "${workers[@]}"; do start fetch_release "$host" "$(cat "$here/pull-worker-images.sh")"; done
  finish
  upgrade_node "${masters[0]}" "apply --yes v$VERSION"
  for host in "${hosts[@]:1}"; do upgrade_node "$host" node; done
  patiently kube "-n kube-system wait --for=condition=Available deployment/coredns --timeout=600s"
}

"$1"
