#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: job_info
short_description: List the scheduler's jobs, or fail if the list is in doubt
version_added: 0.1.0
description:
  - Lists every job in every state, hidden partitions and array members included. Filters in the caller's environment,
    such as E(SQUEUE_USERS), have no effect.
  - Fails if the scheduler is down, slow or cut off, or if it hides other users' jobs from the caller.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.scheduler]
options:
  own_jobs_suffice:
    description: Accept a list that holds only the caller's jobs.
    type: bool
    default: false
  ended:
    description: Ask the scheduler's accounting for ended runs of jobs instead. A requeued job has one for each run.
    type: dict
    version_added: 0.2.0
    suboptions:
      users: {description: Names or uids., type: list, elements: str, required: true}
      nodes: {description: A hostlist., type: str, required: true}
      seconds: {description: How far to look back., type: float, required: true}
  finished:
    description: Instead, list those of these jobs that OpenPBS's job history knows as finished. Give their full ids.
    type: list
    elements: str
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: List the jobs
  hpcops.reaper.job_info:
  delegate_to: login1
  run_once: true
  register: queue

- name: Show those that have not ended
  ansible.builtin.debug:
    msg: "{{ queue.jobs | rejectattr('ended') | map(attribute='id') }}"
"""

RETURN = r"""
jobs:
  description: The jobs. One that ended long ago is not listed.
  returned: success
  type: list
  elements: dict
  contains:
    id: {description: The id as the job's processes carry it., type: str}
    aliases: {description: Its other names; V(18_1) for an array task., type: list, elements: str}
    group: {description: The id of a heterogeneous job's leader., type: str}
    state: {description: The scheduler's word., type: str}
    ended: {description: Whether that state is known to be final., type: bool}
    waiting: {description: Whether the job waits for a run., type: bool}
    user: {description: The owner., type: str}
    uid: {description: The owner's uid where the scheduler gives it., type: int}
    nodes: {description: A hostlist; null where the scheduler does not say., type: str}
    asks_for: {description: A hostlist of the nodes that a waiting job must have., type: str, version_added: 0.2.0}
    restarts: {description: How often the job was requeued., type: int}
    age: {description: Seconds since its run began; null where that is not known., type: float}
    ended_ago: {description: Seconds since it ended or began completing; null where that is not known., type: float}
scheduler: {description: The scheduler that answered., returned: success, type: str}
caller: {description: The user who asked., returned: success, type: str}
sees_all: {description: Whether the caller sees all users' jobs., returned: success, type: bool}
sees_own: {description: Whether the caller is sure to see all their own., returned: success, type: bool}
hidden_because: {description: Why the caller does not see all., returned: success, type: str}
cluster: {description: The name of a Slurm cluster., returned: success, type: str}
server: {description: The name of a PBS server., returned: success, type: str}
server_alias: {description: Torque's C(job_suffix_alias)., returned: success, type: str, version_added: 0.2.0}
clock:
  description: The time at which the ages hold; null if it is not known.
  returned: success
  type: float
  version_added: 0.2.0
id_form: {description: A regular expression that this scheduler's job ids match., returned: success, type: str}
"""

from ..module_utils._entry import module, scheduler


def main() -> None:
    ended = {
        "users": {"type": "list", "elements": "str", "required": True},
        "nodes": {"type": "str", "required": True},
        "seconds": {"type": "float", "required": True},
    }
    spec = {
        **module.scheduler_options(),
        "own_jobs_suffice": {"type": "bool", "default": False},
        "ended": {"type": "dict", "options": ended},
        "finished": {"type": "list", "elements": "str"},
    }
    module.serve(spec, scheduler.job_info)


if __name__ == "__main__":
    main()
