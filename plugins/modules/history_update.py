#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: history_update
short_description: Write to the history, for the collection's roles
version_added: 0.2.0
description:
  - The roles call this on C(reaper_history_host). It is not for plays of your own, and may change in any release.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper]
options:
  request:
    description: A run's events and the state of its notices, packed.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Clean up, and keep the history on a login node
  ansible.builtin.import_role:
    name: hpcops.reaper.sweep
  vars:
    reaper_mode: cleanup
    reaper_history_host: login1
"""

RETURN = r"""
positions: {description: How far each node's log has been collected., returned: before a scan, type: dict}
counts: {description: How many events were ever recorded., returned: after a run, type: list, elements: dict}
notices: {description: What the run should send., returned: after a run, type: dict}
"""

from ..module_utils._entry import history, module


def main() -> None:
    module.serve({"request": {"type": "str", "required": True, "no_log": True}}, history.history_update)


if __name__ == "__main__":
    main()
