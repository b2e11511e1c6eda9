---
- name: Look in the history
  # No node is contacted. One lends its variables, or with --limit all that it names say which nodes are meant.
  hosts: >-
    {{ 'all' if ansible_limit is defined else
    ((reaper_limit | default('', true) | hpcops.reaper.hostlist_expand | intersect(groups.all) | sort)
    + groups.all + ['localhost'])[:1] }}
  gather_facts: false
  strategy: linear
  tasks:
    - name: Find the events
      hpcops.reaper.step:
        name: history
      run_once: true
      delegate_to: "{{ reaper_history_host | default('', true) | trim or 'localhost' }}"
      become: false
      timeout: 0  # the step has its own deadline
