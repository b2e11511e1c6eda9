#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: node_hooks
short_description: Install or remove the epilog, the prolog check, the node's command and ssh tagging
version_added: 0.1.0
description:
  - The role C(hpcops.reaper.setup) builds the hooks and calls this. Use the role.
  - A file or hook that the collection did not install is never changed.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scheduler]
attributes:
  diff_mode:
    support: full
options:
  scheduler:
    description: Whose hooks they are.
    required: true
  state:
    description: Whether the hooks should be there. With V(report) they only log what they would do.
    type: str
    choices: [present, report, absent]
    default: present
  program:
    description: The hooks' Python program, compressed with zlib and in base64.
    type: str
  command:
    description:
      - The program for C(/usr/local/sbin/hpcops-reaper), in the same form.
      - Without it, only V(absent) changes that file.
    type: str
    version_added: 0.2.0
  code:
    description: The files that those programs import from, by name, in the same form.
    type: dict
    default: {}
    version_added: 0.2.0
  settings:
    description: The settings that are built into O(program). They are written down on the node.
    type: dict
    default: {}
    version_added: 0.2.0
  keep:
    description:
      - With V(ssh_tagging), O(ssh_variables) apply only to a node that has the drop-ins already.
      - With V(report), O(state=present) leaves hooks that only report in that state.
      - With V(launchers), a launcher that this node no longer needs stays, for other nodes that may share it.
    type: list
    elements: str
    choices: [ssh_tagging, report, launchers]
    default: []
    version_added: 0.2.0
  root:
    description: The top directory of an image to write into, instead of this host's own files.
    type: path
    version_added: 0.2.0
  epilog_dir:
    description: Where the epilog goes. By default, where it is, or else the scheduler's usual place.
    type: path
  prolog_dir:
    description: Where the prolog check goes.
    type: path
  ssh_variables:
    description: The variables that ssh should pass along. With none, the drop-ins are removed.
    type: list
    elements: str
    default: []
  server_hooks:
    description: Instead of a node's files, manage the hooks on an OpenPBS server that call them.
    type: bool
    default: false
  budget:
    description: The seconds that a hook may take.
    type: float
    default: 180
"""

EXAMPLES = r"""
- name: Remove the hooks from a Slurm node
  hpcops.reaper.node_hooks:
    scheduler: slurm
    state: absent
  become: true
"""

RETURN = r"""
advice:
  description: What the admin must still do.
  returned: success
  type: list
  elements: str
paths:
  description: The files and hooks that changed.
  returned: success
  type: list
  elements: str
state:
  description: The state that the hooks are in afterwards.
  returned: success
  type: str
  version_added: 0.2.0
"""

from ..module_utils._entry import hooks, module


def main() -> None:
    spec = {
        **module.scheduler_options(),
        "state": {"type": "str", "choices": ["present", "report", "absent"], "default": "present"},
        "program": {"type": "str", "no_log": True},  # no secret, but too long for syslog
        "command": {"type": "str", "no_log": True},
        "code": {"type": "dict", "default": {}, "no_log": True},
        "settings": {"type": "dict", "default": {}},
        "keep": {"type": "list", "elements": "str", "choices": ["ssh_tagging", "report", "launchers"], "default": []},
        "root": {"type": "path"},
        "epilog_dir": {"type": "path"},
        "prolog_dir": {"type": "path"},
        "ssh_variables": {"type": "list", "elements": "str", "default": []},
        "server_hooks": {"type": "bool", "default": False},
        "budget": {"type": "float", "default": 180},
    }
    spec["scheduler"]["required"] = True
    module.serve(spec, hooks.node_hooks)


if __name__ == "__main__":
    main()
