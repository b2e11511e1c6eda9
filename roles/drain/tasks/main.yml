---
- name: Change the nodes' states
  block:
    - name: Return the clean nodes, and drain those that could not be cleaned
      hpcops.reaper.step:
        name: drain
      run_once: true
      delegate_to: "{{ reaper_run.scheduler_host }}"
      become: "{{ reaper_run.scheduler_become }}"
      timeout: "{{ reaper_run.scheduler_timeout * 4 }}"
  rescue:
    - name: Report why the run stopped
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
