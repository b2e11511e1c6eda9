#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: job_residue_info
short_description: List what users have left on a node besides processes
version_added: 0.2.0
description:
  - Finds and sizes files under C(/dev/shm), System V objects, scratch paths and jobs' cgroups, and says who holds them.
  - It asks no scheduler. Every job is live unless O(job_ids) names it. C(docs/residue.md) has the rules.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment: [hpcops.reaper.reaper, hpcops.reaper.reaper.residue, hpcops.reaper.reaper.residue_alone]
"""

EXAMPLES = r"""
- name: See what is here, and whether job 4711's scratch directory could go
  hpcops.reaper.job_residue_info:
    job_ids: ["4711"]
    scratch_dirs: ["/scratch/{job}"]
  become: true
  register: node
"""

RETURN = r"""
residue:
  description:
    - The records of C(docs/residue.md), one for each of the 20 largest items, and one for each sort of the rest.
  returned: success
  type: list
  elements: dict
  sample:
    - {kind: scratch, path: /scratch/4711, user: alice, job: "4711", bytes: 1048576, verdict: leftover, count: 1}
residue_unread:
  description: For each template or kind that could not be read, the reason.
  returned: success
  type: dict
"""

from ..module_utils._entry import module, residue


def main() -> None:
    module.serve(module.residue_options(), residue.info)


if __name__ == "__main__":
    main()
