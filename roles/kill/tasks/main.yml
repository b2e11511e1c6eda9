---
- name: Kill the leftovers, and verify that they are gone  # noqa: ignore-errors
  hpcops.reaper.step:
    name: kill
  run_once: "{{ reaper_run.once }}"
  become: "{{ reaper_run.become }}"
  timeout: "{{ reaper_run.kill_timeout }}"
  ignore_errors: true
  ignore_unreachable: true
