---
- name: Kill
  tags: [kill]
  block:
    - name: Check the order and the variables
      hpcops.reaper.step:
        name: begin
        stage: kill
      run_once: true
      become: false
      register: reaper_step

    - name: Kill the leftovers, and verify that they are gone  # noqa: ignore-errors
      hpcops.reaper.step:
        name: kill
      # If a `when` has skipped the task above on the first host, each host takes this one for itself.
      run_once: "{{ reaper_step.once | default(false) }}"
      become: "{{ reaper_run.become | default(false) }}"
      timeout: 0  # the step has its own deadline
      ignore_errors: true
      ignore_unreachable: true

    # With more dirty nodes than forks, the task above only starts the slow kills, so that all share one grace.
    - name: Wait for the kills that go on  # noqa: ignore-errors
      hpcops.reaper.step:
        name: collect
      run_once: "{{ reaper_step.collect_once | default(false) }}"
      become: "{{ reaper_run.become | default(false) }}"
      timeout: 0  # the step has its own deadline
      ignore_errors: true
      ignore_unreachable: true
  rescue:
    - name: Report why the run stopped
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
