# Inputs for blueprints/addons.yaml. It also takes every input of blueprints/cluster.yaml.
master_hosts: [10.0.0.11]
master_count: 1
worker_hosts: [10.0.0.21, 10.0.0.22]
worker_count: 2
ssh: {user: ubuntu, key_file: ~/.ssh/id_ed25519}
kubernetes_version: "1.37.4"

ingress: true
dashboard: true

addon_manifests:
  - object: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  # - file: manifests/storage.yaml
  # - {url: "https://example.com/operator.yaml", sha256: "..."}

app_manifests:
  - object:
      apiVersion: v1
      kind: ResourceQuota
      metadata: {name: pods, namespace: shop}
      spec: {hard: {pods: "50"}}
