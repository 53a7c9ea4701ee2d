tosca_definitions_version: cloudify_dsl_1_5

description: A Kubernetes cluster, built with kubeadm on machines that you reach by SSH.

imports:
  - cloudify/types/types.yaml
  - plugin.yaml

inputs:
  master_hosts:
    description: 'The masters'' machines: addresses, user@address:port, or mappings that override ssh. Those beyond the count are spares.'
  master_count:
    description: How many masters to install. Afterwards only scale changes it.
    type: integer
    constraints: [{greater_or_equal: 1}]
  worker_hosts:
    description: 'The workers'' machines: addresses, user@address:port, or mappings that override ssh. Those beyond the count are spares.'
    default: []
  worker_count:
    description: How many workers to install. Afterwards only scale changes it.
    type: integer
    constraints: [{greater_or_equal: 0}]
  ingress:
    description: Whether the workers run Traefik on ports 80 and 443.
    type: boolean
    default: false
  dashboard:
    description: Whether to run Headlamp, a web interface for the cluster.
    type: boolean
    default: false
  # From here to the end of the inputs, tools/reference.ts copies from plugin.yaml.
  ssh:
    description: 'How to log in: user, port, key_file, bastion and so on. Credentials are files or names of secrets.'
    default: {}
  kubernetes_version:
    description: The Kubernetes release, in quotes. On a running cluster, the upgrade workflow applies a change.
    type: string
    default: 1.37.4
  cluster_name:
    description: The cluster's name in kubeadm's configuration and in its kubeconfig.
    type: string
    default: kubernetes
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
  weave:
    description: 'Weave''s options: mtu, password_secret, fast_datapath, network_policy, multicast, registry, iptables_backend.'
    type: dict
    default: {}
  network_manifest:
    description: 'For network manifest: one of file, url, url_secret and secret, and optionally sha256.'
    type: dict
    default: {}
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
  dns_enabled:
    description: Whether to run CoreDNS and point the kubelets at it.
    type: boolean
    default: true
  kube_proxy:
    description: Whether to run kube-proxy. Turn it off for a network that replaces it.
    type: boolean
    default: true
  virtual_ip:
    description: A free address on the masters' network, which keepalived keeps on a healthy master. Fixed at install.
    type: string
    default: ''
  control_plane_endpoint:
    description: The host:port of your own load balancer for the API, in place of virtual_ip. Fixed at install.
    type: string
    default: ''
  extra_sans:
    description: More names and addresses for the API server's certificate.
    default: []
  external_cloud_provider:
    description: Whether a cloud controller manager, which you install, initialises the nodes.
    type: boolean
    default: false
  external_etcd:
    description: 'An etcd of your own: endpoints, ca_file, cert_file, and key_file or key_secret.'
    type: dict
    default: {}
  api_server_args:
    description: 'More flags for the API server: a mapping, or the string "a=b c=d".'
    default: {}
  controller_manager_args:
    description: More flags for the controller manager.
    default: {}
  scheduler_args:
    description: More flags for the scheduler.
    default: {}
  kube_proxy_args:
    description: More flags for kube-proxy.
    default: {}
  extra_files:
    description: Files for the machines, each with a path, one of file, secret and content, and optionally roles. A file that only the control plane names goes to masters alone.
    type: list
    default: []
  kubeadm_config:
    description: 'kubeadm, kubelet or kube-proxy documents, merged by kind over ours: mappings, YAML text, or {file: PATH}.'
    default: []
  snapshots:
    description: 'etcd snapshots on each master: schedule (a systemd calendar time, such as daily) and keep (7).'
    type: dict
    default: {}
  batch_size:
    description: How many workers an update, upgrade or maintenance takes at a time.
    type: integer
    default: 3
  secret_prefix:
    description: Put before the names of this cluster's secrets. Each cluster of one manager needs its own.
    type: string
    default: ''
  master_labels:
    description: 'Node labels: a mapping, or the string "a=b c=d".'
    default: {}
  master_taints:
    description: 'Node taints: a list or string of "key=value:NoSchedule".'
    default: []
  master_kubelet_args:
    description: 'More flags for the kubelet: a mapping, or the string "a=b c=d".'
    default: {}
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
      ssh: {get_input: ssh}
      kubernetes_version: {get_input: kubernetes_version}
      cluster_name: {get_input: cluster_name}
      install_from: {get_input: install_from}
      bundle_file: {get_input: bundle_file}
      package_repository: {get_input: package_repository}
      image_repository: {get_input: image_repository}
      registries: {get_input: registries}
      proxy: {get_input: proxy}
      containerd_config: {get_input: containerd_config}
      ignore_checks: {get_input: ignore_checks}
      network: {get_input: network}
      weave: {get_input: weave}
      network_manifest: {get_input: network_manifest}
      pod_cidr: {get_input: pod_cidr}
      service_cidr: {get_input: service_cidr}
      dns_domain: {get_input: dns_domain}
      dns_enabled: {get_input: dns_enabled}
      kube_proxy: {get_input: kube_proxy}
      virtual_ip: {get_input: virtual_ip}
      control_plane_endpoint: {get_input: control_plane_endpoint}
      extra_sans: {get_input: extra_sans}
      external_cloud_provider: {get_input: external_cloud_provider}
      external_etcd: {get_input: external_etcd}
      api_server_args: {get_input: api_server_args}
      controller_manager_args: {get_input: controller_manager_args}
      scheduler_args: {get_input: scheduler_args}
      kube_proxy_args: {get_input: kube_proxy_args}
      extra_files: {get_input: extra_files}
      kubeadm_config: {get_input: kubeadm_config}
      snapshots: {get_input: snapshots}
      batch_size: {get_input: batch_size}
      secret_prefix: {get_input: secret_prefix}

  master_host:
    type: cloudify.nodes.kubeadm.Host
    properties:
      pool: masters
      machines: {get_input: master_hosts}
    relationships:
      - {type: cloudify.relationships.depends_on, target: cluster}

  master:
    type: cloudify.nodes.kubeadm.Master
    properties:
      labels: {get_input: master_labels}
      taints: {get_input: master_taints}
      kubelet_args: {get_input: master_kubelet_args}
    relationships:
      - {type: cloudify.relationships.contained_in, target: master_host}
      - {type: cloudify.relationships.depends_on, target: cluster}

  network:
    type: cloudify.nodes.kubeadm.Network
    relationships:
      - {type: cloudify.relationships.depends_on, target: cluster}
      - {type: cloudify.relationships.depends_on, target: master}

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
      - {type: cloudify.relationships.depends_on, target: master}
      - {type: cloudify.relationships.depends_on, target: network}

  ready:
    type: cloudify.nodes.kubeadm.Ready
    relationships:
      - {type: cloudify.relationships.depends_on, target: cluster}
      - {type: cloudify.relationships.depends_on, target: network}
      - {type: cloudify.relationships.depends_on, target: worker}

  ingress:
    type: cloudify.nodes.kubeadm.Ingress
    properties:
      pool: workers
      enabled: {get_input: ingress}
    relationships:
      - {type: cloudify.relationships.depends_on, target: cluster}
      - {type: cloudify.relationships.depends_on, target: ready}

  dashboard:
    type: cloudify.nodes.kubeadm.Addon
    properties:
      builtin: headlamp
      enabled: {get_input: dashboard}
    relationships:
      - {type: cloudify.relationships.depends_on, target: cluster}
      - {type: cloudify.relationships.depends_on, target: ready}

groups:
  masters: {members: [master_host, master]}
  workers: {members: [worker_host, worker]}

policies:
  masters:
    type: cloudify.policies.scaling
    properties: {default_instances: {get_input: master_count}, min_instances: 1}
    targets: [masters]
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
  ingress:
    description: Per pool with an ingress controller, its ports and addresses.
    value: {get_attribute: [cluster, ingress]}
  next_steps:
    description: What to do next.
    value: {get_attribute: [cluster, next_steps]}

capabilities:
  cluster:
    description: What the masters publish.
    value: {get_attribute: [cluster, published]}
