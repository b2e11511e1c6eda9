---
# Sets AWX up for hpcops.reaper. It needs the collection awx.awx, and CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN in the
# environment. Edit the variables, and run: ansible-playbook examples/awx/configure.yml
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
    login_node_host_key: "{{ lookup('ansible.builtin.pipe', 'ssh-keygen -F ' ~ login_node | quote) }}"
    extra_vars:
      ansible_pipelining: true
      reaper_history_host: "{{ login_node }}"  # a job's own files vanish with its container
    survey:
      name: reaper
      description: Leave a question blank for its default.
      spec:
        - {variable: reaper_job_ids, question_name: Only these jobs, type: text, required: false, default: ""}
        - {variable: reaper_users, question_name: Only these users, type: text, required: false, default: ""}
        - {variable: reaper_grace, question_name: Seconds from SIGTERM to SIGKILL, type: text, required: false, default: "30"}
        - variable: reaper_kill_strays
          question_name: Kill strays too
          type: multiplechoice
          choices: ["false", "true"]
          required: false
          default: "false"
  tasks:
    - name: Add the execution environment
      awx.awx.execution_environment:
        name: reaper
        image: "{{ image }}"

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

    - name: Add the credentials
      awx.awx.credential:
        name: "{{ item.name }}"
        organization: "{{ organization }}"
        credential_type: "{{ item.type }}"
        inputs: "{{ item.inputs }}"
      loop:
        - name: reaper inventory
          type: Scheduler login
          inputs:
            host: "{{ login_node }}"
            user: "{{ ssh_user }}"
            key: "{{ lookup('ansible.builtin.file', ssh_key_file, rstrip=false) }}"
            host_key: "{{ login_node_host_key }}"
        - name: reaper nodes
          type: Machine
          inputs:
            username: "{{ ssh_user }}"
            ssh_key_data: "{{ lookup('ansible.builtin.file', ssh_key_file, rstrip=false) }}"
            become_method: sudo
      no_log: true

    - name: Add the project
      awx.awx.project:
        name: reaper
        organization: "{{ organization }}"
        scm_type: git
        scm_url: "{{ repository }}"
        default_environment: reaper

    - name: Add the inventory
      awx.awx.inventory:
        name: cluster
        organization: "{{ organization }}"

    - name: Add the inventory's source
      awx.awx.inventory_source:
        name: scheduler
        inventory: cluster
        organization: "{{ organization }}"
        source: scm
        source_project: reaper
        source_path: examples/awx/cluster.slurm.yml
        credential: reaper inventory
        execution_environment: reaper
        overwrite: true
        overwrite_vars: true
        update_on_launch: true
        update_cache_timeout: 3600

    - name: Add the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ organization }}"
        project: reaper
        playbook: playbooks/{{ item.playbook }}.yml
        inventory: cluster
        credentials: [reaper nodes]
        forks: 50
        ask_limit_on_launch: true
        extra_vars: "{{ extra_vars | combine({'reaper_only_approved': item.approved}) }}"
        survey_enabled: "{{ not item.approved }}"
        survey_spec: "{{ survey }}"
      loop:
        - {name: reaper audit, playbook: audit, approved: false}
        - {name: reaper cleanup, playbook: cleanup, approved: false}
        - {name: reaper cleanup of approved jobs, playbook: cleanup, approved: true}

    - name: Add the history's template
      awx.awx.job_template:
        name: reaper history
        organization: "{{ organization }}"
        project: reaper
        playbook: playbooks/history.yml
        inventory: cluster
        credentials: [reaper nodes]
        extra_vars: "{{ extra_vars }}"
        survey_enabled: true
        survey_spec:
          name: reaper history
          description: Leave a question blank for all.
          spec:
            - {variable: reaper_users, question_name: Users, type: text, required: false, default: ""}
            - {variable: reaper_job_ids, question_name: Jobs, type: text, required: false, default: ""}
            - {variable: reaper_limit, question_name: Nodes, type: text, required: false, default: ""}
            - {variable: reaper_since, question_name: Since, type: text, required: false, default: 7d}

    - name: Add the schedule, switched off until you have read an audit
      awx.awx.schedule:
        name: reaper every 10 minutes
        unified_job_template: reaper cleanup
        rrule: DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=10
        enabled: false

    - name: Add the workflow
      awx.awx.workflow_job_template:
        name: reaper with approval
        organization: "{{ organization }}"

    - name: Add the workflow's cleanup
      awx.awx.workflow_job_template_node:
        workflow_job_template: reaper with approval
        organization: "{{ organization }}"
        identifier: cleanup
        unified_job_template: reaper cleanup of approved jobs

    - name: Add the workflow's approval
      awx.awx.workflow_job_template_node:
        workflow_job_template: reaper with approval
        organization: "{{ organization }}"
        identifier: approval
        approval_node: {name: Kill what the audit found, timeout: 86400}
        success_nodes: [cleanup]

    # An audit fails over one unreachable node, and its findings on the others still stand.
    - name: Add the workflow's audit
      awx.awx.workflow_job_template_node:
        workflow_job_template: reaper with approval
        organization: "{{ organization }}"
        identifier: audit
        unified_job_template: reaper audit
        always_nodes: [approval]
