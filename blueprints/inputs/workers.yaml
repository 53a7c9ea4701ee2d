# Inputs for blueprints/workers.yaml, which adds workers to a cluster that was made elsewhere.
worker_hosts: [10.0.0.31, 10.0.0.32]
worker_count: 2
ssh: {user: ubuntu, key_file: ~/.ssh/id_ed25519}

# These must be the cluster's own.
kubernetes_version: "1.37.4"
network: weave
pod_cidr: 10.32.0.0/12

# A secret that holds the output of `kubeadm token create --print-join-command`.
# Leave it out to use the secrets that another deployment has stored.
join_command_secret: join_command
