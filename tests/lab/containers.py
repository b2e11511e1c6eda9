"""A cluster with systemd whose first node also has real Docker and podman, with an image of busybox alone."""

import json
import shlex

from .hosts import USERS
from .systemd import SystemdCluster

IMAGE = "localhost/box:1"
# The lab's hosts have no network for containers, and lack capabilities that containers get by default.
RUN = "run --network none --cap-drop ALL"
LEAKY = {"ProctrackType": "proctrack/linuxproc", "PrologFlags": "Alloc"}
DOCKER = {"storage-driver": "vfs", "iptables": False, "ip6tables": False, "ip-forward": False, "bridge": "none"}
PODMAN = """[containers]
default_sysctls = []
default_ulimits = []
keyring = false
pids_limit = 0
[engine]
runtime = "runc"
events_logger = "none"
cgroup_manager = "{driver}"
"""


class ContainerCluster(SystemdCluster):
    def __init__(self, kit, driver="systemd", **options):
        """``driver`` is the managers' cgroup driver: systemd or cgroupfs."""
        super().__init__(kit, **{"adopt": False, "nodes": {"n1": "n1"}, **LEAKY, **options})
        self.driver = driver

    def etc(self):
        ranges = "".join(f"{user}:{uid * 100_000}:65536\n" for user, uid in USERS.items())
        docker = {**DOCKER, "exec-opts": [f"native.cgroupdriver={self.driver}"]}
        return {
            **super().etc(),
            "subuid": ranges,
            "subgid": ranges,
            "docker/daemon.json": json.dumps(docker),
            "containers/containers.conf": PODMAN.format(driver=self.driver),
            "containers/storage.conf": '[storage]\ndriver = "vfs"\nrunroot = "/run/containers/storage"\n'
            'graphroot = "/var/lib/containers/storage"\n',
        }

    def _build(self):
        super()._build()
        self.n1.run(
            "set -e; mkdir -p /tmp/box/bin /tmp/box/tmp; cd /tmp/box; cp /usr/bin/busybox bin; "
            "for each in sh sleep true; do ln -s busybox bin/$each; done; tar cf /tmp/box.tar ."
        )

    def start_docker(self):
        self.n1.run("systemctl start docker && chgrp alice /run/docker.sock")
        self.n1.run(f"docker import /tmp/box.tar {IMAGE}")

    def start_podman(self, user="root"):
        if user != "root":
            # The kernel lets a user mount proc only if the host has one that nothing covers.
            self.n1.run("mkdir -pm 700 /run/whole; mkdir -p /run/whole/proc; mount -t proc proc /run/whole/proc")
            self.linger(user)
        self.shell(f"podman import /tmp/box.tar {IMAGE}", user)

    def linger(self, user):
        self.n1.run(f"loginctl enable-linger {user} && systemctl start user@{USERS[user]}")

    def shell(self, command, user="alice"):
        """Run a command on the node, in a login of its own."""
        return self.head.run(f"ssh n1 {shlex.quote(command)}", user).stdout

    def containers(self, manager, user="root"):
        """Return the names of those that the manager says are running or restarting."""
        return set(self.shell(f"{manager} ps --format '{{{{.Names}}}}'", user).split())

    def units(self, user="alice"):
        listing = self.shell("systemctl --user list-units --plain --no-legend --state=active,activating", user)
        return {line.split()[0] for line in listing.splitlines()}
