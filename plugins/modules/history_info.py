#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: history_info
short_description: Look up what the sweeps and the hooks have done
version_added: 0.2.0
description:
  - Reads the history that C(cleanup) keeps. Run it on the host and as the user that keep the history.
  - An event must fit every option that is given.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper]
options:
  path:
    description: The history's file. The default is C(hpcops-reaper/history.db) in the XDG state directory.
    type: str
  since:
    description: So long ago, such as V(12h), or a date with or without a time, in UTC unless it has an offset.
    type: str
    default: 7d
  until:
    description: The same for the end. A date alone includes that day. The default is now.
    type: str
  users:
    description: Only these owners, by name or uid.
    type: list
    elements: str
    default: []
  job_ids:
    description: Only these jobs.
    type: list
    elements: str
    default: []
  nodes:
    description: Only these nodes, by their names in the inventory. Each item may be a hostlist.
    type: list
    elements: str
    default: []
  pids:
    description: Only processes with these pids.
    type: list
    elements: int
    default: []
  match:
    description: Only events in whose command line or path this regular expression is found.
    type: str
  limit:
    description: How many of the newest events to return, up to 100000. The summary counts them all.
    type: int
    default: 1000
"""

EXAMPLES = r"""
- name: Find what happened to a user's processes since yesterday
  hpcops.reaper.history_info:
    users: [alice]
    since: 2d
  delegate_to: localhost
  run_once: true
"""

RETURN = r"""
events:
  description: The events, newest first. C(docs/history.md) describes the fields.
  returned: success
  type: list
  elements: dict
  sample:
    - {time: "2026-03-01T14:30:07Z", node: n1, kind: kill, source: epilog, job: "4711", user: alice, pid: 5120}
more_events: {description: How many older events O(limit) left out., returned: success, type: int}
summary:
  description:
    - Sums in C(all), for each of C(users) and C(nodes), and in C(trend) for each period of C(trend_step) seconds.
    - Each has C(name), C(events), C(kinds), C(jobs), C(nodes), C(core_hours), C(gpu_hours), C(memory) and C(disk).
    - The hours are upper bounds where C(core_hours_at_most) or C(gpu_hours_at_most) is true.
    - C(won_back), and for a pilot C(would_win_back), have C(cores), C(memory), C(disk), C(gpus) and C(gpu_files).
    - C(sources) counts the events of the sweeps, the epilog and the prolog.
  returned: success
  type: dict
since: {description: When the period begins., returned: success, type: str}
until: {description: When it ends., returned: success, type: str}
path: {description: The file that was read., returned: success, type: str}
version: {description: The version of this layout., returned: success, type: int}
"""

from ..module_utils._entry import history, module


def main() -> None:
    spec: module.Spec = {
        "path": {"type": "str"},
        "since": {"type": "str", "default": "7d"},
        "until": {"type": "str"},
        "users": {"type": "list", "elements": "str", "default": []},
        "job_ids": {"type": "list", "elements": "str", "default": []},
        "nodes": {"type": "list", "elements": "str", "default": []},
        "pids": {"type": "list", "elements": "int", "default": []},
        "match": {"type": "str"},
        "limit": {"type": "int", "default": 1000},
    }
    module.serve(spec, history.history_info)


if __name__ == "__main__":
    main()
