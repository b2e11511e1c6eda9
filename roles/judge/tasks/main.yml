---
- name: Judge the processes  # noqa: ignore-errors
  hpcops.reaper.step:
    name: judge
  run_once: "{{ reaper_run.once }}"
  become: "{{ reaper_run.become }}"
  timeout: "{{ reaper_run.scan_timeout }}"
  ignore_errors: true
  ignore_unreachable: true
