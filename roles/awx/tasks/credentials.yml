---
# An inventory update gets no machine credential.
- name: Add a credential type for the inventory's query
  awx.awx.credential_type:
    name: Scheduler login
    kind: cloud
    inputs:
      fields:
        - {id: host, label: Login node, type: string}
        - {id: user, label: User, type: string}
        - {id: key, label: Private key, type: string, format: ssh_private_key, secret: true, multiline: true}
        - {id: host_key, label: The login node's lines of known_hosts, type: string, multiline: true}
      required: [host, user, key, host_key]
    injectors:
      file:
        template.key: !unsafe "{{ key }}\n\n"
        template.known_hosts: !unsafe "{{ host_key }}\n\n"
      env:
        REAPER_SCHEDULER_HOST: !unsafe "{{ host }}"
        REAPER_SSH_USER: !unsafe "{{ user }}"
        REAPER_SSH_PRIVATE_KEY_FILE: !unsafe "{{ tower.filename.key }}"
        REAPER_SSH_ARGS: !unsafe "-o UserKnownHostsFile={{ tower.filename.known_hosts }}"

- name: Add a credential type for the notices' URLs
  awx.awx.credential_type:
    name: Reaper notices
    kind: cloud
    inputs:
      fields:
        - {id: admins, label: Apprise URLs of the admins, type: string, secret: true}
        - {id: owners, label: Apprise URL of each user, type: string, secret: true}
    injectors:
      extra_vars:
        reaper_notify: !unsafe "{{ admins }}"
        reaper_notify_owners: !unsafe "{{ owners }}"

- name: Add the inventory's credential
  awx.awx.credential:
    name: reaper inventory
    organization: "{{ _awx.organization }}"
    credential_type: Scheduler login
    inputs:
      host: "{{ _awx.login_node }}"
      user: "{{ _awx.ssh_user }}"
      key: "{{ _awx_key }}"
      host_key: "{{ _awx.host_key | default(_awx_known.stdout) }}"
  register: _awx_added_login

# The module replaces all inputs. AWX shows a secret one as $encrypted$, and keeps it when it is given that.
- name: Add the nodes' credential
  awx.awx.credential:
    name: reaper nodes
    organization: "{{ _awx.organization }}"
    credential_type: Machine
    inputs: >-
      {{ _awx_inputs['reaper nodes'] | default({'become_method': 'sudo'}) | combine({'username': _awx.ssh_user, 'ssh_key_data': _awx_key}) }}
  register: _awx_added_machine

- name: Add the notices' credential
  awx.awx.credential:
    name: reaper notices
    organization: "{{ _awx.organization }}"
    credential_type: Reaper notices
    inputs: "{{ _awx_inputs['reaper notices'] | default({}) | combine({'admins': _awx.notify}) }}"
  when: _awx.notify is defined
  register: _awx_added_notices

- name: List the credentials for notices
  ansible.builtin.set_fact:
    _awx_notices: >-
      {{ query('awx.awx.controller_api', 'credentials', return_all=true, query_params={'credential_type__name': 'Reaper notices'})
      | map(attribute='id') }}
