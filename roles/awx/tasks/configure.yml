---
# An option that is omitted keeps its value in AWX. So what an operator may change is given only to a new object.
# Some modules look for a name in all organizations, so they are given ids.
- name: Read what AWX has
  ansible.builtin.set_fact:
    _awx_had: >-
      {{ _awx_had | default({}) | combine({item.key: query('awx.awx.controller_api', item.key, return_all=true, query_params=item.value)}) }}
  loop: "{{ _awx_queries | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  vars:
    _awx_queries:
      execution_environments: {name: reaper}
      credentials: {name__startswith: reaper, organization__name: "{{ _awx.organization }}"}
      inventories: {name: cluster, organization__name: "{{ _awx.organization }}"}
      inventory_sources: {name: scheduler, organization__name: "{{ _awx.organization }}"}
      job_templates: {name__startswith: reaper, organization__name: "{{ _awx.organization }}"}
      schedules: {name__startswith: reaper, unified_job_template__organization__name: "{{ _awx.organization }}"}
      workflow_job_template_nodes:
        workflow_job_template__name: reaper with approval
        workflow_job_template__organization__name: "{{ _awx.organization }}"

- name: Add the execution environment
  awx.awx.execution_environment:
    name: reaper
    image: "{{ _awx.image }}"
    pull: "{{ _awx_had.execution_environments[0].pull | default(omit, true) }}"

- name: Add the credentials
  ansible.builtin.import_tasks: credentials.yml

- name: Add the project
  awx.awx.project:
    name: reaper
    organization: "{{ _awx.organization }}"
    scm_type: git
    scm_url: "{{ _awx.repository }}"
    default_environment: reaper
    update_project: "{{ _awx_is_first }}"  # an earlier checkout lacks a playbook

- name: Add the inventory
  awx.awx.inventory:
    name: cluster
    organization: "{{ _awx.organization }}"
    variables: "{{ omit if _awx_inventory else _awx_settings }}"
  register: _awx_added_inventory

- name: Add the inventory's source
  awx.awx.inventory_source:
    name: scheduler
    inventory: cluster
    organization: "{{ _awx.organization }}"
    source: scm
    source_project: reaper
    source_path: "{{ omit if _awx_source else 'examples/awx/cluster.' ~ _awx.scheduler ~ '.yml' }}"
    credential: "{{ omit if _awx_source else _awx_added_login.id }}"
    execution_environment: "{{ omit if _awx_source else 'reaper' }}"
    overwrite: "{{ omit if _awx_source else true }}"
    overwrite_vars: false  # or each sync erases the site's variables of groups and hosts
    # If that update failed, as it does when the scheduler is down, the job would end with no output and no notice.
    update_on_launch: "{{ false if _awx_is_first else omit }}"
    timeout: "{{ 600 if _awx_is_first and not _awx_source.timeout | default(0) else omit }}"

- name: Add the job templates
  ansible.builtin.include_tasks: template.yml
  loop: "{{ _awx_templates }}"
  loop_control:
    label: "{{ item.name }}"

- name: Add the schedules. The cleanup's is switched off until you have read an audit
  awx.awx.schedule:
    name: "{{ item.name }}"
    organization: "{{ _awx.organization }}"
    unified_job_template: "{{ item.of }}"
    rrule: DTSTART:20260101T{{ item.start }}Z RRULE:FREQ={{ item.rule }}
    enabled: "{{ item.enabled }}"
  loop:
    - {name: reaper inventory every hour, of: scheduler, start: "000500", rule: HOURLY;INTERVAL=1, enabled: true}
    - {name: reaper every 10 minutes, of: reaper cleanup, start: "000000", rule: MINUTELY;INTERVAL=10, enabled: false}
  loop_control:
    label: "{{ item.name }}"
  when: item.name not in _awx_had.schedules | map(attribute='name')

- name: Add the workflow
  ansible.builtin.import_tasks: workflow.yml

- name: Read the nodes from the scheduler
  awx.awx.inventory_source_update:
    name: scheduler
    inventory: cluster
    organization: "{{ _awx.organization }}"
    wait: true
  when: not _awx_inventory.total_hosts | default(0)
  register: _awx_sync
  failed_when: false

- name: Check that the inventory has nodes
  ansible.builtin.assert:
    that: _awx_sync is skipped or _awx_sync.status | default('') == 'successful'
    fail_msg: >-
      AWX is set up, but could not read the nodes from {{ _awx.login_node }}: {{ _awx_sync.msg | default('') }}.
      The output of the job "cluster - scheduler" says why. Mend that, and run this again.
    quiet: true
