#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: step
short_description: One step of the collection's roles
version_added: 0.1.0
description:
  - The roles are made of this action. Use them rather than it, because the steps depend on their order.
  - It runs on the controller, reads the C(reaper_) variables, and calls the other modules.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper]
options:
  name:
    description: The step to take.
    type: str
    required: true
    choices: [choose, prepare, list_nodes, scan, ask, begin, judge, kill, collect, check, drain, report, conclude,
              match, ask_peers, settle, recall, history, blame, hook_server, hook_nodes, advise, approval]
  stage:
    description: The stage that V(begin) begins.
    type: str
    choices: [judge, kill, drain]
    version_added: 0.2.0
  peer:
    description: The host that V(ask_peers) is delegated to.
    type: str
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Check the variables
  hpcops.reaper.step:
    name: prepare
  run_once: true
"""

RETURN = r"""
summary:
  description: The run in brief, as C(docs/reports.md) describes it.
  returned: from the step V(report)
  type: dict
"""
