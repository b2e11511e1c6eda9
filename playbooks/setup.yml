---
- name: Install or remove the node hooks
  # An empty inventory, or a name that it lacks, is an error, which takes a host to say.
  hosts: >-
    {{ reaper_limit | default('', true) | hpcops.reaper.hostlist_expand | intersect(groups.all) | sort
    or ('all' if groups.all else 'localhost') }}
  gather_facts: false
  strategy: linear
  tasks:
    - name: Set up
      ansible.builtin.import_role:
        name: hpcops.reaper.setup
        rolespec_validate: false
      vars:
        _reaper_blame_follows: true

    - name: Note the nodes that need a person
      ansible.builtin.set_fact:
        _reaper_blamed: "{{ _reaper_conclusion.blamed }}"
      run_once: true
      delegate_to: localhost
      delegate_facts: true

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
