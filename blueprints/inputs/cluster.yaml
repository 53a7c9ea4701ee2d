# Inputs for blueprints/cluster.yaml. docs/reference.md lists all of them.
master_hosts: [10.0.0.11]
# Machines beyond the count are spares, for scale and heal.
worker_hosts: [10.0.0.21, 10.0.0.22, 10.0.0.23]
master_count: 1
worker_count: 2
# Credentials are files or names of secrets, never inline.
ssh: {user: ubuntu, key_file: ~/.ssh/id_ed25519}

# Keep the quotes: YAML reads an unquoted 1.30 as 1.3.
kubernetes_version: "1.37.4"

# The ranges cannot change later. A virtual_ip gives the API an address that outlives each master.
pod_cidr: 10.32.0.0/12
# virtual_ip: 10.0.0.10

worker_labels: {disk: ssd}
ingress: false

# More pools, and add-ons of your own. For real Cloudify, `kubewright blueprints render` makes their blueprint.
# worker_pools:
#   db: {hosts: [10.0.0.31, 10.0.0.32], labels: {disk: ssd}, taints: ["db=only:NoSchedule"]}
# addons:
#   - {name: prices, manifests: [{file: prices.yaml}], namespace: shop}
