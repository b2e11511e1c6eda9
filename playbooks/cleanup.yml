---
# Ansible spends time on each host of a play, even for a task that runs once. So each play has as few hosts as it can:
#
# - With ClusterShell, one host is the carrier. It is the only host of the plays, and its tasks reach all the nodes.
# - Otherwise, the plays are for all hosts within --limit and reaper_limit, and the killing is only for the suspects.
#
# `hosts: '!all'` is a play for no host.

- name: Choose a host to carry the plays
  # Only if reaper_fanout is set at all, because the default fan-out has no carrier.
  hosts: >-
    {{ [_reaper_first_host] if _reaper_first_host
    and (reaper_fanout is defined or hostvars[_reaper_first_host].reaper_fanout is defined) else '!all' }}
  vars: &choice_of_hosts
    # The hosts that reaper_limit names, or [] without it.
    _reaper_limit_hosts: >-
      {{ reaper_limit | hpcops.reaper.hostlist_expand | intersect(groups.all) | sort
      if reaper_limit | default('', true) else [] }}
    # The first host within both limits, or ''. In `hosts:`, ansible_play_hosts_all has all the hosts within --limit.
    _reaper_first_host: >-
      {{ (_reaper_limit_hosts | intersect(ansible_play_hosts_all) | sort if _reaper_limit_hosts
      else ansible_play_hosts_all)[0] | default('') }}
    # [that host] if the task below has chosen it, or else [].
    _reaper_carrier: >-
      {{ hostvars[_reaper_first_host]._reaper_choice.carrier | default([]) if _reaper_first_host else [] }}
    # Tells the roles to act for all hosts when they run on a host whose _reaper_choice has a carrier.
    _reaper_may_be_carried: true
  gather_facts: false
  strategy: linear
  tasks:
    # Returns `carrier: [this host]` if the fan-out is ClusterShell, and no `when` could skip this host's later tasks.
    # A host that failed in an earlier play does not run this, so then there is no carrier.
    - name: See whether the first host can
      hpcops.reaper.step:
        name: choose
      become: false
      register: _reaper_choice
      tags: [always]

# The roles check their variables once. Ansible's own check of them, and any skipped task, would cost every node a turn.
- name: Scan
  # With an empty inventory, localhost runs the play, so that it can fail with a message.
  hosts: &hosts "{{ _reaper_carrier or _reaper_limit_hosts or ('all' if groups.all else 'localhost') }}"
  vars: *choice_of_hosts
  gather_facts: false
  strategy: linear
  tasks:
    - name: Scan
      ansible.builtin.import_role:
        name: hpcops.reaper.scan
        rolespec_validate: false
      vars:
        _reaper_kills: true  # tells the scan that the later plays kill and drain

- name: Clean the suspect nodes
  # The role scan leaves the suspects in a fact of localhost. If --tags left the scan out, all hosts are taken.
  hosts: >-
    {{ (_reaper_carrier or hostvars.localhost.reaper_suspects | default('all'))
    if hostvars.localhost.reaper_suspects | default('all') else '!all' }}
  vars: *choice_of_hosts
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
  vars: *choice_of_hosts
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
        _reaper_blame_follows: true  # the last play fails in its place, on the hosts that are meant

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
