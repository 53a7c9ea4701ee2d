# Inputs for blueprints/gpu-pool.yaml. It also takes every input of blueprints/cluster.yaml.
master_hosts: [10.0.0.11]
master_count: 1
worker_hosts: [10.0.0.21, 10.0.0.22]
worker_count: 2
ssh: {user: ubuntu, key_file: ~/.ssh/id_ed25519}
kubernetes_version: "1.37.4"

# Install NVIDIA's driver and container toolkit on these first. The second is a spare.
gpu_hosts: [10.0.0.41, 10.0.0.42]
gpu_count: 1
gpu_labels: {accelerator: l40s}
