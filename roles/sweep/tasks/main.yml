---
# With reaper_mode at audit, the roles kill and drain change nothing.
- name: Scan
  ansible.builtin.import_role:
    name: hpcops.reaper.scan
    rolespec_validate: false
  vars:
    _reaper_kills: true

- name: Judge
  ansible.builtin.import_role:
    name: hpcops.reaper.judge
    rolespec_validate: false

- name: Kill
  ansible.builtin.import_role:
    name: hpcops.reaper.kill
    rolespec_validate: false

- name: Drain
  ansible.builtin.import_role:
    name: hpcops.reaper.drain
    rolespec_validate: false

- name: Report
  ansible.builtin.import_role:
    name: hpcops.reaper.report
    rolespec_validate: false
