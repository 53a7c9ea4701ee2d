# The steps of by-hand.sh for one master. It gathers no facts, since no step needs any.
- name: Build a cluster
  hosts: masters:workers
  become: true
  gather_facts: false
  any_errors_fatal: true
  vars:
    master: "{{ groups.masters[0] }}"
    kubectl: kubectl --kubeconfig /etc/kubernetes/admin.conf
  tasks:
    - name: Configure containerd and kubeadm
      ansible.builtin.copy: { src: "{{ files }}/{{ item.key }}", dest: "{{ item.value }}", mode: "0644" }
      with_dict:
        config.toml: /etc/containerd/
        hosts.toml: /etc/containerd/certs.d/registry.k8s.io/
        kubeadm.yaml: /root/

    - name: Forward and filter pod traffic
      ansible.builtin.shell: |
        printf 'net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n' >/etc/sysctl.d/kubernetes.conf
        sysctl -qp /etc/sysctl.d/kubernetes.conf

    - name: Restart containerd
      ansible.builtin.systemd_service: { name: containerd, state: restarted }

    - name: Pull each role's images
      ansible.builtin.shell:
        cmd: >-
          {{ 'kubeadm config images pull --config /root/kubeadm.yaml' if inventory_hostname == master
          else lookup('file', 'pull-worker-images.sh') }}

    - name: Initialise the cluster
      ansible.builtin.command: kubeadm init --config /root/kubeadm.yaml
      when: inventory_hostname == master

    - name: Make a token
      ansible.builtin.command: kubeadm token create --print-join-command
      register: token
      when: inventory_hostname == master

    - name: Join the workers
      ansible.builtin.command: { cmd: "{{ hostvars[master].token.stdout }}" }
      when: inventory_hostname != master

    - name: Read the pod ranges
      ansible.builtin.command:
        cmd: >-
          {{ kubectl }} get nodes -o
          'jsonpath={range .items[*]}{.spec.podCIDR} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}{end}'
      register: nodes
      until: nodes.stdout_lines | select('search', '/.* .') | list | length == ansible_play_hosts | length
      retries: 300
      delay: 1
      when: inventory_hostname == master

    - name: Set up the pod network
      ansible.builtin.shell: { cmd: "{{ lookup('file', 'routes.sh') }}" }
      environment: { FIRST_INSTALL: "yes", SELF: "{{ ansible_host }}", NODES: "{{ hostvars[master].nodes.stdout }}" }

    - name: Wait for the nodes and for DNS
      ansible.builtin.shell: >-
        {{ kubectl }} wait --for=condition=Ready node --all --timeout=600s &&
        {{ kubectl }} -n kube-system wait --for=condition=Available deployment/coredns --timeout=600s
      when: inventory_hostname == master
