---
# The roles check their variables once. Ansible's own check of them, and any skipped task, would cost every node a turn.
- name: Scan
  # An empty inventory, or a name that it lacks, is an error, which takes a host to say.
  hosts: &hosts >-
    {{ reaper_limit | default('', true) | hpcops.reaper.hostlist_expand | intersect(groups.all) | sort
    or ('all' if groups.all else 'localhost') }}
  gather_facts: false
  strategy: linear
  tasks:
    - name: Scan
      ansible.builtin.import_role:
        name: hpcops.reaper.scan
        rolespec_validate: false
      vars:
        _reaper_kills: false
        reaper_mode: audit  # outranks the inventory's, which is meant for the role sweep

- name: Look closer at the suspect nodes
  hosts: "{{ hostvars.localhost.reaper_suspects | default('all') or '!all' }}"  # all, if --tags left the scan out
  gather_facts: false
  strategy: linear
  tasks:
    - name: Judge
      ansible.builtin.import_role:
        name: hpcops.reaper.judge
        rolespec_validate: false

- name: Report
  hosts: *hosts
  gather_facts: false
  strategy: linear
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
      vars:
        _reaper_blame_follows: true

    - name: Note the nodes that need a person
      ansible.builtin.set_fact:
        _reaper_blamed: "{{ _reaper_conclusion.blamed }}"
      run_once: true
      delegate_to: localhost
      delegate_facts: true
      tags: [report]

- name: Fail on the nodes that need a person
  hosts: "{{ hostvars.localhost._reaper_blamed | default([]) or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Say what is wrong
      hpcops.reaper.step:
        name: blame
      become: false
      tags: [always]
