---
- name: Install or remove the node hooks
  hosts: "{{ 'all' if groups.all else 'localhost' }}"  # an empty inventory is an error, which takes a host to say
  gather_facts: false
  strategy: linear
  tasks:
    - name: Set up
      ansible.builtin.import_role:
        name: hpcops.reaper.setup
        rolespec_validate: false
