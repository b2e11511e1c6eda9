#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: job_residue_remove
short_description: Remove what ended jobs left on a node besides processes
version_added: 0.2.0
description:
  - Removes the scratch paths and empty cgroups of O(job_ids), and the shared memory of O(idle_users).
  - What is held, young, mounted or in doubt stays. C(docs/residue.md) has the rules. Each removal is logged to syslog.
  - It kills nothing. To remove what only leftovers hold, use O(hpcops.reaper.job_process_kill#module:remove_residue).
  - The task fails if a removal fails, or if a place could not be read.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.residue, hpcops.reaper.reaper.residue_alone]
options:
  kinds:
    description: The kinds to remove, among V(shm), V(sysv), V(scratch) and V(cgroups).
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Remove job 4711's scratch directory, and the shared memory of its owner, who has no other job here
  hpcops.reaper.job_residue_remove:
    kinds: [scratch, shm, sysv]
    job_ids: ["4711"]
    idle_users: [alice]
    scratch_dirs: ["/scratch/{job}"]
  become: true
"""

RETURN = r"""
residue:
  description:
    - The records of C(docs/residue.md), for these jobs and users.
    - An outcome is V(removed), V(failed), V(reported) (it stays), or in check mode V(would_remove).
  returned: unless the options are wrong
  type: list
  elements: dict
  sample:
    - {kind: scratch, path: /scratch/4711, user: alice, job: "4711", bytes: 1048576, outcome: removed, count: 1}
residue_unread:
  description: For each template or kind that could not be read, the reason.
  returned: unless the options are wrong
  type: dict
events:
  description: What was done, as the node's log holds it.
  returned: unless the options are wrong
  type: list
  elements: dict
"""

from ..module_utils._entry import module, residue


def main() -> None:
    spec = {**module.residue_options(), "kinds": {"type": "list", "elements": "str", "required": True}}
    module.serve(spec, residue.remove)


if __name__ == "__main__":
    main()
