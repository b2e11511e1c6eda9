---
- name: Record the run, send the notices, and write the report
  hpcops.reaper.step:
    name: report
  run_once: true
  delegate_to: "{{ reaper_run.history_host | default('localhost') }}"  # the report's files stay on the controller
  timeout: 0  # the step has its own deadlines
  tags: [report]
  become: false
  register: reaper_report

- name: Publish the summary as a job artifact
  ansible.builtin.set_stats:
    data:
      reaper_summary: "{{ reaper_report.summary }}"
    aggregate: false
  run_once: true
  tags: [report]

- name: Fail if a person is needed
  hpcops.reaper.step:
    name: conclude
  run_once: true
  tags: [report]
  become: false
  register: _reaper_conclusion
