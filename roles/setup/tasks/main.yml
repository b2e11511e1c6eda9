---
- name: Check the variables
  hpcops.reaper.step:
    name: prepare
  run_once: true
  become: false
  register: reaper_run

- name: Ask the scheduler's host
  run_once: true
  delegate_to: "{{ reaper_run.scheduler_host }}"
  become: "{{ reaper_run.scheduler_become }}"
  timeout: "{{ reaper_run.scheduler_timeout }}"
  block:
    - name: Read the nodes' states
      hpcops.reaper.step:
        name: list_nodes

    - name: Manage the hooks in images, and those on an OpenPBS server
      hpcops.reaper.step:
        name: hook_server

- name: Manage the nodes' hooks  # noqa: ignore-errors
  hpcops.reaper.step:
    name: hook_nodes
  become: true
  timeout: "{{ reaper_run.scheduler_timeout }}"
  ignore_errors: true
  ignore_unreachable: true

- name: Say what is left to do
  hpcops.reaper.step:
    name: advise
  run_once: true
  become: false

- name: Fail if a node failed
  hpcops.reaper.step:
    name: conclude
  run_once: true
  become: false
  register: _reaper_conclusion
