---
# This role uses no plugin of hpcops.reaper, so that examples/awx/configure.yml works in a checkout that is not installed.
- name: Refuse check mode
  ansible.builtin.fail:
    msg: AWX cannot be set up with --check, because each object needs the ones before it
  when: ansible_check_mode

- name: Check the variables
  ansible.builtin.assert:
    that: _awx[item.key] | default('') | string is regex('^(' ~ item.value[0] ~ ')\\Z')
    fail_msg: "reaper_awx: {{ item.key }} must be {{ item.value[1] }}"
    quiet: true
  loop: "{{ _awx_forms | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  vars:
    _awx_forms:
      repository: ['\S+', a git URL]
      image: ['\S+', the name of an image]
      login_node: ['(?!localhost$)\w[\w.:-]*', "the name of a host that AWX's jobs can reach, without a user"]
      ssh_user: ['\w[\w.@$\\-]*', the name of a user]
      ssh_key_file: ['.+', the path of a file]
      notify: ['|\s*\w+://[\s\S]+', "Apprise URLs, such as mailto://..."]

- name: Try the private key
  ansible.builtin.command:
    argv: [ssh-keygen, -y, -P, "", -f, /dev/stdin]
    stdin: "{{ _awx_key }}"
  register: _awx_public_key
  changed_when: false
  failed_when: false
  no_log: true

- name: Look for the login node in known_hosts
  ansible.builtin.command:
    argv: [ssh-keygen, -F, "{{ _awx.login_node }}"]
  register: _awx_known
  changed_when: false
  failed_when: false

- name: Look for the organization in AWX
  ansible.builtin.set_fact:
    _awx_organizations: "{{ query('awx.awx.controller_api', 'organizations', query_params={'name': _awx.organization}) }}"
  register: _awx_answer
  ignore_errors: true

- name: Check the keys, and the way to AWX
  ansible.builtin.fail:
    msg: "{{ item }}"
  loop: "{{ _awx_faults | selectattr('found') | map(attribute='words') }}"
  loop_control:
    label: nothing was changed
  vars:
    _awx_faults:
      - found: "{{ _awx_public_key.rc != 0 }}"
        words: "reaper_awx: ssh_key_file: {{ _awx.ssh_key_file }} cannot be read, is no private key, or has a passphrase"
      - found: "{{ _awx.host_key | default(_awx_known.stdout) is not regex(' AAAA') }}"
        words: >-
          the host key of {{ _awx.login_node }} is not known. Log in to it once with ssh, or put its line of known_hosts
          into host_key of reaper_awx
      - found: "{{ _awx_answer is failed }}"
        words: >-
          AWX cannot be asked, as the error above says. That needs the collection awx.awx, and CONTROLLER_HOST and
          CONTROLLER_OAUTH_TOKEN in the environment
      - found: "{{ _awx_answer is succeeded and not _awx_organizations }}"
        words: "reaper_awx: AWX has no organization named {{ _awx.organization }}"

# Included, so that Ansible looks for the modules of awx.awx only here.
- name: Configure AWX
  ansible.builtin.include_tasks: configure.yml
