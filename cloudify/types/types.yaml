# The base types that blueprints build on: the part of Cloudify's standard library that works without agents.
# The embedded engine and Cloudify's local mode both read this file. A Cloudify Manager uses its own.
tosca_definitions_version: cloudify_dsl_1_5

metadata:
  cloudify_types: true

plugins:
  default_workflows: { executor: central_deployment_agent, install: false }
  script: { executor: host_agent, install: false }
  cfy_extensions: { executor: central_deployment_agent, install: false }

node_types:
  cloudify.nodes.Root:
    properties:
      use_external_resource:
        description: Tells the node's scripts that the resource exists already. Required properties become optional.
        type: boolean
        default: false
      resource_id:
        description: The name of that existing resource.
        required: false
    interfaces:
      cloudify.interfaces.lifecycle:
        precreate: {}
        create: {}
        configure: {}
        start: {}
        poststart: {}
        prestop: {}
        stop: {}
        delete: {}
        postdelete: {}
        preupdate: {}
        update: {}
        postupdate: {}
        update_config: {}
        update_apply: {}
        update_postapply: {}
        preheal: {}
        heal: {}
        postheal: {}
        pull: {}
        check_drift: {}
      cloudify.interfaces.validation:
        create: {}
        delete: {}
        check_status: {}
        creation: {}
        deletion: {}
      cloudify.interfaces.monitoring:
        start: {}
        stop: {}

  cloudify.nodes.Compute:
    derived_from: cloudify.nodes.Root
    properties:
      ip:
        description: The machine's address, if it is known in advance.
        default: ""
      os_family:
        description: The kind of operating system.
        default: linux
      # The default is Cloudify's, so that scripts meant for a remote agent are refused and not run on this machine.
      agent_config:
        description: Set install_method to none. Agents are not supported.
        default: { install_method: remote }
      install_agent:
        description: The older switch; false means the same as install_method none.
        default: ""
      cloudify_agent:
        description: The older name of agent_config.
        default: {}
    interfaces:
      cloudify.interfaces.host:
        get_state: {}
      cloudify.interfaces.monitoring_agent:
        install: {}
        start: {}
        stop: {}
        uninstall: {}

  cloudify.nodes.Container: { derived_from: cloudify.nodes.Compute }
  cloudify.nodes.Tier: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.Volume: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.ObjectStorage: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.Network: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.Subnet: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.Port: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.Router: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.LoadBalancer: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.VirtualIP: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.SecurityGroup: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.Database: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.ApplicationModule: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.SoftwareComponent: { derived_from: cloudify.nodes.Root }
  cloudify.nodes.DBMS: { derived_from: cloudify.nodes.SoftwareComponent }
  cloudify.nodes.ApplicationServer: { derived_from: cloudify.nodes.SoftwareComponent }
  cloudify.nodes.MessageBusServer: { derived_from: cloudify.nodes.SoftwareComponent }
  cloudify.nodes.WebServer:
    derived_from: cloudify.nodes.SoftwareComponent
    properties:
      port: { description: The port that it listens on., default: 80 }

  # These need a Cloudify Manager. They are declared so that they can be refused by name.
  cloudify.nodes.Component:
    derived_from: cloudify.nodes.Root
    properties:
      resource_config: { default: {} }
      client: { default: {} }
      plugins: { default: {} }
      secrets: { default: {} }
    interfaces:
      cloudify.interfaces.lifecycle:
        create: cfy_extensions.cloudify_types.component.upload_blueprint
  cloudify.nodes.ServiceComponent: { derived_from: cloudify.nodes.Component }
  cloudify.nodes.SharedResource:
    derived_from: cloudify.nodes.Root
    properties:
      resource_config: { default: {} }
      client: { default: {} }
    interfaces:
      cloudify.interfaces.lifecycle:
        create: cfy_extensions.cloudify_types.shared_resource.connect_deployment

relationships:
  cloudify.relationships.depends_on:
    properties:
      connection_type:
        description: all_to_all links each source instance to every target instance; all_to_one links all to the same one.
        default: all_to_all
    source_interfaces:
      cloudify.interfaces.relationship_lifecycle: &relationship_lifecycle
        preconfigure: {}
        postconfigure: {}
        establish: {}
        unlink: {}
        update: {}
        check_drift: {}
    target_interfaces:
      cloudify.interfaces.relationship_lifecycle: *relationship_lifecycle
  cloudify.relationships.connected_to: { derived_from: cloudify.relationships.depends_on }
  cloudify.relationships.contained_in: { derived_from: cloudify.relationships.depends_on }
  cloudify.relationships.depends_on_lifecycle_operation:
    derived_from: cloudify.relationships.depends_on
    properties:
      operation:
        description: The target's operation to wait for (precreate, create or configure), in place of its whole install.
        type: string

workflows:
  # Unlike Cloudify's, install and uninstall are available in every state: both are safe to repeat.
  install:
    mapping: default_workflows.cloudify.plugins.workflows.install
    parameters: &filters
      type_names:
        description: Only nodes of these types. Empty means all.
        type: list
        item_type: node_type
        default: []
      node_ids:
        description: Only these nodes. Empty means all.
        type: list
        item_type: node_id
        default: []
      node_instance_ids:
        description: Only these instances. Empty means all.
        type: list
        item_type: node_instance
        default: []

  uninstall:
    mapping: default_workflows.cloudify.plugins.workflows.uninstall
    parameters:
      <<: *filters
      ignore_failure: &ignore_failure
        description: Go on when an operation fails, for example on a machine that is dead.
        type: boolean
        default: false
      force: &force
        description: Drain without honouring disruption budgets, and delete pods that have no controller.
        type: boolean
        default: false
      drain_timeout: &drain_timeout
        description: Seconds to wait for a node to drain.
        type: integer
        default: 300

  reinstall:
    mapping: default_workflows.cloudify.plugins.workflows.reinstall
    availability_rules: &installed
      node_instances_active: [all, partial]
    parameters:
      <<: *filters
      ignore_failure: *ignore_failure

  start:
    mapping: default_workflows.cloudify.plugins.workflows.start
    availability_rules: *installed
    parameters:
      <<: *filters
      operation_parms: { description: Inputs for each start operation., default: {} }
      run_by_dependency_order: &ordered
        description: Follow the relationships between instances, and do not run all at once.
        type: boolean
        default: true

  stop:
    mapping: default_workflows.cloudify.plugins.workflows.stop
    availability_rules: *installed
    parameters:
      <<: *filters
      operation_parms: { description: Inputs for each stop operation., default: {} }
      run_by_dependency_order: *ordered

  restart:
    mapping: default_workflows.cloudify.plugins.workflows.restart
    availability_rules: *installed
    parameters:
      <<: *filters
      stop_parms: { description: Inputs for each stop operation., default: {} }
      start_parms: { description: Inputs for each start operation., default: {} }
      run_by_dependency_order: *ordered

  execute_operation:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *filters
      operation:
        description: The operation to run, as interface.operation. Nodes that lack it are skipped.
        type: operation_name
      operation_kwargs: { description: Inputs for the operation., default: {} }
      allow_kwargs_override:
        description: Let operation_kwargs replace inputs that the blueprint sets.
        default: null
      run_by_dependency_order: &unordered
        <<: *ordered
        default: false

  check_status:
    mapping: default_workflows.cloudify.plugins.workflows.check_status
    availability_rules: *installed
    parameters:
      <<: *filters
      run_by_dependency_order: *unordered

  check_drift:
    mapping: default_workflows.cloudify.plugins.workflows.check_drift
    availability_rules: *installed
    parameters:
      <<: *filters
      run_by_dependency_order: *ordered

  heal:
    mapping: default_workflows.cloudify.plugins.workflows.auto_heal_reinstall_node_subgraph
    availability_rules: *installed
    parameters:
      node_instance_id:
        description: Heal only this instance's machine and what it contains. Without it, the whole deployment.
        type: node_instance
        required: false
      diagnose_value: { description: A reason to put in the log., default: Not provided }
      ignore_failure:
        description: Go on when an uninstall step of a reinstall fails.
        type: boolean
        default: true
      check_status:
        description: Check each instance first. With false, the last recorded check is used.
        type: boolean
        default: true
      allow_reinstall:
        description: Reinstall an instance that has no heal operation, or whose heal failed.
        type: boolean
        default: true
      force_reinstall:
        description: Reinstall without checking or healing.
        type: boolean
        default: false

  scale:
    mapping: default_workflows.cloudify.plugins.workflows.scale_entity
    availability_rules: *installed
    parameters:
      scalable_entity_name: { description: The scaling group or node to scale., type: string }
      delta:
        description: How many instances to add. A negative number removes them.
        type: integer
        default: 1
      scale_compute:
        description: Scale the machine that contains the node, and not the node alone.
        type: boolean
        default: false
      include_instances: { description: Instances to remove first., default: null }
      exclude_instances: { description: Instances never to remove., default: null }
      ignore_failure: *ignore_failure
      rollback_if_failed:
        description: Remove the new instances if adding them fails.
        type: boolean
        default: true
      abort_started:
        description: First undo an earlier scaling that did not finish.
        type: boolean
        default: false
      force: *force
      drain_timeout: *drain_timeout
