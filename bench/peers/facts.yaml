- name: Gather the default facts, and do nothing else
  hosts: fleet
  become: true
  gather_facts: true
