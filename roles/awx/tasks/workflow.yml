---
- name: Add the workflow
  awx.awx.workflow_job_template:
    name: reaper with approval
    organization: "{{ _awx.organization }}"

# Linking the audit comes last, so a workflow whose audit leads to "audit failed" is whole, and the operator's.
- name: Fill the workflow
  when: _awx_ids['audit failed'] | default(0) not in _awx_old_nodes.audit.failure_nodes | default([])
  vars:
    _awx_ids: "{{ _awx_had.workflow_job_template_nodes | items2dict(key_name='identifier', value_name='id') }}"
    _awx_old_nodes: "{{ dict(_awx_ids | zip(_awx_had.workflow_job_template_nodes)) }}"
  module_defaults:
    awx.awx.workflow_job_template_node:
      workflow_job_template: reaper with approval
      organization: "{{ _awx.organization }}"
  block:
    - name: Add the workflow's jobs
      awx.awx.workflow_job_template_node:
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.template }}"
        lookup_organization: "{{ _awx.organization }}"
        job_tags: "{{ item.tags | default(omit) }}"
      loop: "{{ _awx_nodes | selectattr('template', 'defined') | rejectattr('identifier', 'in', _awx_ids) }}"
      loop_control:
        label: "{{ item.identifier }}"

    # The module cannot link an approval while it makes it.
    - name: Add the workflow's approval
      awx.awx.workflow_job_template_node:
        identifier: approval
        approval_node:
          name: Kill what the job "reaper approval request" lists
          timeout: "{{ _awx_old_nodes.approval.summary_fields.unified_job_template.timeout | default(86400) }}"

    - name: Link the workflow's nodes
      awx.awx.workflow_job_template_node:
        identifier: "{{ item.identifier }}"
        success_nodes: "{{ _awx_kept.success | union(item.success | default([])) }}"
        failure_nodes: "{{ _awx_kept.failure | union(item.failure | default([])) }}"
        always_nodes: "{{ _awx_kept.always | union(item.always | default([])) }}"
      loop: "{{ _awx_nodes }}"
      loop_control:
        label: "{{ item.identifier }}"
      vars:
        _awx_old: "{{ _awx_old_nodes[item.identifier] | default({}) }}"
        _awx_operators: "{{ _awx_ids | dict2items | rejectattr('key', 'in', _awx_nodes | map(attribute='identifier') | list) }}"
        _awx_kept:
          success: "{{ _awx_operators | selectattr('value', 'in', _awx_old.success_nodes | default([])) | map(attribute='key') }}"
          failure: "{{ _awx_operators | selectattr('value', 'in', _awx_old.failure_nodes | default([])) | map(attribute='key') }}"
          always: "{{ _awx_operators | selectattr('value', 'in', _awx_old.always_nodes | default([])) | map(attribute='key') }}"
