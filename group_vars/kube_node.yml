ansible_user: child
node_labels: { disk: ssd }
