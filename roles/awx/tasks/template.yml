---
- name: Add the job template {{ item.name }}
  awx.awx.job_template:
    name: "{{ item.name }}"
    organization: "{{ _awx.organization }}"
    project: "{{ omit if _awx_old else 'reaper' }}"
    playbook: "{{ omit if _awx_old else 'playbooks/' ~ item.playbook ~ '.yml' }}"
    inventory: "{{ omit if _awx_old else _awx_added_inventory.id }}"
    forks: "{{ omit if _awx_old else 50 }}"
    ask_limit_on_launch: "{{ omit if _awx_old else item.limit is defined }}"
    ask_tags_on_launch: "{{ omit if _awx_old else item.tags is defined }}"
    survey_enabled: "{{ omit if _awx_old else item.survey is defined }}"
    extra_vars: "{{ omit if _awx_old else _awx_lacking | combine(_awx.extra_vars, item.vars | default({})) }}"
    credentials: "{{ [_awx_credentials or _awx_added_machine.id, _awx_more_credentials] | flatten if not _awx_old or _awx_more_credentials else omit }}"
    timeout: "{{ item.timeout if not _awx_old or (_awx_is_first and not _awx_old.timeout) else omit }}"
    survey_spec: "{{ _awx_asked | combine({'spec': _awx_questions}) if _awx_asked.spec is defined else omit }}"
  vars:
    _awx_old: "{{ _awx_had.job_templates | selectattr('name', 'eq', item.name) | first | default({}) }}"
    _awx_lacking: "{{ {} if 'reaper_history_host' in _awx_inventory.variables | default(_awx_settings) else _awx_settings }}"
    # A new template gets the credentials that the operator has given to the cleanup.
    _awx_model: "{{ _awx_old or _awx_had.job_templates | selectattr('name', 'eq', 'reaper cleanup') | first | default({}) }}"
    _awx_credentials: "{{ _awx_model.summary_fields.credentials | default([]) | map(attribute='id') | list }}"
    _awx_more_credentials: >-
      {{ [_awx_added_notices.id] if _awx.notify is defined and item.playbook != 'history' and not _awx_credentials | intersect(_awx_notices) else [] }}
    _awx_asked: >-
      {{ item.survey | default({}) if not _awx_old
      else lookup('awx.awx.controller_api', _awx_old.related.survey_spec) if _awx_is_first else {} }}
    _awx_questions: >-
      {%- set questions = [] -%}
      {%- for each in _awx_asked.spec -%}
      {%- set unwanted = ['default'] if each.default | default('') in ['', _awx_old_defaults.get(each.variable)] else [] -%}
      {%- set _ = questions.append(dict(each.items() | rejectattr('0', 'in', unwanted))) -%}
      {%- endfor -%}
      {{ questions }}
