# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Options and attributes that several plugins share."""

from ..module_utils._schedulers.known import NAMES


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode and predict its changes without making them.
    support: full
  diff_mode:
    description: Returns a difference in diff mode.
    support: none
  idempotent:
    description: A second run with the same arguments changes nothing.
    support: full
"""

    SCHEDULER = r"""
options:
  scheduler:
    description: The scheduler to ask. By default, the one whose commands the host has.
    type: str
    choices: [SCHEDULERS]
  path:
    description: Directories to search for the scheduler's commands, before E(PATH) and the usual places.
    type: list
    elements: path
    default: []
  timeout:
    description: Seconds to wait for each of the scheduler's commands.
    type: float
    default: 60
"""

    SCAN = r"""
options:
  scheduler:
    description: Whose traces count as evidence. V(none) reads those of every scheduler.
    type: str
    choices: [SCHEDULERS, none]
    default: none
  tag_variables:
    description:
      - Environment variables that name a job.
      - They add to the scheduler's own. With O(scheduler=none) they replace them.
    type: list
    elements: str
    default: []
  min_uid:
    description: Processes of lower uids are never killed.
    type: int
    default: 1000
  kill_by_allocation:
    description: Whether the allocations in O(facts) are a proof. If not, what only they would condemn is a stray.
    type: bool
    default: true
    version_added: 0.2.0
  stray_min_age:
    description: Seconds before a process that no job claims is a stray.
    type: float
    default: 300
  clock_margin:
    description: Seconds by which a process must be older than a job's run to count as older.
    type: float
    default: 60
  shared_servers:
    description:
      - Regular expressions over the command lines of servers that later jobs reuse.
      - The default covers tmux, screen, ssh-agent, gpg-agent, ssh control masters, C(systemd --user) and podman's pause
        process.
    type: list
    elements: str
  gpu_devices:
    description: Glob patterns of GPU device files. The default covers NVIDIA's and AMD's.
    type: list
    elements: str
  spare:
    description:
      - JMESPath expressions over the process record. A match is spared, with its children.
      - The node's Python needs the package jmespath, unless O(library) brings it.
      - An item may also be a dictionary with the expression in C(rule), a last day in C(until), and a C(reason).
    type: list
    elements: raw
    default: []
    version_added: 0.2.0
  library:
    description: The controller's copy of jmespath. The collection's roles pass it, and its layout is theirs alone.
    type: str
    version_added: 0.2.0
  stop_root_containers:
    description: Take an ended job's containers that run as root for leftovers too.
    type: bool
    default: false
    version_added: 0.2.0
  read_timeout:
    description: Seconds to wait for reads of C(/proc) that block.
    type: float
    default: 5
  job_ids:
    description:
      - Jobs to take as ended. No scheduler is asked, so check first with M(hpcops.reaper.job_info).
      - A job whose step daemon or job file is still on the node is not believed to have ended.
    type: list
    elements: str
    default: []
  facts:
    description: The scheduler's answer for this node. The collection's roles pass it, and its layout is theirs alone.
    type: dict
  blocked:
    description:
      - Ids of processes whose reads are known to block, as an earlier scan returned them. They cost no second wait.
      - The same goes for the managers of containers and units that it lists.
    type: list
    elements: str
    default: []
  remove_residue:
    description:
      - The kinds of residue that a kill also removes, among V(shm), V(sysv), V(scratch) and V(cgroups).
      - That is the scratch paths and cgroups of O(job_ids), and with O(facts) the rest. A scan only marks them.
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  residue_scope:
    description: The residue that a run is about. The collection's roles pass it, and its layout is theirs alone.
    type: dict
    version_added: 0.2.0
"""

    RESIDUE = r"""
options:
  scratch_dirs:
    description: Templates of the paths that belong to a job, such as V(/scratch/{job}) or V(/a/{user}/{job}.{step}).
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  keep_residue:
    description:
      - JMESPath expressions over a residue record. A match stays. This needs jmespath on the node.
      - An item may also be a dictionary with the expression in C(rule), a last day in C(until), and a C(reason).
    type: list
    elements: raw
    default: []
    version_added: 0.2.0
  residue_min_age:
    description: Seconds since its last change before residue may go.
    type: float
    default: 600
    version_added: 0.2.0
  residue_timeout:
    description: Seconds for looking into the trees, and again for removing. Beyond 20,000 jobs' paths it grows.
    type: float
    default: 20
    version_added: 0.2.0
"""

    RESIDUE_ALONE = r"""
options:
  scheduler:
    description: Whose traces count as evidence. V(none) reads those of every scheduler.
    type: str
    choices: [SCHEDULERS, none]
    default: none
  job_ids:
    description:
      - Jobs to take as ended. No scheduler is asked, so check first with M(hpcops.reaper.job_info).
      - A job that still has a process, a step daemon or a job file on the node is not believed to have ended.
    type: list
    elements: str
    default: []
  idle_users:
    description:
      - Users, by name or uid, to take as having no job on this node. Shared memory names no job, so it needs this.
      - A user who has a process on the node is not believed to be idle.
    type: list
    elements: str
    default: []
  min_uid:
    description: What lower uids own is left out.
    type: int
    default: 1000
  read_timeout:
    description: Seconds to wait for a listing, or for reads of C(/proc) that block.
    type: float
    default: 5
"""

    INVENTORY = r"""
options:
  scheduler_host:
    description:
      - A host with the scheduler's commands, as C(host) or C(user@host), reached over ssh. By default they run on the
        controller.
      - The playbooks get it as C(reaper_scheduler_host).
    type: str
    env: [{name: REAPER_SCHEDULER_HOST}]
  scheduler_path:
    description: Directories to search for the scheduler's commands. The playbooks get them as C(reaper_scheduler_path).
    type: list
    elements: str
    default: []
  ssh_user:
    description: The user for O(scheduler_host), in the inventory's own query.
    type: str
    env: [{name: REAPER_SSH_USER}]
  ssh_private_key_file:
    description: The key for O(scheduler_host), in the inventory's own query.
    type: path
    env: [{name: REAPER_SSH_PRIVATE_KEY_FILE}]
  ssh_args:
    description: More arguments for ssh, in the inventory's own query.
    type: str
    default: ""
    env: [{name: REAPER_SSH_ARGS}]
  timeout:
    description: Seconds to wait for the scheduler.
    type: float
    default: 60
  hostlist:
    description: Take these nodes, such as V(n[001-128]), and ask no scheduler.
    type: list
    elements: str
  domain:
    description: Reach each node at its host name plus this suffix, instead of at the scheduler's address for it.
    type: str
notes:
  - Each host gets C(reaper_node_name), the name by which the scheduler knows it, and C(node_hostname),
    C(node_address), C(node_states), C(node_reason), C(node_partitions) and C(node_features).
"""


# Ansible's checks want each fragment to be a plain string, so the choices are filled in afterwards.
for _name in ("SCHEDULER", "SCAN", "RESIDUE_ALONE"):
    setattr(ModuleDocFragment, _name, getattr(ModuleDocFragment, _name).replace("SCHEDULERS", ", ".join(NAMES)))
