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
