---
# Ansible spends time on each host of a play, even for a task that runs once. So with ClusterShell, the first host
# carries the plays for all. If it cannot, for example because it failed in an earlier play, they are for all hosts.
- name: Choose a host to carry the plays
  hosts: >-
    {{ [_reaper_first]
    if _reaper_first and (reaper_fanout is defined or hostvars[_reaper_first].reaper_fanout is defined) else '!all' }}
  vars: &vars
    _reaper_named: >-
      {{ reaper_limit | hpcops.reaper.hostlist_expand | intersect(groups.all) | sort
      if reaper_limit | default('', true) else [] }}
    _reaper_first: >-
      {{ (_reaper_named | intersect(ansible_play_hosts_all) | sort if _reaper_named else ansible_play_hosts_all)[0]
      | default('') }}
    _reaper_carrier: "{{ hostvars[_reaper_first]._reaper_choice.carrier | default([]) if _reaper_first else [] }}"
    _reaper_may_be_carried: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: See whether the first host can
      hpcops.reaper.step:
        name: choose
      become: false
      register: _reaper_choice
      tags: [always]

# The roles check their variables once. Ansible's own check of them, and any skipped task, would cost every node a turn.
- name: Scan
  # An empty inventory, or a name that it lacks, is an error, which takes a host to say.
  hosts: &hosts "{{ _reaper_carrier or _reaper_named or ('all' if groups.all else 'localhost') }}"
  vars: *vars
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
  # All hosts, if --tags left the scan out.
  hosts: >-
    {{ (_reaper_carrier or hostvars.localhost.reaper_suspects | default('all'))
    if hostvars.localhost.reaper_suspects | default('all') else '!all' }}
  vars: *vars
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
  hosts: *hosts
  vars: *vars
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
      vars:
        _reaper_blame_follows: true

    - name: Note the nodes that need a person
      ansible.builtin.set_fact:
        _reaper_blamed: "{{ _reaper_conclusion.blamed }}"
      run_once: true
      delegate_to: localhost
      delegate_facts: true
      register: _reaper_choice  # clears it, so that the next playbook of this run makes its own choice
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
