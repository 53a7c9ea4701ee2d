tosca_definitions_version: cloudify_dsl_1_5

description: A pool of workers for a cluster that was made elsewhere. The version, network and ranges must be that cluster's.

imports:
  - cloudify/types/types.yaml
  - plugin.yaml

inputs:
  worker_hosts:
    description: 'The workers'' machines: addresses, user@address:port, or mappings that override ssh. Those beyond the count are spares.'
  worker_count:
    description: How many workers to install. Afterwards only scale changes it.
    type: integer
    constraints: [{greater_or_equal: 0}]
  # From here to the end of the inputs, tools/reference.ts copies from plugin.yaml.
  join_command_secret:
    description: 'For an existing cluster: the secret that holds a `kubeadm join` command.'
    type: string
    default: ''
  join_command_file:
    description: 'For an existing cluster: a file that holds a `kubeadm join` command.'
    type: string
    default: ''
  secret_prefix:
    description: Put before the names of this cluster's secrets. Each cluster of one manager needs its own.
    type: string
    default: ''
  ssh:
    description: 'How to log in: user, port, key_file, bastion and so on. Credentials are files or names of secrets.'
    default: {}
  kubernetes_version:
    description: The Kubernetes release, in quotes. On a running cluster, the upgrade workflow applies a change.
    type: string
    default: 1.37.4
  install_from:
    description: 'Where the software comes from: packages, bundle or preinstalled.'
    type: string
    default: packages
  bundle_file:
    description: The archive made by `kubewright bundle`, for install_from bundle.
    type: string
    default: ''
  package_repository:
    description: 'Another repository in the layout of pkgs.k8s.io: url, key_fingerprint, key_url.'
    type: dict
    default: {}
  image_repository:
    description: The registry that the control plane's images come from.
    type: string
    default: registry.k8s.io
  registries:
    description: 'Per registry host: mirrors, ca_file, username, password_secret, insecure.'
    type: dict
    default: {}
  proxy:
    description: 'An HTTP proxy for the machines: http, https, no_proxy, username, password_secret.'
    type: dict
    default: {}
  containerd_config:
    description: TOML that is merged over our containerd configuration.
    type: textarea
    default: ''
  ignore_checks:
    description: Names of preflight checks to waive.
    type: list
    default: []
  network:
    description: 'The pod network: weave, routed, manifest or none. Fixed at install.'
    type: string
    default: weave
  pod_cidr:
    description: The range of pod addresses. Fixed at install.
    type: string
    default: 10.32.0.0/12
  service_cidr:
    description: The range of Service addresses. The API is its base + 1 and DNS its base + 10. Fixed at install.
    type: string
    default: 10.152.183.0/24
  dns_domain:
    description: The cluster's DNS domain. Fixed at install.
    type: string
    default: cluster.local
  external_cloud_provider:
    description: Whether a cloud controller manager, which you install, initialises the nodes.
    type: boolean
    default: false
  extra_files:
    description: Files for the machines, each with a path, one of file, secret and content, and optionally roles. A file that only the control plane names goes to masters alone.
    type: list
    default: []
  kubeadm_config:
    description: 'kubeadm, kubelet or kube-proxy documents, merged by kind over ours: mappings, YAML text, or {file: PATH}.'
    default: []
  batch_size:
    description: How many workers an update, upgrade or maintenance takes at a time.
    type: integer
    default: 3
  worker_labels:
    description: 'Node labels: a mapping, or the string "a=b c=d".'
    default: {}
  worker_taints:
    description: 'Node taints: a list or string of "key=value:NoSchedule".'
    default: []
  worker_kubelet_args:
    description: 'More flags for the kubelet: a mapping, or the string "a=b c=d".'
    default: {}
  worker_user_kubeconfig:
    description: Whether root and the SSH user get a kubeconfig that may only view.
    type: boolean
    default: false

node_templates:
  cluster:
    type: cloudify.nodes.kubeadm.Cluster
    properties:
      existing: true
      join_command_secret: {get_input: join_command_secret}
      join_command_file: {get_input: join_command_file}
      secret_prefix: {get_input: secret_prefix}
      ssh: {get_input: ssh}
      kubernetes_version: {get_input: kubernetes_version}
      install_from: {get_input: install_from}
      bundle_file: {get_input: bundle_file}
      package_repository: {get_input: package_repository}
      image_repository: {get_input: image_repository}
      registries: {get_input: registries}
      proxy: {get_input: proxy}
      containerd_config: {get_input: containerd_config}
      ignore_checks: {get_input: ignore_checks}
      network: {get_input: network}
      pod_cidr: {get_input: pod_cidr}
      service_cidr: {get_input: service_cidr}
      dns_domain: {get_input: dns_domain}
      external_cloud_provider: {get_input: external_cloud_provider}
      extra_files: {get_input: extra_files}
      kubeadm_config: {get_input: kubeadm_config}
      batch_size: {get_input: batch_size}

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
