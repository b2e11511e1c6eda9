---
- name: Check the variables
  hpcops.reaper.step:
    name: prepare
  run_once: true
  become: false
  register: reaper_run
  tags: [scan]

- name: Scan, and then ask the scheduler
  tags: [scan]
  block:
    - name: See how far the history has collected the nodes' logs
      hpcops.reaper.step:
        name: recall
      run_once: true
      delegate_to: "{{ reaper_run.history_host | default('localhost') }}"
      become: false
      timeout: 0  # the step has its own deadline

    - name: Read the nodes' states
      hpcops.reaper.step:
        name: list_nodes
      run_once: true
      delegate_to: "{{ reaper_run.scheduler_host | default('localhost') }}"
      become: "{{ reaper_run.scheduler_become }}"
      timeout: "{{ reaper_run.scheduler_timeout }}"

    # A node that fails here is reported as unconfirmed, and holds up no other.
    - name: Scan the nodes  # noqa: ignore-errors
      hpcops.reaper.step:
        name: scan
      run_once: "{{ reaper_run.once | default(false) }}"
      become: "{{ reaper_run.become | default(false) }}"
      timeout: 0  # the step has its own deadline
      ignore_errors: "{{ reaper_run.once is defined }}"  # but not the refusal of a skipped start
      ignore_unreachable: true

    - name: Ask the scheduler for its jobs
      hpcops.reaper.step:
        name: ask
      run_once: true
      delegate_to: "{{ reaper_run.scheduler_host | default('localhost') }}"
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
