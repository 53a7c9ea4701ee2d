# The node types and workflows of kubewright. Every operation runs the script that its `script` input names.
tosca_definitions_version: cloudify_dsl_1_5

plugins:
  kubewright:
    executor: central_deployment_agent
    package_name: kubewright
    package_version: "0.2.0"

dsl_definitions:
  # Waiting for another instance is a retry. A script bounds its own attempts, and its errors are final.
  waits: &waits {implementation: kubewright.kubewright_bridge.tasks.run, max_retries: -1, retry_interval: 3}
  once: &once {implementation: kubewright.kubewright_bridge.tasks.run, max_retries: 0}

  # What the embedded engine needs to know of this plugin. Cloudify ignores it.
  embedded_engine:
    # The name of the plugin's own interface. Its node types are under cloudify.nodes, in the same name.
    name: kubeadm
    # Renders a shipped blueprint for a deployment's inputs, since Cloudify's DSL has no loops.
    renderer: scripts/blueprint/render.ts
    # Operations whose result is not masked: it is meant to hold a key, or it holds settings that are then stored.
    unmasked_operations: [kubeadm.kubeconfig, kubeadm.locate]
    # By node type, the properties that say how to log in somewhere. They must name secrets, and hold none.
    logins:
      cloudify.nodes.kubeadm.Cluster: [ssh, proxy, registries, backups, package_repository]
      cloudify.nodes.kubeadm.Host: [machines]
    # Standard operations that a type has gained. A stored plan that lacks the property of that time did not turn them off.
    gained_operations:
      - type: cloudify.nodes.kubeadm.Ready
        operations: [update, check_drift]
        with_property: download_mirror
    # More parameters for built-in workflows. Operations read them from ctx.parameters.
    workflow_parameters:
      scale_entity: &draining
        force:
          description: Drain past disruption budgets, and delete pods that have no controller.
          type: boolean
          required: false
        drain_timeout:
          description: How long a drain may take, in seconds.
          type: integer
          required: false
      uninstall: *draining
      auto_heal_reinstall_node_subgraph:
        <<: *draining
        force:
          description: Reset machines even if pods or their data are lost, or many share the fault.
          type: boolean
          required: false

  # Inputs that several operations share. Their workflows declare them too, so that Cloudify offers them.
  plan: &plan
    description: Only say what would be done.
    type: boolean
    default: false
  force: &force
    description: Drain without honouring disruption budgets, and delete pods that have no controller.
    type: boolean
    default: false
  drain_timeout: &drain_timeout
    description: How many seconds a drain may take.
    type: integer
    default: 300
  version: &version
    description: The release to upgrade to. The default is the input kubernetes_version.
    type: string
    default: ""
  stop_after: &stop_after
    description: 'Stop early: after the masters, or after one canary worker. One of masters and canary.'
    type: string
    default: ""
  command: &command
    description: A shell command to run as root on each drained machine.
    type: string
    default: ""
  reboot: &reboot
    description: Reboot each machine after the command.
    type: boolean
    default: false
  machines: &machines
    description: Only these machines, by address or name. The default is all.
    default: []
  backup_file: &backup_file
    description: The archive, on the machine that runs the engine.
    type: string
    default: ""
  passphrase_file: &passphrase_file
    description: A file that holds the archive's passphrase.
    type: string
    default: ""
  passphrase_secret: &passphrase_secret
    description: The secret that holds the archive's passphrase.
    type: string
    default: ""
  from_s3: &from_s3
    description: The archive in the bucket of the input backups, by its name or as newest.
    type: string
    default: ""
  from_snapshot: &from_snapshot
    description: The snapshot on a master, by its name or as newest.
    type: string
    default: ""
  from_survivor: &from_survivor
    description: Rebuild from the data of a surviving etcd member, in place of an archive.
    type: boolean
    default: false

  # What Cloudify's execute_operation needs, apart from the operation's name.
  execute_operation: &execute_operation
    operation_kwargs: {description: 'The parameters as one mapping, in place of the fields.', default: {}}
    allow_kwargs_override: {default: true}
    run_by_dependency_order: {default: true}
    type_names: {default: []}
    node_ids: {default: []}
    node_instance_ids: {default: []}

node_types:
  # Validates the settings, assigns machines to Hosts, and holds the record that all other nodes share.
  cloudify.nodes.kubeadm.Cluster:
    derived_from: cloudify.nodes.Root
    properties:
      # `npm run generate` writes this from the definitions in plugin/settings/.
      worker_pools:
        description: More pools of workers, by name, beside the pool workers that worker_hosts gives.
        type: dict
        default: {}
      rendered_for:
        description: The pools and add-ons, with their keys, that `kubewright blueprints render` made this blueprint for.
        type: string
        default: ""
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
      existing:
        description: Whether the cluster was made elsewhere, so that this deployment only adds workers.
        type: boolean
        default: false
      join_command_secret:
        description: The secret that holds the `kubeadm join` command of an existing cluster.
        type: string
        default: ""
      join_command_file:
        description: A file that holds the `kubeadm join` command of an existing cluster.
        type: string
        default: ""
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
    interfaces:
      cloudify.interfaces.lifecycle:
        create: {<<: *waits, inputs: {script: {default: scripts/cluster/create.ts}}}
        delete: {<<: *waits, inputs: {script: {default: scripts/cluster/delete.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/heal/cluster.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/update/cluster.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/cluster/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/cluster/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}
      kubeadm:
        status: {<<: *once, inputs: {script: {default: scripts/cluster/status.ts}}}
        verify:
          <<: *once
          inputs:
            script: {default: scripts/cluster/verify.ts}
            machines: *machines
        upgrade:
          <<: *waits
          inputs:
            script: {default: scripts/upgrade/cluster.ts}
            plan: *plan
            version: *version
            stop_after: *stop_after
            force: *force
            drain_timeout: *drain_timeout
        maintain:
          <<: *waits
          inputs:
            script: {default: scripts/maintain/cluster.ts}
            plan: *plan
            command: *command
            reboot: *reboot
            machines: *machines
            force: *force
            drain_timeout: *drain_timeout
        backup:
          <<: *waits
          inputs:
            script: {default: scripts/backup/cluster.ts}
            plan: *plan
            file: *backup_file
            passphrase_file: *passphrase_file
            passphrase_secret: *passphrase_secret
        rotate_encryption_key:
          <<: *waits
          inputs:
            script: {default: scripts/cluster/rotate_encryption_key.ts}
            plan: *plan
        restore:
          <<: *waits
          inputs:
            script: {default: scripts/restore/cluster.ts}
            plan: *plan
            file: *backup_file
            passphrase_file: *passphrase_file
            passphrase_secret: *passphrase_secret
            from_survivor: *from_survivor
            from_s3: *from_s3
            from_snapshot: *from_snapshot
        list_backups: {<<: *once, inputs: {script: {default: scripts/backup/list.ts}}}
        adopt: {<<: *waits, inputs: {script: {default: scripts/adopt/cluster.ts}}}
        locate: {<<: *once, inputs: {script: {default: scripts/adopt/locate.ts}}}
        count_members: {<<: *once, inputs: {script: {default: scripts/adopt/count_members.ts}}}
        reclaim:
          <<: *waits
          inputs:
            script: {default: scripts/cluster/reclaim.ts}
            machines: *machines
        issue_kubeconfig:
          <<: *once
          inputs:
            script: {default: scripts/access/issue_kubeconfig.ts}
            user: &user
              description: The user's name. Required.
              type: string
              default: ""
            groups: &groups
              description: The user's groups.
              default: []
            days: &days
              description: How many days the certificate lasts.
              type: integer
              default: 30
            secret: &secret
              description: The secret to store it in. The default is kubeconfig_USER, after secret_prefix.
              type: string
              default: ""
        kubeconfig:
          <<: *once
          inputs:
            script: {default: scripts/access/kubeconfig.ts}
            server:
              description: Another URL for the API.
              type: string
              default: ""
        tunnel:
          <<: *once
          inputs:
            script: {default: scripts/access/tunnel.ts}
            port:
              description: The local port.
              type: integer
              default: 6443
            kubeconfig_file:
              description: Where to write the matching kubeconfig.
              type: string
              default: ""
        logs:
          <<: *once
          inputs:
            script: {default: scripts/access/logs.ts}
            file:
              description: Where to write the archive.
              type: string
              default: ""
        trust:
          <<: *once
          inputs:
            script: {default: scripts/access/trust.ts}
            machine: &machine
              description: The machine's address.
              type: string
              default: ""
            fingerprint: &fingerprint
              description: The fingerprint that its new host key must have.
              type: string
              default: ""
      kubewright.workflow:
        plan: {<<: *once, inputs: {script: {default: scripts/cluster/plan.ts}}}
        losses:
          <<: *once
          inputs:
            script: {default: scripts/cluster/losses.ts}
            workflow:
              description: The workflow that is about to run.
              type: string
              default: ""
            parameters:
              description: Its parameters.
              default: {}
            instances:
              description: The instances that it would remove or stop.
              default: []
        finish:
          <<: *once
          inputs:
            script: {default: scripts/cluster/finish.ts}
            inputs:
              description: The deployment's inputs as JSON, to save in the cluster.
              type: string
              default: ""

  # One machine of a pool, with containerd and the Kubernetes programs.
  cloudify.nodes.kubeadm.Host:
    derived_from: cloudify.nodes.Compute
    properties:
      # `npm run generate` writes this from the definitions in plugin/settings/.
      pool:
        description: The pool's name, which is also its scaling group's.
        type: string
      machines:
        description: The pool's machines. Each is an address, or a mapping that also overrides ssh. Those beyond the count are spares.
        default: []
      agent_config:
        description: No agent is installed.
        default: {install_method: none}
    interfaces:
      cloudify.interfaces.lifecycle:
        create: {<<: *waits, inputs: {script: {default: scripts/host/create.ts}}}
        configure: {<<: *waits, inputs: {script: {default: scripts/host/configure.ts}}}
        delete: {<<: *waits, inputs: {script: {default: scripts/host/delete.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/heal/host.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/update/host.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/host/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/host/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}
      kubeadm:
        restore:
          <<: *waits
          inputs:
            script: {default: scripts/restore/host.ts}
            plan: *plan
            file: *backup_file
            passphrase_file: *passphrase_file
            passphrase_secret: *passphrase_secret
            from_survivor: *from_survivor
            from_s3: *from_s3
            from_snapshot: *from_snapshot

  # A control plane node, contained in a Host.
  cloudify.nodes.kubeadm.Master:
    derived_from: cloudify.nodes.Root
    properties:
      # `npm run generate` writes this from the definitions in plugin/settings/.
      labels:
        description: Labels for the pool's nodes, as a mapping or as "a=b c=d".
        default: {}
      taints:
        description: Taints for the pool's nodes, each written as "key=value:NoSchedule".
        default: []
      kubelet_args:
        description: More flags for the pool's kubelets.
        default: {}
    interfaces:
      cloudify.interfaces.lifecycle:
        configure: {<<: *waits, inputs: {script: {default: scripts/master/configure.ts}}}
        start: {<<: *waits, inputs: {script: {default: scripts/master/start.ts}}}
        stop:
          <<: *waits
          inputs:
            script: {default: scripts/node/stop.ts}
            force: *force
            drain_timeout: *drain_timeout
        delete: {<<: *waits, inputs: {script: {default: scripts/node/delete.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/heal/node.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/update/master.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/master/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/node/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}
      kubeadm:
        upgrade:
          <<: *waits
          inputs:
            script: {default: scripts/upgrade/node.ts}
            plan: *plan
            version: *version
            stop_after: *stop_after
            force: *force
            drain_timeout: *drain_timeout
        maintain:
          <<: *waits
          inputs:
            script: {default: scripts/maintain/node.ts}
            plan: *plan
            command: *command
            reboot: *reboot
            machines: *machines
            force: *force
            drain_timeout: *drain_timeout
        renew_certificates:
          <<: *waits
          inputs:
            script: {default: scripts/master/renew_certificates.ts}
            plan: *plan
        restore:
          <<: *waits
          inputs:
            script: {default: scripts/restore/master.ts}
            plan: *plan
            file: *backup_file
            passphrase_file: *passphrase_file
            passphrase_secret: *passphrase_secret
            from_survivor: *from_survivor
            from_s3: *from_s3
            from_snapshot: *from_snapshot

  # The pod network that the Cluster's `network` names.
  cloudify.nodes.kubeadm.Network:
    derived_from: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        start: {<<: *waits, inputs: {script: {default: scripts/network/start.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/network/start.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/update/network.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/network/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/network/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}

  # A worker node, contained in a Host.
  cloudify.nodes.kubeadm.Worker:
    derived_from: cloudify.nodes.Root
    properties:
      # `npm run generate` writes this from the definitions in plugin/settings/.
      labels:
        description: Labels for the pool's nodes, as a mapping or as "a=b c=d".
        default: {}
      taints:
        description: Taints for the pool's nodes, each written as "key=value:NoSchedule".
        default: []
      kubelet_args:
        description: More flags for the pool's kubelets.
        default: {}
      user_kubeconfig:
        description: Whether root and the SSH user of each machine get a kubeconfig that may only view.
        type: boolean
        default: false
    interfaces:
      cloudify.interfaces.lifecycle:
        configure: {<<: *waits, inputs: {script: {default: scripts/worker/configure.ts}}}
        start: {<<: *waits, inputs: {script: {default: scripts/worker/start.ts}}}
        stop:
          <<: *waits
          inputs:
            script: {default: scripts/node/stop.ts}
            force: *force
            drain_timeout: *drain_timeout
        delete: {<<: *waits, inputs: {script: {default: scripts/node/delete.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/heal/node.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/update/worker.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/worker/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/node/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}
      kubeadm:
        upgrade:
          <<: *waits
          inputs:
            script: {default: scripts/upgrade/node.ts}
            plan: *plan
            version: *version
            stop_after: *stop_after
            force: *force
            drain_timeout: *drain_timeout
        maintain:
          <<: *waits
          inputs:
            script: {default: scripts/maintain/node.ts}
            plan: *plan
            command: *command
            reboot: *reboot
            machines: *machines
            force: *force
            drain_timeout: *drain_timeout
        restore:
          <<: *waits
          inputs:
            script: {default: scripts/restore/worker.ts}
            plan: *plan
            file: *backup_file
            passphrase_file: *passphrase_file
            passphrase_secret: *passphrase_secret
            from_survivor: *from_survivor
            from_s3: *from_s3
            from_snapshot: *from_snapshot

  # Waits for Ready nodes and cluster DNS, verifies the nodes, and applies the cluster services.
  cloudify.nodes.kubeadm.Ready:
    derived_from: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        start: {<<: *waits, inputs: {script: {default: scripts/ready/start.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/heal/ready.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/update/ready.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/ready/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/ready/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}
      kubeadm:
        upgrade:
          <<: *waits
          inputs:
            script: {default: scripts/ready/settle.ts}
            plan: *plan
            version: *version
            stop_after: *stop_after
            force: *force
            drain_timeout: *drain_timeout
        maintain:
          <<: *waits
          inputs:
            script: {default: scripts/ready/settle.ts}
            plan: *plan
            command: *command
            reboot: *reboot
            machines: *machines
            force: *force
            drain_timeout: *drain_timeout

  # Traefik on ports 80 and 443 of one pool's nodes.
  cloudify.nodes.kubeadm.Ingress:
    derived_from: cloudify.nodes.Root
    properties:
      # `npm run generate` writes this from the definitions in plugin/settings/.
      pool:
        description: The pool whose nodes run it.
        type: string
      enabled:
        description: Whether it runs.
        type: boolean
        default: true
      image:
        description: Traefik's image.
        type: string
        default: docker.io/library/traefik:v3.7.20
    interfaces:
      cloudify.interfaces.lifecycle:
        start: {<<: *waits, inputs: {script: {default: scripts/ingress/apply.ts}}}
        delete: {<<: *waits, inputs: {script: {default: scripts/ingress/delete.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/ingress/apply.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/ingress/apply.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/ingress/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/ingress/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}

  # Any manifests, applied on the server's side. Objects that are dropped from them are pruned.
  cloudify.nodes.kubeadm.Addon:
    derived_from: cloudify.nodes.Root
    properties:
      # `npm run generate` writes this from the definitions in plugin/settings/.
      name:
        description: The add-on's name in the list addons.
        type: string
        default: ""
      namespace:
        description: The namespace of the release, and of objects that name none. It is created if it is missing, and never deleted.
        type: string
        default: ""
      enabled:
        description: Whether it is applied.
        type: boolean
        default: true
      builtin:
        description: The name of an add-on that kubewright renders itself.
        type: string
        default: ""
      manifests:
        description: The manifests to apply. Each has one of file, url, url_secret, secret and object.
        default: []
      chart:
        description: "A Helm chart: a folder or archive such as ./charts/shop, a name in repo, an oci:// reference, or an archive's URL."
        type: string
        default: ""
      repo:
        description: The URL of the repository that has the chart.
        type: string
        default: ""
      version:
        description: The version of a chart from a repository or a registry.
        type: string
        default: ""
      sha256:
        description: The checksum that the chart's archive must have.
        type: string
        default: ""
      username:
        description: The user to log in as, at the repository or registry.
        type: string
        default: ""
      password_secret:
        description: The secret that holds that user's password or token.
        type: string
        default: ""
      ca_file:
        description: The certificate of the CA that signed that server's own.
        type: string
        default: ""
      plain_http:
        description: Whether the registry speaks HTTP without TLS.
        type: boolean
        default: false
      values:
        description: The chart's values. They are laid over those of values_from.
        type: dict
        default: {}
      values_from:
        description: Files and secrets that hold values. A later one is laid over an earlier one.
        type: list
        default: []
      wait:
        description: Whether Helm waits until the chart's workloads are ready.
        type: boolean
        default: true
      timeout:
        description: How many seconds Helm waits for the workloads, and for each hook.
        type: integer
        default: 300
      prune_unasked:
        description: Whether real Cloudify, which cannot ask first, may delete what is dropped from the manifests or the chart.
        type: boolean
        default: false
    interfaces:
      cloudify.interfaces.lifecycle:
        start: {<<: *waits, inputs: {script: {default: scripts/addon/apply.ts}}}
        delete: {<<: *waits, inputs: {script: {default: scripts/addon/delete.ts}}}
        heal: {<<: *waits, inputs: {script: {default: scripts/addon/apply.ts}}}
        update: {<<: *waits, inputs: {script: {default: scripts/addon/apply.ts}}}
        check_drift: {<<: *once, inputs: {script: {default: scripts/addon/check_drift.ts}}}
      cloudify.interfaces.validation:
        check_status: {<<: *once, inputs: {script: {default: scripts/addon/check_status.ts}}}
        delete: {<<: *once, inputs: {script: {default: scripts/guard.ts}}}

workflows:
  # Upgrades Kubernetes: masters one at a time, then workers in batches.
  upgrade:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.upgrade}
      plan: *plan
      version: *version
      stop_after: *stop_after
      force: *force
      drain_timeout: *drain_timeout
  # Proves on every node that a pod starts, resolves a Service's name and reaches a Service on another node.
  verify:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.verify}
      machines: *machines
  # Drains each machine, runs a command, reboots if asked, and takes it back into service.
  maintain:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.maintain}
      plan: *plan
      command: *command
      reboot: *reboot
      machines: *machines
      force: *force
      drain_timeout: *drain_timeout
  # Puts an etcd snapshot and the PKI into one encrypted archive: in a file, or else in the bucket of the input backups.
  backup:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.backup}
      plan: *plan
      file: *backup_file
      passphrase_file: *passphrase_file
      passphrase_secret: *passphrase_secret
  # Logs the archives in the bucket and the snapshots on the masters.
  list_backups:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.list_backups}
  # Replaces the cluster's data with an archive's, a snapshot's, or with a surviving member's.
  restore:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.restore}
      plan: *plan
      file: *backup_file
      passphrase_file: *passphrase_file
      passphrase_secret: *passphrase_secret
      from_survivor: *from_survivor
      from_s3: *from_s3
      from_snapshot: *from_snapshot
  # Renews the control plane's certificates, one master at a time.
  renew_certificates:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.renew_certificates}
      plan: *plan
  # Encrypts every Secret in etcd with a new key, and removes the old one.
  rotate_encryption_key:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.rotate_encryption_key}
      plan: *plan
  # Stores, as a secret, a kubeconfig for a named user.
  issue_kubeconfig:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.issue_kubeconfig}
      user: *user
      groups: *groups
      days: *days
      secret: *secret
  # Rebuilds the Cluster's record from its machines. Run install after it.
  adopt:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.adopt}
  # Wipes replaced machines that have come back, and makes them spares.
  reclaim:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.reclaim}
      machines: *machines
  # Records the host key that a rebuilt machine has now.
  trust:
    mapping: default_workflows.cloudify.plugins.workflows.execute_operation
    parameters:
      <<: *execute_operation
      operation: {default: kubeadm.trust}
      machine: *machine
      fingerprint: *fingerprint
  # What `cfy deployments update` runs on a Cloudify Manager. It checks the new inputs before they are stored.
  update:
    mapping: kubewright.kubewright_bridge.workflows.update
