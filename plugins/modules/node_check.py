#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: node_check
short_description: Run a health check on a node, with a deadline
version_added: 0.2.0
description:
  - The role C(hpcops.reaper.drain) calls this for C(reaper_return_check).
  - A check that fails does not fail the task. In check mode the command is not run, and counts as passed.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper]
options:
  command:
    description: A command line for C(/bin/sh). It passes with exit status 0.
    type: str
    required: true
  timeout:
    description: Seconds after which it is killed, and has failed.
    type: float
    default: 120
"""

EXAMPLES = r"""
- name: Ask the GPUs
  hpcops.reaper.node_check:
    command: nvidia-smi
  become: true
"""

RETURN = r"""
passed: {description: Whether it ended in time with exit status 0., returned: success, type: bool}
detail: {description: How it ended., returned: success, type: str}
output: {description: The last 4000 bytes that it printed., returned: success, type: str}
"""

from ..module_utils._entry import check, module


def main() -> None:
    spec: module.Spec = {"command": {"type": "str", "required": True}, "timeout": {"type": "float", "default": 120}}
    module.serve(spec, check.node_check)


if __name__ == "__main__":
    main()
