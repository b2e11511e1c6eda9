"""A Slurm cluster whose hosts run systemd, logind and Debian's own units, with pam_slurm_adopt on the nodes."""

from pathlib import Path

from .cluster import PAM
from .hosts import Host, only_child, wait_for
from .slurm import SlurmCluster

CONFIG = {
    "SlurmUser": "slurm",
    "SlurmctldLogFile": "/var/spool/ctld/log",
    "ProctrackType": "proctrack/cgroup",
    "PrologFlags": "Contain",  # gives each job the step that adopts logins
}
LOGIND = "session optional pam_systemd.so\n"
ADOPT = "account required pam_slurm_adopt.so\n"


class SystemdHost(Host):
    """systemd is PID 1 of a namespace inside the host's first one, so the host still ends when the test does."""

    def connect(self):
        super().connect()
        self.write("/run/boot-systemd.sh", Path(__file__).with_name("boot-systemd.sh").read_text())
        self.daemons("setsid -f unshare --pid --fork --mount-proc sh /run/boot-systemd.sh")
        wait_for(lambda: self.matching("systemd --unit"), f"systemd on {self.name}")
        self.pid = only_child(only_child(self.pid))
        wait_for(lambda: self.unit_state("lab.target") == "active", f"{self.name} to boot")

    def argv(self, command, user="root", env=None):
        """logind refuses a caller whose cgroup is outside the host's."""
        return [*self._in_own_cgroups(), *super().argv(command, user, env)]

    def cgroup_directory(self, cgroup):
        hierarchy, _, rest = cgroup.partition("/")
        return f"/sys/fs/cgroup/{rest}" if hierarchy == "unified" else f"/run/cgroup-v1/{cgroup}"

    def unit_state(self, unit):
        return self.run(f"systemctl is-active {unit}", check=False).stdout.strip()

    def journal(self, unit):
        return self.run(f"journalctl --sync; journalctl --output=cat --unit={unit}").stdout


class SystemdCluster(SlurmCluster):
    host_type = SystemdHost

    def __init__(self, kit, adopt=True, **options):
        """With ``adopt``, a node lets in only root and the users who have a job on it."""
        super().__init__(kit, **{"version": "24.11", **CONFIG, **options})
        self.adopt = adopt

    def etc(self):
        files = super().etc()
        del files["pam.d/sshd"]
        files["slurm/cgroup.conf"] += "CgroupMountpoint=/run/cgroup-v1\n"
        files["default/munge"] = "OPTIONS=--force --syslog --key-file=/etc/munge/lab.key\n"
        return files

    def etc_of(self, host):
        return {
            **super().etc_of(host),
            "hostname": f"{host.name}\n",
            "pam.d/sshd": PAM + LOGIND + (ADOPT if self.adopt and host.node_name else ""),
            "pam.d/systemd-user": PAM + LOGIND,
            "default/slurmd": f"SLURMD_OPTIONS=-N {host.node_name}\n",
        }

    @property
    def controller(self):
        """Under systemd it writes no pid file."""
        host = self.controller_host
        return host.process(int(host.run("systemctl show --value --property=MainPID slurmctld").stdout))

    def start_sshd(self, host):
        host.run("systemctl start ssh")

    def start_scheduler(self, host):
        host.run("chown -R munge: /etc/munge /var/lib/munge && systemctl start munge")
        if host is self.controller_host:
            host.run("install -d -o slurm /var/spool/ctld && systemctl start slurmctld")
        if host.node_name:
            host.run("mkdir /var/spool/d && systemctl start slurmd")
