# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: pbs
short_description: The nodes of a Torque or OpenPBS cluster
version_added: 0.1.0
description:
  - Reads C(pbsnodes), on the controller or over ssh. The file's name must end in C(pbs.yml) or C(pbs.yaml).
  - Makes the groups C(state_NAME), C(property_NAME) (Torque's properties, OpenPBS's boolean resources) and
    C(queue_NAME) (OpenPBS's C(queue) and C(Qlist)), and tells the playbooks which scheduler to ask and where.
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
    choices: [hpcops.reaper.pbs]
  scheduler:
    description: Which of the two it is. By default C(qstat --version) tells.
    type: str
    choices: [torque, openpbs]
  node_file:
    description:
      - Take the nodes of a job's node file, each once, and ask no scheduler. The file may be up to 64 MiB.
      - Variables in the path are expanded, as in V($PBS_NODEFILE). A relative path starts at the inventory file.
    type: str
"""

EXAMPLES = r"""
# cluster.pbs.yml, on a host that has pbsnodes
plugin: hpcops.reaper.pbs

---
# The nodes of the job that this runs in
plugin: hpcops.reaper.pbs
node_file: $PBS_NODEFILE
"""

import os
from pathlib import Path
from typing import Optional

from ..module_utils._errors import ReaperError
from ..module_utils._schedulers.commands import Commands
from ..module_utils._schedulers.pbs import is_openpbs
from ..plugin_utils._inventory import SchedulerInventory

_MAX_NODE_FILE = 64 << 20


class InventoryModule(SchedulerInventory):
    NAME = "hpcops.reaper.pbs"
    PARTITION_PREFIX = "queue"
    FEATURE_PREFIX = "property"

    def scheduler_name(self, commands: Optional[Commands]) -> str:
        if self.get_option("scheduler") or not commands:
            return str(self.get_option("scheduler") or "")
        return "openpbs" if is_openpbs(commands) else "torque"

    def literal_hostlist(self, source: str) -> Optional[str]:
        if not self.get_option("node_file"):
            return super().literal_hostlist(source)
        if self.get_option("hostlist") is not None:
            raise ReaperError("give either node_file or hostlist")
        path = Path(source).parent / os.path.expanduser(os.path.expandvars(self.get_option("node_file")))
        try:
            with path.open("rb") as file:
                content = file.read(_MAX_NODE_FILE + 1)
            if len(content) > _MAX_NODE_FILE:
                raise ReaperError(f"the node file {path} is larger than 64 MiB")
            text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise ReaperError(f"cannot read the node file {path}: {error}") from error
        names = dict.fromkeys(line.partition("#")[0].strip() for line in text.splitlines())
        for name in names:
            if len(name.split()) > 1:
                raise ReaperError(f"{path} must hold one name a line, and has {name[:60]!r}")
        return ",".join(names)
