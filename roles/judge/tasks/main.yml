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
  rescue:
    - name: Report why the run stopped
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
