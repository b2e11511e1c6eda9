#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: node_reboot
short_description: Reboot idle nodes that this collection drained for survivors
version_added: 0.2.0
description:
  - The role C(hpcops.reaper.drain) calls this on the scheduler's host for C(reaper_reboot). Use the role.
  - A node that has a job, or another reason, is not rebooted. A node is rebooted at most once a day.
  - A Slurm node that a sweep drained, and that power saving has turned off, is powered up instead.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scheduler]
options:
  boot_ids:
    description: By node, the id of the boot in which its survivors were seen.
    type: dict
    required: true
  command:
    description: On PBS, the words of the command that reboots a node. V({node}) stands for its name.
    type: list
    elements: str
    default: []
  max_drains:
    description: Nothing is rebooted while the sweeps and the hooks have drained more nodes than this.
    type: str
    default: 10%
"""

EXAMPLES = r"""
- name: Reboot a node that a scan found survivors on
  hpcops.reaper.node_reboot:
    boot_ids:
      n17: "{{ scan.boot_id }}"
  delegate_to: login1
"""

RETURN = r"""
nodes:
  description: By node, a C(detail) and an C(outcome), which is V(requested), V(waiting), V(refused) or V(failed).
  returned: success
  type: dict
"""

from ..module_utils._entry import module, scheduler


def main() -> None:
    spec = {
        **module.scheduler_options(),
        "boot_ids": {"type": "dict", "required": True},
        "command": {"type": "list", "elements": "str", "default": []},
        "max_drains": {"type": "str", "default": "10%"},
    }
    module.serve(spec, scheduler.node_reboot)


if __name__ == "__main__":
    main()
