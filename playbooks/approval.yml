---
# For the workflow that the playbook awx makes. It reads the audit's artifact, and contacts no node.
- name: Ask for approval
  hosts: localhost
  gather_facts: false
  tasks:
    # AWX can only branch on a failure. This one leads to the approval.
    - name: Fail if there is something to approve
      hpcops.reaper.step:
        name: approval
      become: false

    # AWX calls a workflow successful if each job that failed has a successor, as the audit does.
    - name: Fail the workflow
      ansible.builtin.fail:
        msg: "The audit failed: {{ reaper_summary.problems | default(['see its output']) | join('; ') }}"
      tags: [never, audit_failed]
