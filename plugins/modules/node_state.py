#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: node_state
short_description: Drain nodes, or return those that this collection drained
version_added: 0.1.0
description:
  - Drains nodes (on PBS, takes them offline) with a reason that starts with C(reaper:). Running jobs go on.
  - No sweep lifts such a drain; use O(state=undrained). The exception is a reason in the words that a sweep itself
    writes, such as V(unreachable). Your reason replaces a sweep's.
  - A node that somebody else drained or downed keeps its state and its reason. On PBS, an admin's note on a node in
    service is kept inside the reason, and is put back when the node returns.
  - Every change is read back. The task fails if one did not take effect, or if the cap stopped one.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scheduler]
options:
  name:
    description: The nodes, by the scheduler's names for them. Hostlists are expanded.
    type: list
    elements: str
    required: true
    aliases: [nodes]
  state:
    description: V(undrained) lifts the drain alone, so a person's DOWN and a pending reboot stay.
    type: str
    choices: [drained, undrained]
    required: true
  reason:
    description: Why the nodes are drained. C(reaper:) is put in front, and text beyond 200 characters is cut.
    type: str
  reasons:
    description:
      - By node, a reason to use instead of O(reason).
      - With O(state=undrained), the reason that a node must still have to be returned.
    type: dict
    default: {}
  max_drains:
    description:
      - How many nodes may have a C(reaper:) drain in all, as a number or as a percentage of the cluster such as V(10%).
        A percentage comes to at least 2. By default there is no cap.
    type: str
  freed:
    description: In check mode, how many nodes an earlier task would have returned, which makes room under the cap.
    type: int
    default: 0
  also_undrain:
    description: Also return nodes whose reason starts with one of these, such as V(Kill task failed).
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Drain two nodes
  hpcops.reaper.node_state:
    name: n[17-18]
    state: drained
    reason: job 4711 left a process in state D
  delegate_to: login1
  run_once: true

- name: Return them, unless somebody has since given another reason
  hpcops.reaper.node_state:
    name: n[17-18]
    state: undrained
  delegate_to: login1
  run_once: true
"""

RETURN = r"""
nodes:
  description:
    - By node, its C(outcome), its C(reason) afterwards, and a C(detail).
    - An outcome is V(drained), V(returned), V(unchanged), V(held) (by somebody else), V(over_cap) or V(failed).
  returned: when the scheduler answered
  type: dict
  sample:
    n17: {outcome: drained, reason: "reaper: job 4711 left a process in state D [v1]", detail: ""}
"""

from ..module_utils._entry import module, scheduler


def main() -> None:
    spec = {
        **module.scheduler_options(),
        "name": {"type": "list", "elements": "str", "required": True, "aliases": ["nodes"]},
        "state": {"type": "str", "choices": ["drained", "undrained"], "required": True},
        "reason": {"type": "str"},
        "reasons": {"type": "dict", "default": {}},
        "max_drains": {"type": "str"},
        "freed": {"type": "int", "default": 0},
        "also_undrain": {"type": "list", "elements": "str", "default": []},
    }
    module.serve(spec, scheduler.node_state)


if __name__ == "__main__":
    main()
