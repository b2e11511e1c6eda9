#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: node_info
short_description: List the scheduler's nodes, with their states and reasons
version_added: 0.1.0
description:
  - Lists every compute node once, those of hidden partitions and of none included.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scheduler]
options:
  check_drain_right:
    description: Also find out whether the caller may drain nodes.
    type: bool
    default: false
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: List the nodes
  hpcops.reaper.node_info:
  delegate_to: login1
  run_once: true
  register: cluster

- name: Show those that reaper drained
  ansible.builtin.debug:
    msg: "{{ cluster.nodes | selectattr('drained_by_reaper') | map(attribute='name') }}"
"""

RETURN = r"""
nodes:
  description: The nodes.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The name by which the scheduler knows it., type: str}
    hostname: {description: Its host name., type: str}
    address: {description: Where the scheduler reaches it., type: str}
    states: {description: Its states and flags in lower case., type: list, elements: str}
    reason: {description: Its reason or note., type: str}
    drained: {description: Whether it is drained or offline., type: bool}
    drained_by_reaper: {description: Whether that drain is this collection's., type: bool}
    down: {description: Whether it is out of service by other means., type: bool}
    responding: {description: False when it is powered down or silent., type: bool}
    partitions: {description: Its partitions or queues., type: list, elements: str}
    features: {description: Its features or properties., type: list, elements: str}
cannot_drain:
  description: Why the caller may not drain nodes. It is empty if nothing is known against it, or that was not checked.
  returned: success
  type: str
  version_added: 0.2.0
scheduler: {description: The scheduler that answered., returned: success, type: str}
"""

from ..module_utils._entry import module, scheduler


def main() -> None:
    spec = {**module.scheduler_options(), "check_drain_right": {"type": "bool", "default": False}}
    module.serve(spec, scheduler.node_info)


if __name__ == "__main__":
    main()
