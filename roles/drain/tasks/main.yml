---
- name: Change the nodes' states
  tags: [drain]
  block:
    - name: Check the order and the variables
      hpcops.reaper.step:
        name: begin
        stage: drain
      run_once: true
      become: false
      register: reaper_step

    - name: Run the return check on the nodes that are ready to return  # noqa: ignore-errors
      hpcops.reaper.step:
        name: check
      run_once: "{{ reaper_step.check_once | default(false) }}"
      become: "{{ reaper_run.become | default(false) }}"
      timeout: 0  # the step has its own deadline
      ignore_errors: true
      ignore_unreachable: true

    - name: Return the clean nodes, and drain or reboot those that could not be cleaned
      hpcops.reaper.step:
        name: drain
      # If a `when` has skipped the task above on the first host, each host takes this one for itself.
      run_once: "{{ reaper_step.once | default(false) }}"
      delegate_to: "{{ reaper_run.scheduler_host | default('localhost') }}"
      become: "{{ reaper_run.scheduler_become | default(false) }}"
      timeout: "{{ (reaper_run.scheduler_timeout | default(0)) * 4 }}"
  rescue:
    - name: Report why the run stopped
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
