# Pulls the three images that a worker needs, all at once.
kubeadm config images list --config /root/kubeadm.yaml | grep -E 'pause|kube-proxy|coredns' |
  xargs -P 3 -n 1 ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d >/dev/null
