kube_version: v1.33.4
kube_network_plugin: kube-ovn
cluster_name: shop.local
dns_domain: "{{ cluster_name }}"
kube_pods_subnet: "{{ a | first }}"
ansible_user: parent
