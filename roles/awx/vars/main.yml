---
_awx: "{{ {'organization': 'Default', 'scheduler': 'slurm', 'extra_vars': {}, 'survey': _awx_survey} | combine(_awx_given) }}"
_awx_given: "{{ reaper_awx | dict2items | selectattr('value') | items2dict }}"
_awx_key: "{{ lookup('ansible.builtin.file', _awx.ssh_key_file, rstrip=false, errors='ignore') or '' }}"

# A new inventory begins with these. A job's own files vanish with its container, so the history is on the login node.
_awx_settings:
  ansible_pipelining: true
  reaper_history_host: "{{ _awx.login_node }}"

# AWX passes a question's default as an extra variable, on schedules too, and that outranks the inventory.
_awx_survey:
  name: reaper
  description: A blank answer leaves the inventory's value.
  spec:
    - {variable: reaper_job_ids, question_name: Only these jobs, type: text, required: false}
    - {variable: reaper_users, question_name: Only these users, type: text, required: false}
    - {variable: reaper_grace, question_name: Seconds from SIGTERM to SIGKILL, type: text, required: false}
    - {variable: reaper_kill_strays, question_name: Kill strays too, type: multiplechoice, choices: ["false", "true"], required: false}
_awx_history_survey:
  name: reaper history
  description: Leave a question blank for all users, jobs or nodes, and for the last 7 days.
  spec:
    - {variable: reaper_users, question_name: Users, type: text, required: false}
    - {variable: reaper_job_ids, question_name: Jobs, type: text, required: false}
    - {variable: reaper_limit, question_name: Nodes, type: text, required: false}
    - {variable: reaper_since, question_name: Since, type: text, required: false}
# Besides blanks, the example of release 0.1 gave these. They are taken out.
_awx_old_defaults: {reaper_grace: "30", reaper_kill_strays: "false", reaper_since: 7d}

_awx_templates:
  - {name: reaper audit, playbook: audit, timeout: 3600, limit: true, survey: "{{ _awx.survey }}"}
  - {name: reaper cleanup, playbook: cleanup, timeout: 3600, limit: true, survey: "{{ _awx.survey }}"}
  - {name: reaper cleanup of approved jobs, playbook: cleanup, timeout: 3600, limit: true, vars: {reaper_only_approved: true}}
  - {name: reaper history, playbook: history, timeout: 600, survey: "{{ _awx_history_survey }}"}
  - {name: reaper approval request, playbook: approval, timeout: 600, tags: true}  # last: see _awx_is_first

# AWX can only branch on a job's failure, so the request fails when there is something to approve.
# An audit fails over one unreachable node, and its findings on the others still stand.
_awx_nodes:
  - {identifier: cleanup, template: reaper cleanup of approved jobs}
  - {identifier: approval, success: [cleanup]}
  - {identifier: request, template: reaper approval request, failure: [approval]}
  - {identifier: audit failed, template: reaper approval request, tags: audit_failed}
  - {identifier: audit, template: reaper audit, always: [request], failure: [audit failed]}

# These follow from _awx_had, which holds what AWX had before this run.
_awx_source: "{{ _awx_had.inventory_sources | selectattr('summary_fields.inventory.name', 'eq', 'cluster') | first | default({}) }}"
_awx_inventory: "{{ _awx_had.inventories | first | default({}) }}"
_awx_inputs: "{{ _awx_had.credentials | items2dict(key_name='name', value_name='inputs') }}"
# Whether this role has yet to finish the templates. Only then does it mend what the example of release 0.1 made.
_awx_is_first: >-
  {{ _awx_source.overwrite_vars | default(true) or _awx_templates[-1].name not in _awx_had.job_templates | map(attribute='name') }}
