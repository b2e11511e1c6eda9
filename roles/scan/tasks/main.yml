---
- name: Check the variables
  hpcops.reaper.step:
    name: prepare
  run_once: true
  become: false
  register: reaper_run

- name: Scan, and then ask the scheduler
  block:
    - name: Read the nodes' states
      hpcops.reaper.step:
        name: list_nodes
      run_once: true
      delegate_to: "{{ reaper_run.scheduler_host }}"
      become: "{{ reaper_run.scheduler_become }}"
      timeout: "{{ reaper_run.scheduler_timeout }}"

    # A node that fails here is reported as unconfirmed, and holds up no other.
    - name: Scan the nodes  # noqa: ignore-errors
      hpcops.reaper.step:
        name: scan
      run_once: "{{ reaper_run.once }}"
      become: "{{ reaper_run.become }}"
      timeout: "{{ reaper_run.scan_timeout }}"
      ignore_errors: true
      ignore_unreachable: true

    - name: Ask the scheduler for its jobs
      hpcops.reaper.step:
        name: ask
      run_once: true
      delegate_to: "{{ reaper_run.scheduler_host }}"
      become: "{{ reaper_run.scheduler_become }}"
      timeout: "{{ reaper_run.scheduler_timeout }}"
      register: reaper_answer

    - name: Note the nodes that need a closer look
      ansible.builtin.set_fact:
        reaper_suspects: "{{ reaper_answer.suspects }}"
      run_once: true
      delegate_to: localhost
      delegate_facts: true
  rescue:
    - name: Report why the run stopped
      ansible.builtin.import_role:
        name: hpcops.reaper.report
        rolespec_validate: false
