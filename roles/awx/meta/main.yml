---
galaxy_info:
  author: The hpcops.reaper maintainers
  description: Set AWX up for scheduled cleanups
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
