---
- name: Set AWX up
  hosts: localhost
  gather_facts: false
  roles: [hpcops.reaper.awx]
