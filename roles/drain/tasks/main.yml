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

    - name: Return the clean nodes, and drain those that could not be cleaned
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
