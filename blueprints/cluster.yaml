# `npm run generate` writes this from the definitions in plugin/settings/.
tosca_definitions_version: cloudify_dsl_1_5

description: A Kubernetes cluster, built with kubeadm on machines that you reach by SSH.

imports:
  - cloudify/types/types.yaml
  - plugin.yaml

inputs:
  master_hosts:
    description: The pool's machines. Each is an address, or a mapping that also overrides ssh. Those beyond the count are spares.
  master_count:
    description: How many of the pool's machines to use. Omit it to use all; real Cloudify then needs a rendered blueprint.
    type: integer
    constraints: [{greater_or_equal: 1}]
  master_labels:
    description: Labels for the pool's nodes, as a mapping or as "a=b c=d".
    default: {}
  master_taints:
    description: Taints for the pool's nodes, each written as "key=value:NoSchedule".
    default: []
  master_kubelet_args:
    description: More flags for the pool's kubelets.
    default: {}
  worker_hosts:
    description: The pool's machines. Each is an address, or a mapping that also overrides ssh. Those beyond the count are spares.
    default: []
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
  ingress:
    description: Whether the workers run Traefik on ports 80 and 443.
    type: boolean
    default: false
  worker_pools:
    description: More pools of workers, by name, beside the pool workers that worker_hosts gives.
    type: dict
    default: {}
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
  download_mirror:
    description: A server that has each pinned download, such as Helm or a network's manifest, at URL/HOST/PATH of its own address.
    type: string
    default: ""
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
  dns_enabled:
    description: Whether to run CoreDNS and point the kubelets at it.
    type: boolean
    default: true
  kube_proxy:
    description: Whether to run kube-proxy. Turn it off for a network that replaces it.
    type: boolean
    default: true
  kube_proxy_args:
    description: More flags for kube-proxy.
    default: {}
  weave:
    description: The options of the weave network.
    type: dict
    default: {}
  flannel:
    description: The options of the flannel network.
    type: dict
    default: {}
  calico:
    description: The options of the calico network.
    type: dict
    default: {}
  cilium:
    description: The options of the cilium network.
    type: dict
    default: {}
  network_manifest:
    description: What the manifest network applies. Give one of file, url, url_secret and secret.
    type: dict
    default: {}
  cluster_name:
    description: The cluster's name in kubeadm's configuration and in its kubeconfig.
    type: string
    default: kubernetes
  virtual_ip:
    description: A free address on the masters' network, which keepalived keeps on a healthy master.
    type: string
    default: ""
  control_plane_endpoint:
    description: The host:port of your own load balancer for the API, in place of virtual_ip.
    type: string
    default: ""
  extra_sans:
    description: More names and addresses for the API server's certificate.
    default: []
  external_cloud_provider:
    description: Whether a cloud controller manager, which you install, initialises the nodes.
    type: boolean
    default: false
  external_etcd:
    description: An etcd of your own, in place of one on the masters.
    type: dict
    default: {}
  api_server_args:
    description: More flags for the API server, as a mapping or as "a=b c=d".
    default: {}
  controller_manager_args:
    description: More flags for the controller manager.
    default: {}
  scheduler_args:
    description: More flags for the scheduler.
    default: {}
  kubeadm_config:
    description: "Documents that are merged over those that kubeadm is given. Each is a mapping, YAML text or {file: PATH}."
    default: []
  balancer_image:
    description: The haproxy that workers run if there are several masters, and no virtual_ip or control_plane_endpoint.
    type: string
    default: docker.io/library/haproxy:3.2.19-alpine
  encrypt_secrets:
    description: Whether Secrets are encrypted in etcd. With auto, a new cluster encrypts them, and a running one stays as it is.
    default: auto
  audit:
    description: "Whether each master keeps an audit log: true, or a mapping with a policy or limits of your own."
    default: false
  oidc:
    description: An OpenID Connect provider whose tokens log in to the cluster.
    type: dict
    default: {}
  cis_defaults:
    description: Whether to apply the CIS benchmark's settings that break no workload. With auto, a new cluster gets them, and a running one stays as it is.
    default: auto
  snapshots:
    description: Regular etcd snapshots, which stay on each master.
    type: dict
    default: {}
  backups:
    description: Encrypted archives that the masters send to S3-compatible storage on a schedule.
    type: dict
    default: {}
  auto_renew_certificates:
    description: Whether each master renews its certificates before they expire. With auto, all do but those made by plain kubeadm.
    default: auto
  batch_size:
    description: How many workers an update, upgrade or maintenance takes at a time. At most half are drained at once.
    type: integer
    default: 3
  secret_prefix:
    description: What the names of this cluster's secrets start with. Each cluster of one manager needs its own.
    type: string
    default: ""
  dashboard:
    description: Whether to run Headlamp, a web interface for the cluster.
    type: boolean
    default: false
  addons:
    description: Add-ons of your own. They are applied in this order, once the nodes of all pools are Ready.
    type: list
    default: []
  storage:
    description: With local-path, a default StorageClass keeps each volume in a folder on its pod's node.
    type: string
    default: none
  load_balancer:
    description: With addresses, MetalLB gives one of them to each Service of the type LoadBalancer.
    type: dict
    default: {}
  metrics:
    description: Whether to run metrics-server, which `kubectl top` and autoscalers need.
    type: boolean
    default: false

node_templates:
  cluster:
    type: cloudify.nodes.kubeadm.Cluster
    properties:
      worker_pools: {get_input: worker_pools}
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
      download_mirror: {get_input: download_mirror}
      network: {get_input: network}
      pod_cidr: {get_input: pod_cidr}
      service_cidr: {get_input: service_cidr}
      dns_domain: {get_input: dns_domain}
      dns_enabled: {get_input: dns_enabled}
      kube_proxy: {get_input: kube_proxy}
      kube_proxy_args: {get_input: kube_proxy_args}
      weave: {get_input: weave}
      flannel: {get_input: flannel}
      calico: {get_input: calico}
      cilium: {get_input: cilium}
      network_manifest: {get_input: network_manifest}
      cluster_name: {get_input: cluster_name}
      virtual_ip: {get_input: virtual_ip}
      control_plane_endpoint: {get_input: control_plane_endpoint}
      extra_sans: {get_input: extra_sans}
      external_cloud_provider: {get_input: external_cloud_provider}
      external_etcd: {get_input: external_etcd}
      api_server_args: {get_input: api_server_args}
      controller_manager_args: {get_input: controller_manager_args}
      scheduler_args: {get_input: scheduler_args}
      kubeadm_config: {get_input: kubeadm_config}
      balancer_image: {get_input: balancer_image}
      encrypt_secrets: {get_input: encrypt_secrets}
      audit: {get_input: audit}
      oidc: {get_input: oidc}
      cis_defaults: {get_input: cis_defaults}
      snapshots: {get_input: snapshots}
      backups: {get_input: backups}
      auto_renew_certificates: {get_input: auto_renew_certificates}
      batch_size: {get_input: batch_size}
      secret_prefix: {get_input: secret_prefix}
      addons: {get_input: addons}
      storage: {get_input: storage}
      load_balancer: {get_input: load_balancer}
      metrics: {get_input: metrics}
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
    description: The ports and addresses of each pool's ingress controller.
    value: {get_attribute: [cluster, ingress]}
  next_steps:
    description: What to do next.
    value: {get_attribute: [cluster, next_steps]}

capabilities:
  cluster:
    description: What the masters publish.
    value: {get_attribute: [cluster, published]}
