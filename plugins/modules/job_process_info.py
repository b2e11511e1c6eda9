#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: job_process_info
short_description: List a node's processes with the jobs that they belong to
version_added: 0.1.0
description:
  - Reads C(/proc) and ties processes to jobs by cgroup, step daemon, job variables, ancestry and session.
  - It asks no scheduler. Every job is live unless O(job_ids) names it.
  - Root sees every process, and an ordinary user their own. Nothing leaves an environment but what names the job.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scan, hpcops.reaper.reaper.residue]
options:
  clients:
    description: Only say who holds these connections, which another node's RV(links) name. The roles use this.
    type: str
    version_added: 0.2.0
  watch:
    description: If another host may be polling a leftover, wait 10 s for it to call again. The roles use this.
    type: bool
    default: false
    version_added: 0.2.0
  summary_only:
    description: Leave out RV(processes), so that the result grows with the node's jobs and not with its processes.
    type: bool
    default: false
  log_after:
    description:
      - Also return the events of the node's log after this C(position) of an earlier call. This needs root.
      - V(start) returns them from the first, and V(end) returns only the position.
    type: str
    version_added: 0.2.0
  findings_only:
    description: Leave live processes and ordinary logins out of RV(processes).
    type: bool
    default: false
  fields:
    description:
      - Return only these fields of each of RV(processes). On a crowded node this saves most of Ansible's time.
      - By default each has all, but those about a container or a unit only if it is in one.
    type: list
    elements: str
    version_added: 0.2.0
  holders:
    description: Also return RV(holders).
    type: bool
    default: false
    version_added: 0.2.0
  user_names:
    description: Users whose uids are wanted in RV(uids).
    type: list
    elements: str
    default: []
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: See which jobs have processes here
  hpcops.reaper.job_process_info:
  become: true
  register: node

- name: See what job 4711 left behind
  hpcops.reaper.job_process_info:
    job_ids: ["4711"]
    findings_only: true
  become: true
"""

RETURN = r"""
processes:
  description:
    - Users' processes, and system accounts' where they carry a job's evidence or hold a GPU. Parents come first.
    - The fields are those of the process record in C(docs/verdicts.md).
  returned: unless O(summary_only=true)
  type: list
  elements: dict
  sample:
    - {id: "5120:88231", pid: 5120, user: alice, command: ./solver, job: "4711", verdict: leftover}
residue:
  description: The residue that no live job could have made, as M(hpcops.reaper.job_residue_info) returns it.
  returned: unless O(summary_only=true)
  type: list
  elements: dict
  version_added: 0.2.0
residue_unread:
  description: For each template or kind of residue that could not be read, the reason.
  returned: unless O(summary_only=true)
  type: dict
  version_added: 0.2.0
residue_summary:
  description:
    - The C(owners) of residue, each with their oldest item's age, the C(jobs) that it names, and what is C(unread).
    - C(remove_ipc) is true where logind removes a user's shared memory at logout.
  returned: success
  type: dict
  version_added: 0.2.0
jobs:
  description:
    - For each job and uid, the number of processes that carry its evidence, and the oldest one's age in seconds.
    - C(witnessed) is true for the job's step daemon. C(families) holds digests of how the newest were launched.
    - C(newest_over_ssh) is the age of the newest that has an ssh client's address, or null.
  returned: success
  type: list
  elements: dict
  sample:
    - {job: "4711", uid: 2001, processes: 3, oldest: 912.4, newest_over_ssh: null, alias: "", witnessed: false,
       families: [7]}
containers:
  description: Rootful containers that carry no job's evidence, each with its name, image, main process and memory.
  returned: success, and empty unless O(summary_only=true)
  type: list
  elements: dict
  version_added: 0.2.0
holders:
  description: The processes that hold a GPU, and then those with the most memory, each with its job.
  returned: success, and empty unless O(holders=true)
  type: list
  elements: dict
  version_added: 0.2.0
job_files:
  description: Jobs for which pbs_mom keeps a file.
  returned: success
  type: list
  elements: str
idle_job_files:
  description: For those of them that pbs_mom runs no task of, a stamp that changes whenever the file is written.
  returned: success
  type: dict
  version_added: 0.2.0
unclaimed:
  description: For each uid that has processes with no evidence, the oldest one's age in seconds.
  returned: success
  type: list
  elements: dict
origins:
  description:
    - The same processes by uid and by where they came from, over ssh from C(peers) or through the scheduler's daemon.
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
allocations:
  description: The ended jobs that the epilog has written down, because it could not settle what they left.
  returned: success
  type: list
  elements: dict
  version_added: 0.2.0
addresses:
  description: The node's own IP addresses.
  returned: success
  type: list
  elements: str
  version_added: 0.2.0
time:
  description: The start of the scan by the node's clock, in seconds since 1970.
  returned: success
  type: float
  version_added: 0.2.0
links:
  description: The leftovers' connections with other hosts, packed for the roles.
  returned: to the roles, if there are any
  type: dict
  version_added: 0.2.0
peer:
  description:
    - The C(clients) that hold those connections, each with its pid, name, uid and job.
    - The ports of other hosts that the node has lately C(polled), by address.
  returned: with O(clients), and then alone
  type: dict
  version_added: 0.2.0
outrun:
  description: Whether processes were born faster than the scan follows them, so that it may have missed some.
  returned: success
  type: bool
  version_added: 0.2.0
oddities:
  description:
    - How many processes are zombies, unreadable, remembered from a kill, or hold a GPU without a job's evidence.
    - A user's unit or rootless container without a job's evidence counts as one too.
  returned: success
  type: int
blocked:
  description: Ids of the processes whose reads blocked, and the managers of containers and units that gave no answer.
  returned: success
  type: list
  elements: str
hooks:
  description: The C(state), C(build) and C(spare) rules of the node's hooks. Null if it has none, or without root.
  returned: success
  type: dict
  version_added: 0.2.0
survivors:
  description: For each process that has had SIGKILL and is still there, by its id, the seconds since then.
  returned: success
  type: dict
  version_added: 0.2.0
log:
  description: The C(events) of the node's log, the C(position) up to which they reach, and the C(problem), if any.
  returned: with O(log_after)
  type: dict
  version_added: 0.2.0
users:
  description: Names by uid.
  returned: success
  type: dict
uids:
  description: Uids by name, for those of O(user_names) that the node could resolve.
  returned: success
  type: dict
  version_added: 0.2.0
uid:
  description: The uid that scanned.
  returned: success
  type: int
hostname:
  description: The node's host name.
  returned: success
  type: str
boot_id:
  description: Changes when the node reboots.
  returned: success
  type: str
uptime:
  description: Seconds from the node's boot to the start of the scan.
  returned: success
  type: float
"""

from ..module_utils._entry import module, trimming


def main() -> None:
    spec = {
        **module.scan_options(),
        "summary_only": {"type": "bool", "default": False},
        "fields": {"type": "list", "elements": "str"},
        "holders": {"type": "bool", "default": False},
        "user_names": {"type": "list", "elements": "str", "default": []},
        "findings_only": {"type": "bool", "default": False},
        "clients": {"type": "str"},
        "watch": {"type": "bool", "default": False},
        "log_after": {"type": "str"},
    }
    module.serve(spec, trimming.info)


if __name__ == "__main__":
    main()
