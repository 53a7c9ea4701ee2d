tosca_definitions_version: cloudify_dsl_1_5
description: The shape of a cluster, on machines that are only names. Nothing is contacted.
imports: [cloudify/types/types.yaml]

plugins:
  kubewright: { executor: central_deployment_agent, install: false }

inputs:
  master_hosts: { description: The machines for the control plane. }
  worker_hosts: { description: The machines for workers. Those beyond the count are spares., default: [] }
  worker_count:
    description: How many workers to install.
    type: integer
    constraints: [{ in_range: [0, 1000] }]
  kubernetes_version: { description: The version to install., default: "1.34.3" }
  network:
    description: The pod network.
    type: string
    default: weave
    constraints: [{ valid_values: [weave, routed] }]
  ingress: { description: Run an ingress controller., type: boolean, default: false }
  motto:
    {
      description: 'Text that is repeated everywhere, such as <img src=x onerror="alert(1)">.',
      type: string,
      default: "",
    }
  log_lines: { description: How many lines each worker logs., type: integer, default: 1 }

dsl_definitions:
  - &run kubewright.kubewright_bridge.tasks.run

node_types:
  stand_in.Cluster:
    derived_from: cloudify.nodes.Root
    properties:
      masters: { default: { get_input: master_hosts } }
      workers: { default: { get_input: worker_hosts } }
      version: { default: { get_input: kubernetes_version } }
      motto: { default: { get_input: motto } }
      log_lines: { default: { get_input: log_lines } }
  stand_in.Host: { derived_from: cloudify.nodes.Compute }
  stand_in.Master: { derived_from: cloudify.nodes.Root }
  stand_in.Worker: { derived_from: cloudify.nodes.Root }
  stand_in.Network: { derived_from: cloudify.nodes.Root }
  stand_in.Ingress: { derived_from: cloudify.nodes.Root, properties: { enabled: { default: { get_input: ingress } } } }
  stand_in.Ready: { derived_from: cloudify.nodes.Root }

node_templates:
  cluster:
    type: stand_in.Cluster
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: *run, inputs: { script: operation.ts, step: preflight } }
        delete: { implementation: *run, inputs: { script: operation.ts, step: forget } }
        check_drift: { implementation: *run, inputs: { script: operation.ts, step: drift } }
        update: &nothing { implementation: *run, inputs: { script: operation.ts, step: nothing } }
      kubewright.workflow:
        plan: { implementation: *run, inputs: { script: operation.ts, step: plan } }
      kubeadm:
        status: { implementation: *run, inputs: { script: operation.ts, step: status } }
        kubeconfig: { implementation: *run, inputs: { script: operation.ts, step: kubeconfig } }
        restore: { implementation: *run, inputs: { script: operation.ts, step: restore, file: "" } }
        upgrade: { implementation: *run, inputs: { script: operation.ts, step: upgrade, version: "", plan: false } }
        backup:
          implementation: *run
          inputs: { script: operation.ts, step: backup, file: "", passphrase_secret: "", plan: false }
        verify: *nothing
  master_host: &host
    type: stand_in.Host
    properties: { agent_config: { install_method: none } }
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: *run, inputs: { script: operation.ts, step: claim } }
      cloudify.interfaces.validation: { check_status: *nothing }
    relationships: [{ type: cloudify.relationships.depends_on, target: cluster }]
  worker_host: *host
  master:
    type: stand_in.Master
    interfaces:
      cloudify.interfaces.lifecycle: { configure: *nothing }
    relationships: [{ type: cloudify.relationships.contained_in, target: master_host }]
  network:
    type: stand_in.Network
    interfaces:
      cloudify.interfaces.lifecycle: { create: *nothing }
    relationships: [{ type: cloudify.relationships.depends_on, target: master }]
  worker:
    type: stand_in.Worker
    interfaces:
      cloudify.interfaces.lifecycle:
        configure: { implementation: *run, inputs: { script: operation.ts, step: join } }
        heal: { implementation: *run, inputs: { script: operation.ts, step: heal } }
      cloudify.interfaces.validation:
        check_status: { implementation: *run, inputs: { script: operation.ts, step: check } }
    relationships:
      - { type: cloudify.relationships.contained_in, target: worker_host }
      - { type: cloudify.relationships.depends_on, target: master }
  ready:
    type: stand_in.Ready
    relationships:
      - { type: cloudify.relationships.depends_on, target: network }
      - { type: cloudify.relationships.depends_on, target: worker }
  ingress:
    type: stand_in.Ingress
    relationships: [{ type: cloudify.relationships.depends_on, target: ready }]

groups:
  masters: { members: [master_host] }
  workers: { members: [worker_host] }

policies:
  masters:
    { type: cloudify.policies.scaling, targets: [masters], properties: { default_instances: 1, min_instances: 1 } }
  workers:
    type: cloudify.policies.scaling
    targets: [workers]
    properties: { default_instances: { get_input: worker_count } }

workflows:
  restore:
    mapping: &execute default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      operation: { default: kubeadm.restore }
      operation_kwargs: { default: {} }
      allow_kwargs_override: { default: true }
  upgrade:
    mapping: *execute
    parameters: { operation: { default: kubeadm.upgrade }, operation_kwargs: { default: {} } }
  backup:
    mapping: *execute
    parameters: { operation: { default: kubeadm.backup }, operation_kwargs: { default: {} } }
  verify:
    mapping: *execute
    parameters: { operation: { default: kubeadm.verify }, operation_kwargs: { default: {} } }

outputs:
  endpoint: { description: Where the API is., value: "https://192.0.2.10:6443" }
  motto: { value: { get_input: motto } }
