---
# The roles check their variables once. Ansible's own check of them, and any skipped task, would cost every node a turn.
- name: Scan
  hosts: "{{ 'all' if groups.all else 'localhost' }}"  # an empty inventory is an error, which takes a host to say
  gather_facts: false
  strategy: linear
  tasks:
    - name: Scan
      ansible.builtin.import_role:
        name: hpcops.reaper.scan
        rolespec_validate: false
      vars:
        _reaper_kills: true

- name: Clean the suspect nodes
  hosts: "{{ hostvars.localhost.reaper_suspects | default('all') or '!all' }}"  # all, if --tags left the scan out
  gather_facts: false
  strategy: linear
  tasks:
    - name: Judge
      ansible.builtin.import_role:
        name: hpcops.reaper.judge
        rolespec_validate: false

    - name: Kill
      ansible.builtin.import_role:
        name: hpcops.reaper.kill
        rolespec_validate: false

- name: Drain and report
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Drain
      ansible.builtin.import_role:
        name: hpcops.reaper.drain
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
