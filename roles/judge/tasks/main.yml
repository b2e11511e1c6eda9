---
- name: Judge
  tags: [judge]
  block:
    - name: Check the order and the variables
      hpcops.reaper.step:
        name: begin
        stage: judge
      run_once: true
      become: false
      register: reaper_step

    - name: Judge the processes  # noqa: ignore-errors
      hpcops.reaper.step:
        name: judge
      # If a `when` has skipped the task above on the first host, each host takes this one for itself.
      run_once: "{{ reaper_step.once | default(false) }}"
      become: "{{ reaper_run.become | default(false) }}"
      timeout: 0  # the step has its own deadline
      ignore_errors: true
      ignore_unreachable: true

    # A leftover server may have a client in a live job on another node. Mostly none has, and the last two are skipped.
    - name: Match the leftovers' connections between nodes
      hpcops.reaper.step:
        name: match
      run_once: true
      become: false
      register: reaper_step

    - name: Ask the nodes that have live jobs whose clients those are  # noqa: ignore-errors
      hpcops.reaper.step:
        name: ask_peers
        peer: "{{ item }}"
      loop: "{{ reaper_step.peers[inventory_hostname] | default([]) }}"
      delegate_to: "{{ item }}"
      run_once: "{{ reaper_step.once | default(true) }}"
      become: "{{ reaper_run.become | default(false) }}"
      timeout: 0  # the step has its own deadline
      ignore_errors: true
      ignore_unreachable: true

    - name: Keep the services that live jobs use
      hpcops.reaper.step:
        name: settle
      when: reaper_step.peers | default({}) | length > 0
      run_once: true
      become: false
  rescue:
    - name: Report why the run stopped
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
