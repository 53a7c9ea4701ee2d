# `npm run generate` writes this from the definitions in plugin/settings/.
tosca_definitions_version: cloudify_dsl_1_5

description: A pool of workers for a cluster that was made elsewhere. The version, network and ranges must be that cluster's.

imports:
  - cloudify/types/types.yaml
  - plugin.yaml

inputs:
  worker_hosts:
    description: The pool's machines. Each is an address, or a mapping that also overrides ssh. Those beyond the count are spares.
  worker_count:
    description: How many of the pool's machines to use. Omit it to use all; real Cloudify then needs a rendered blueprint.
    type: integer
    constraints: [{greater_or_equal: 0}]
  worker_labels:
    description: Labels for the pool's nodes, as a mapping or as "a=b c=d".
    default: {}
  worker_taints:
    description: Taints for the pool's nodes, each written as "key=value:NoSchedule".
    default: []
  worker_kubelet_args:
    description: More flags for the pool's kubelets.
    default: {}
  worker_user_kubeconfig:
    description: Whether root and the SSH user of each machine get a kubeconfig that may only view.
    type: boolean
    default: false
  ssh:
    description: How to log in to the machines. Credentials are files or names of secrets.
    default: {}
  extra_files:
    description: Files to put on the machines. One that only the control plane reads goes to the masters alone.
    type: list
    default: []
  kubernetes_version:
    description: The Kubernetes release, in quotes. On a running cluster, an upgrade applies a change.
    type: string
    default: 1.37.4
  image_repository:
    description: The registry that the control plane's images come from.
    type: string
    default: registry.k8s.io
  install_from:
    description: Where the machines get containerd and the Kubernetes programs.
    type: string
    default: packages
  bundle_file:
    description: The archive that `kubewright bundle` made. It is used when install_from is bundle.
    type: string
    default: ""
  package_repository:
    description: Where packages come from. A mirror must have the layout of pkgs.k8s.io.
    type: dict
    default: {}
  registries:
    description: How the machines reach image registries. Each key is a registry's host, or _default.
    type: dict
    default: {}
  proxy:
    description: An HTTP proxy for the machines.
    type: dict
    default: {}
  containerd_config:
    description: TOML that is merged over kubewright's configuration of containerd.
    type: textarea
    default: ""
  ignore_checks:
    description: The preflight checks to waive.
    type: list
    default: []
  network:
    description: The pod network. It is fixed at install.
    type: string
    default: weave
  pod_cidr:
    description: The range of pod addresses, or a list of an IPv4 and an IPv6 range for dual stack. It is fixed at install.
    default: 10.32.0.0/12
  service_cidr:
    description: The range of Service addresses, or two for dual stack, where the default also has fd00:152:183::/112. The API is at the first range's base + 1, and DNS at its base + 10. It is fixed at install.
    default: 10.152.183.0/24
  dns_domain:
    description: The cluster's DNS domain. It is fixed at install.
    type: string
    default: cluster.local
  flannel:
    description: The options of the flannel network.
    type: dict
    default: {}
  cilium:
    description: The options of the cilium network.
    type: dict
    default: {}
  external_cloud_provider:
    description: Whether a cloud controller manager, which you install, initialises the nodes.
    type: boolean
    default: false
  kubeadm_config:
    description: "Documents that are merged over those that kubeadm is given. Each is a mapping, YAML text or {file: PATH}."
    default: []
  batch_size:
    description: How many workers an update, upgrade or maintenance takes at a time. At most half are drained at once.
    type: integer
    default: 3
  secret_prefix:
    description: What the names of this cluster's secrets start with. Each cluster of one manager needs its own.
    type: string
    default: ""
  join_command_secret:
    description: The secret that holds the `kubeadm join` command of an existing cluster.
    type: string
    default: ""
  join_command_file:
    description: A file that holds the `kubeadm join` command of an existing cluster.
    type: string
    default: ""

node_templates:
  cluster:
    type: cloudify.nodes.kubeadm.Cluster
    properties:
      existing: true
      ssh: {get_input: ssh}
      extra_files: {get_input: extra_files}
      kubernetes_version: {get_input: kubernetes_version}
      image_repository: {get_input: image_repository}
      install_from: {get_input: install_from}
      bundle_file: {get_input: bundle_file}
      package_repository: {get_input: package_repository}
      registries: {get_input: registries}
      proxy: {get_input: proxy}
      containerd_config: {get_input: containerd_config}
      ignore_checks: {get_input: ignore_checks}
      network: {get_input: network}
      pod_cidr: {get_input: pod_cidr}
      service_cidr: {get_input: service_cidr}
      dns_domain: {get_input: dns_domain}
      flannel: {get_input: flannel}
      cilium: {get_input: cilium}
      external_cloud_provider: {get_input: external_cloud_provider}
      kubeadm_config: {get_input: kubeadm_config}
      batch_size: {get_input: batch_size}
      secret_prefix: {get_input: secret_prefix}
      join_command_secret: {get_input: join_command_secret}
      join_command_file: {get_input: join_command_file}
  worker_host:
    type: cloudify.nodes.kubeadm.Host
    properties:
      pool: workers
      machines: {get_input: worker_hosts}
    relationships:
      - {type: cloudify.relationships.depends_on, target: cluster}
  worker:
    type: cloudify.nodes.kubeadm.Worker
    properties:
      labels: {get_input: worker_labels}
      taints: {get_input: worker_taints}
      kubelet_args: {get_input: worker_kubelet_args}
      user_kubeconfig: {get_input: worker_user_kubeconfig}
    relationships:
      - {type: cloudify.relationships.contained_in, target: worker_host}
      - {type: cloudify.relationships.depends_on, target: cluster}

groups:
  workers: {members: [worker_host, worker]}

policies:
  workers:
    type: cloudify.policies.scaling
    properties: {default_instances: {get_input: worker_count}, min_instances: 0}
    targets: [workers]

outputs:
  endpoint:
    description: The URL of the API.
    value: {get_attribute: [cluster, endpoint]}
  kubernetes_version:
    description: The release that the cluster runs.
    value: {get_attribute: [cluster, running_version]}
