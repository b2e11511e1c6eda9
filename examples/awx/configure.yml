---
# Does what the playbook hpcops.reaper.awx does, from a checkout. docs/awx.md says what that needs.
# Give the variables with -e: ansible-playbook examples/awx/configure.yml -e @site.yml
- name: Configure AWX
  hosts: localhost
  gather_facts: false
  vars:
    organization: Default
    repository: https://git.example/hpcops/reaper.git
    image: registry.example/reaper-ee:latest
    login_node: login1.example.org
    ssh_user: ansible
    ssh_key_file: ~/.ssh/awx_cluster
    login_node_host_key: ""  # from your known_hosts
    extra_vars: {}
    survey: {}  # the role's own
  roles:
    - role: ../../roles/awx  # noqa: role-name[path]
      reaper_awx:
        organization: "{{ organization }}"
        repository: "{{ repository }}"
        image: "{{ image }}"
        login_node: "{{ login_node }}"
        ssh_user: "{{ ssh_user }}"
        ssh_key_file: "{{ ssh_key_file }}"
        host_key: "{{ login_node_host_key }}"
        extra_vars: "{{ extra_vars }}"
        survey: "{{ survey }}"
