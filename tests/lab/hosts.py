"""Hosts made of namespaces, on a bridge that has a namespace of its own. None can see this machine's processes."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

USERS = {"alice": 2001, "bob": 2002}
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def wait_for(condition, what, timeout=90):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        if waited > timeout:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(min(0.05 + waited / 8, 0.25))  # most conditions run a program, which the other tests pay for
    return result


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


@dataclass(frozen=True)
class Process:
    host: "Host"
    pid: int
    start: str

    def _stat(self):
        stat = self.host.stat(self.pid)
        return stat if stat and stat[19] == self.start else None

    @property
    def state(self):
        return (self._stat() or ["gone"])[0]

    @property
    def command_line(self):
        try:
            return self.host.path(f"/proc/{self.pid}/cmdline").read_bytes()
        except OSError:
            return b""

    @property
    def alive(self):
        stat = self._stat()
        return bool(stat) and (stat[0] != "Z" or int(stat[17]) > 1)


class Host:
    def __init__(self, network, name, address):
        self.network, self.name, self.address = network, name, address
        self.directory = network.directory / "hosts" / name
        self.root = network.root_of(name)
        self.pid = None
        self.boot_id = ""  # the machine's, until the host is rebooted
        self._unshare = None
        self._boots = 0
        for part in ("etc", "work", "log", "changes", "changes-work"):
            (self.directory / part).mkdir(parents=True)

    def __repr__(self):
        return self.name

    def power_on(self):
        """Begin booting. ``connect`` finishes it, so that many hosts can boot side by side."""
        for hierarchy in self.network.cgroups:
            (hierarchy / self.name).mkdir(exist_ok=True)
        furniture = {
            "name": self.name,
            "own": str(self.directory),
            "home": str(self.network.directory / "home"),
            "keep": [*self.network.keep, *([str(self.network.directory / "bin")] if self.root else [])],
            "writable": self.network.writable,
            "root": str(self.root or ""),
        }
        unshare = ["unshare", "--net", "--pid", "--mount", "--uts", "--ipc", "--cgroup", "--mount-proc", "--kill-child"]
        init = ["/usr/bin/python3", "-IS", str(Path(__file__).with_name("init.py")), json.dumps(furniture)]
        self._unshare = subprocess.Popen(
            [*self._in_own_cgroups(), *unshare, *init],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
            cwd="/",
            start_new_session=True,
        )

    def _in_own_cgroups(self):
        """Return the words that run a command in this host's cgroups."""
        join = "".join(f"echo 0 > {hierarchy}/{self.name}/cgroup.procs; " for hierarchy in self.network.cgroups)
        return ["sh", "-ec", join + 'exec "$@"', "sh"]

    def connect(self):
        if self._unshare.stdout.readline() != b"up\n":
            raise RuntimeError(f"{self.name} did not boot")
        self.pid = only_child(self._unshare.pid)
        self._boots += 1
        port = f"{self.name}.{self._boots}"
        self.network.ip(f"link add {port} type veth peer name eth0 netns {self.pid}", f"link set {port} master br0 up")
        # The same hardware address on every boot, or the others would wait for their ARP entries to expire.
        hardware = "02:00:" + ":".join(f"{int(part):02x}" for part in self.address.split("."))
        self.ip("link set lo up", f"addr add {self.address}/16 dev eth0", f"link set eth0 address {hardware} up")

    def ip(self, *commands):
        _ip(self.pid, commands)

    def crash(self):
        if self._unshare:
            self.thaw()
            self._unshare.communicate(timeout=60)  # its PID 1 exits, and the kernel kills the rest
            self._unshare = self.pid = None

    def argv(self, command, user="root", env=None):
        home = "/root" if user == "root" else f"/home/{user}"
        env = {
            "PATH": f"{self.network.directory}/bin:{PATH}",
            "HOME": home,
            "USER": user,
            "LANG": "C.UTF-8",
            **(env or {}),
        }
        become = [] if user == "root" else ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        environment = ["env", "-i", "-C", home, *(f"{name}={value}" for name, value in env.items())]
        return [
            "nsenter",
            f"-t{self.pid}",
            "-m",
            "-u",
            "-i",
            "-n",
            "-p",
            "-C",
            *become,
            *environment,
            "bash",
            "-c",
            command,
        ]

    def run(self, command, user="root", env=None, check=True, stdin=""):
        result = subprocess.run(
            self.argv(command, user, env),
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=self.network.patience,
        )
        if check and result.returncode:
            raise RuntimeError(f"{command} on {self.name}: {result.returncode}\n{result.stdout}\n{result.stderr}")
        return result

    def transcript(self, command):
        """Return a command and its output, for a failure's report. The host may be off, and a daemon frozen."""
        if not self.pid:
            return ""
        result = self.run(f"timeout -s KILL 3 bash -c {shlex.quote(command)} 2>&1", check=False)
        return f"{self.name}# {command}\n{result.stdout}"

    def start(self, command, user="alice", **env):
        """Start a command in a session of its own, as an orphan. Return its process, after a leading ``exec``."""
        script = shlex.quote(f"echo $$; exec >/dev/null 2>&1 </dev/null; {command}")
        process = self.process(int(self.run(f"setsid -f bash -c {script}", user, env).stdout))
        if re.match(r"exec +[a-z/]", command):
            wait_for(lambda: not (process.alive and b"bash\0-c\0echo $$;" in process.command_line), command)
        return process

    def daemons(self, commands):
        join = "for each in /sys/fs/cgroup/*/cgroup.procs; do echo 0 > $each; done"
        self.run(f"set -e; {join}; {{ {commands}; }} </dev/null >>/var/log/daemons 2>&1")

    def path(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def write(self, path, content, mode=0o644):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(content)
        self.path(path).chmod(mode)

    def stat(self, pid):
        try:
            return self.path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].decode().split()
        except OSError:
            return None

    def process(self, pid):
        return Process(self, pid, (self.stat(pid) or [""] * 20)[19])

    def matching(self, text):
        """Return the processes whose command line, less its program's directory, starts with this."""
        found = []
        for entry in self.path("/proc").iterdir():
            with contextlib.suppress(OSError):
                words = (entry / "cmdline").read_bytes().split(b"\0") if entry.name.isdigit() else [b""]
                if b" ".join([os.path.basename(words[0]), *words[1:]]).startswith(os.fsencode(text)):
                    found.append(self.process(int(entry.name)))
        return found

    def find(self, text):
        return wait_for(lambda: self.matching(text), f"{text} on {self.name}")[0]

    def signal(self, process, name):
        self.run(f"kill -{name} {process.pid}")

    def cgroup_directory(self, cgroup):
        """``cgroup`` starts with its hierarchy: ``freezer/`` or ``unified/``."""
        return f"/sys/fs/cgroup/{cgroup}"

    def move(self, process, cgroup):
        directory = self.cgroup_directory(cgroup)
        self.path(directory).mkdir(parents=True, exist_ok=True)
        self.run(f"echo {process.pid} > {shlex.quote(directory)}/cgroup.procs")

    def freeze(self, process):
        """A process in a frozen v1 cgroup is in state D, and outlives SIGKILL until it is thawed."""
        self.move(process, "freezer/ice")
        self.path(self.cgroup_directory("freezer/ice") + "/freezer.state").write_text("FROZEN")
        wait_for(lambda: process.state == "D", "the freeze")

    def thaw(self):
        for state in (self.network.cgroups[0] / self.name).rglob("freezer.state"):
            with contextlib.suppress(OSError):
                state.write_text("THAWED")

    @property
    def syslog(self):
        return (self.directory / "log/syslog").read_text(errors="replace")


class Network(contextlib.ExitStack):
    patience = 120  # seconds for one command
    host_type = Host

    def __init__(self, names, keep=()):
        super().__init__()
        self.names = names
        self.keep = sorted({os.path.realpath(path) for path in (*keep, sys.prefix, sys.base_prefix)} - {"/usr"})
        self.writable = []
        self.hosts = {}

    def __enter__(self):
        try:
            self._build()
        except BaseException:
            self.close()
            raise
        return self

    def _build(self):
        self.directory = Path(tempfile.mkdtemp(prefix="reaper-lab-", dir="/var/tmp"))
        self.directory.chmod(0o755)
        self.callback(shutil.rmtree, self.directory)
        for part in ("bin", "home", "freezer", "unified"):
            (self.directory / part).mkdir()
        # The switch also holds the lab's own mounts of the cgroup hierarchies, so that this machine's stay as they are.
        script = (
            "mount -t cgroup -o freezer cgroup freezer; mount -t cgroup2 cgroup2 unified; "
            "ip link add br0 up type bridge; echo up; exec cat"
        )
        self._switch = self.enter_context(
            subprocess.Popen(
                ["unshare", "--net", "--mount", "sh", "-ec", script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=self.directory,
                env={"PATH": PATH},
                start_new_session=True,
            )
        )
        if self._switch.stdout.readline() != b"up\n":
            raise RuntimeError("the lab needs network namespaces, and the v1 freezer cgroup")
        seen = Path(f"/proc/{self._switch.pid}/root{self.directory}")
        self.cgroups = [seen / hierarchy / self.directory.name for hierarchy in ("freezer", "unified")]
        for cgroup in self.cgroups:
            cgroup.mkdir()
            self.callback(wait_for, lambda cgroup=cgroup: _remove_cgroups(cgroup), "the lab's cgroups to empty")
        for number, name in enumerate(self.names, 10):
            self.hosts[name] = self.host_type(self, name, f"10.71.{number // 250}.{number % 250 + 1}")
            self.callback(self.hosts[name].crash)

    def root_of(self, name):
        """Return the directory that a host boots from, or None for this machine's own files."""

    def ip(self, *commands):
        _ip(self._switch.pid, commands)


def _ip(pid, commands):
    subprocess.run(["nsenter", f"-t{pid}", "-n", "ip", "-batch", "-"], input="\n".join(commands).encode(), check=True)


def _remove_cgroups(top):
    for directory, _, _ in os.walk(top, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(directory)
    return not top.exists()
