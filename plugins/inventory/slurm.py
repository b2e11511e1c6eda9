# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: slurm
short_description: The nodes of a Slurm cluster
version_added: 0.1.0
description:
  - Reads C(sinfo), on the controller or over ssh. The file's name must end in C(slurm.yml) or C(slurm.yaml).
  - Makes the groups C(partition_NAME), C(feature_NAME) and C(state_NAME), sets C(ansible_host) from NodeAddr, and tells
    the playbooks which scheduler to ask and where.
author: The hpcops.reaper maintainers (!UNKNOWN)
extends_documentation_fragment:
  - hpcops.reaper.reaper.inventory
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [hpcops.reaper.slurm]
"""

EXAMPLES = r"""
# cluster.slurm.yml, on a host that has sinfo
plugin: hpcops.reaper.slurm

---
# From a host that has no Slurm client
plugin: hpcops.reaper.slurm
scheduler_host: login1.example.org
domain: cluster.example.org
groups:
  big: "'bigmem' in node_features"
"""

from typing import Optional

from ..module_utils._schedulers.commands import Commands
from ..plugin_utils._inventory import SchedulerInventory


class InventoryModule(SchedulerInventory):
    NAME = "hpcops.reaper.slurm"
    PARTITION_PREFIX = "partition"
    FEATURE_PREFIX = "feature"

    def scheduler_name(self, commands: Optional[Commands]) -> str:
        return "slurm"
