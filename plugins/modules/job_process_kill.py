#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: job_process_kill
short_description: Kill what ended jobs left on a node, and verify that it is gone
version_added: 0.1.0
description:
  - Sends SIGTERM and SIGCONT, waits for O(grace), sends SIGKILL, and waits for O(settle). Each wait ends when all is
    gone.
  - Every process is judged afresh before it is signalled, and is signalled through a handle that PID reuse cannot
    redirect.
  - Children that are born or orphaned meanwhile are killed too. Each signal is logged to the node's syslog.
  - The task fails if a process survives.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scan, hpcops.reaper.reaper.residue]
options:
  job_ids:
    description:
      - Jobs to take as ended, whose leftovers are killed. No scheduler is asked, so check first with
        M(hpcops.reaper.job_info).
      - A job whose step daemon or job file is still on the node is not believed to have ended.
  processes:
    description:
      - Kill only these of the leftovers, by the C(id) that M(hpcops.reaper.job_process_info) gave them.
      - A process that is not judged killable is left alone even if it is named here.
    type: list
    elements: str
    default: []
  judged_at:
    description:
      - The C(uptime) of the scan that O(processes) came from. Their children born since then are killed with them.
    type: float
  log_after:
    description: After the kill, also return RV(log), as M(hpcops.reaper.job_process_info) does.
    type: str
    version_added: 0.2.0
  grace:
    description: The longest wait from SIGTERM to SIGKILL, in seconds.
    type: float
    default: 30
  settle:
    description: The longest wait after SIGKILL before a process counts as a survivor, in seconds.
    type: float
    default: 120
  ticket:
    description:
      - A name for this kill, of up to 64 letters, digits, hyphens and underscores. With it, the kill goes on by itself
        on the node, and the task ends after O(wait) at the latest.
      - Another call with the same ticket and options waits for that kill and returns its result, for up to a day.
        So use a new ticket for each kill.
    type: str
    version_added: 0.2.0
  wait:
    description: With O(ticket), the longest wait for the result, in seconds.
    type: float
    default: 0
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Kill what job 4711 left behind
  hpcops.reaper.job_process_kill:
    job_ids: ["4711"]
    grace: 10
  become: true
"""

RETURN = r"""
processes:
  description:
    - The process records, each with C(outcome), the last C(signal) sent, and for a survivor a C(detail) with its
      state and wait channel.
    - An outcome is V(killed), V(gone) (by itself), V(spared) (by the fresh verdict), V(survived), V(dying) (killed less
      than O(settle) ago), V(failed) (the signal was refused), or in check mode V(would_kill).
  returned: unless the options are wrong
  type: list
  elements: dict
  sample:
    - {id: "5120:88231", pid: 5120, user: alice, job: "4711", verdict: leftover, outcome: killed, signal: SIGTERM}
events:
  description: What was done, as the node's log holds it. C(docs/history.md) describes the fields.
  returned: unless the options are wrong
  type: list
  elements: dict
  version_added: 0.2.0
log:
  description: The C(events) of the node's log, the C(position) up to which they reach, and the C(problem), if any.
  returned: with O(log_after)
  type: dict
  version_added: 0.2.0
pending:
  description: The kill has not yet ended, so nothing else is returned. Call again with the same O(ticket).
  returned: when O(wait) has passed
  type: bool
  version_added: 0.2.0
residue:
  description: The residue, as M(hpcops.reaper.job_residue_remove) returns it.
  returned: with O(remove_residue)
  type: list
  elements: dict
  version_added: 0.2.0
residue_unread:
  description: For each template or kind of residue that could not be read, the reason.
  returned: with O(remove_residue)
  type: dict
  version_added: 0.2.0
survivors:
  description: Ids of the processes that are still there.
  returned: unless the options are wrong
  type: list
  elements: str
"""

import signal

from ..module_utils._entry import module, tickets
from ..module_utils._policy import Policy


def main() -> None:
    spec = {
        **module.scan_options(),
        "processes": {"type": "list", "elements": "str", "default": []},
        "judged_at": {"type": "float"},
        "log_after": {"type": "str"},
        "grace": {"type": "float", "default": Policy().grace},
        "settle": {"type": "float", "default": Policy().settle},
        "ticket": {"type": "str"},
        "wait": {"type": "float", "default": 0},
    }
    # Without pipelining the module has a terminal, which hangs up when the run is interrupted. The kill must end.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    module.serve(spec, tickets.serve)


if __name__ == "__main__":
    main()
