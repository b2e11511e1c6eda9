"""Each user's processes, read from the nodes' /proc without the collection's help."""

import contextlib
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from tests.lab.hosts import Process

# logind starts these for any login, and ends them itself.
USER_MANAGER = ("systemd --user", "(sd-pam)", "dbus-daemon --session")


@dataclass(frozen=True)
class Seen:
    process: Process
    parent: Process = field(compare=False)
    command: str = field(compare=False)
    facts: str = field(compare=False)

    def __str__(self):
        return f"{self.process.host} {self.process.pid} {self.command[:90]!r}"


def _see(process, directory):
    stat = process.host.stat(process.pid)
    words = (directory / "environ").read_text(errors="replace").split("\0")
    lab = process.host.network.directory
    own_cgroups = (directory / "cgroup").read_text().replace(f"/{lab.name}/{process.host}", "")
    cgroups = [line.split(":", 2) for line in own_cgroups.splitlines()]
    facts = [
        f"parent={stat[1]} session={stat[3]} tty={stat[4]}",
        "audit=" + (directory / "sessionid").read_text().replace("4294967295", "none"),
        *(f"cgroup={path}" for _, kind, path in cgroups if kind in ("", "freezer") and path),
        *(word for word in words if word.startswith(("SLURM_JOB_ID=", "SSH_CONNECTION="))),
    ]
    command = (directory / "cmdline").read_text(errors="replace").replace("\0", " ").strip()
    return Seen(
        process, process.host.process(int(stat[1])), re.sub(r"(?<!\S)/(?!home)\S*/", "", command), " ".join(facts)
    )


def census(lab):
    """Return the processes of each uid on the nodes that are up, less those that last under half a second."""
    found = []
    for host in (each for each in lab.nodes if each.pid):
        for directory in host.path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, TypeError):  # it has just ended
                uid = int((directory / "status").read_text().partition("\nUid:")[2].split()[0])
                if uid in lab.users.values():
                    found.append((uid, _see(host.process(int(directory.name)), directory)))
    time.sleep(0.5)
    by_uid = defaultdict(set)
    for uid, seen in found:
        if seen.process.alive and not seen.command.startswith(USER_MANAGER):
            by_uid[uid].add(seen)
    return by_uid
