"""A head and compute hosts with real sshd and two users, and Ansible on the head. A scheduler is added on top."""

import json
import shlex
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema

from .hosts import PATH, USERS, Network, wait_for
from .kit import CHECKOUT, NEWEST

SSHD_CONFIG = """Include /etc/ssh/sshd_config.d/*.conf
HostKey /etc/ssh/lab_key
AuthorizedKeysFile /etc/ssh/lab_key.pub
UsePAM yes
PasswordAuthentication no
MaxStartups 200
Subsystem sftp internal-sftp
"""
SSH_CONFIG = """Include /etc/ssh/ssh_config.d/*.conf
Host *
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel ERROR
  KexAlgorithms curve25519-sha256
"""
PAM = "auth required pam_permit.so\naccount required pam_permit.so\nsession optional pam_loginuid.so\n"
QUICK = {"reaper_grace": 1, "reaper_settle": 1}


def validate_report(report):
    jsonschema.validate(report, json.loads((CHECKOUT / "docs/report.schema.json").read_text()))


class Result:
    """A finished playbook."""

    def __init__(self, completed, report_dir):
        self.status, self.output = completed.returncode, completed.stdout + completed.stderr
        self.report_dir = report_dir
        path = report_dir / "report.json"
        self.report = json.loads(path.read_text()) if path.exists() else None
        if self.report:
            validate_report(self.report)

    def __repr__(self):
        lines = [line for line in self.output.splitlines() if line and not line.startswith(("ok: ", "TASK ", "PLAY "))]
        return "\n".join([f"exit status {self.status}", *lines[-60:]])

    @property
    def outcomes(self):
        return {node["host"]: node["outcome"] for node in self.report["nodes"]}

    def finding(self, process):
        """Return the finding that holds a process, or None."""
        for finding in self.report["findings"]:
            here = finding["host"] in (process.host.name, process.host.node_name)
            if here and any(each["pid"] == process.pid for each in finding["processes"]):
                return finding
        return None

    def verdict(self, process):
        return (self.finding(process) or {}).get("verdict")


class Cluster(Network):
    inventory = ""
    head_name = "head"
    users = USERS

    def __init__(self, kit, nodes, others=(), keep=()):
        """``nodes`` gives the scheduler's name for each compute host."""
        super().__init__(
            list(dict.fromkeys([self.head_name, *nodes, *others])), keep=[kit.directory, *kit.pythons, *keep]
        )
        self.kit = kit
        self.writable = [str(kit.compiled)] if kit.sitecustomize else []
        self.node_names = nodes
        self.variables = dict(QUICK)
        self._runs = 0

    def __getattr__(self, name):
        try:
            return vars(self)["hosts"][name]
        except KeyError:
            raise AttributeError(name) from None

    @property
    def head(self):
        return self.hosts[self.head_name]

    @property
    def nodes(self):
        return [self.hosts[name] for name in self.node_names]

    def _build(self):
        super()._build()
        shutil.copy(self.kit.misfit, self.directory / "bin")
        for program in ("plug", "wire"):
            shutil.copy(Path(__file__).with_name(f"{program}.py"), self.directory / "bin" / program)
        for user, uid in self.users.items():
            home = self.directory / "home" / user
            (home / ".ssh").mkdir(parents=True)
            shutil.copy(self.kit.key, home / ".ssh/id_ed25519")
            subprocess.run(["chown", "-R", f"{uid}:{uid}", home], check=True)
        files = self.etc()
        for host in self.hosts.values():
            host.node_name = self.node_names.get(host.name)
            for name, content in {**self.etc_of(host), **files}.items():
                path = host.directory / "etc" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
                path.chmod(0o600 if name.endswith("key") else 0o755 if content.startswith("#!") else 0o644)
        self.boot(*self.hosts.values())

    def etc(self):
        """Return the files that every host has in /etc."""
        return {
            "hosts": "127.0.0.1 localhost\n"
            + "".join(f"{host.address} {host.name}.cluster.example {host.name}\n" for host in self.hosts.values()),
            "lab-compiled": str(self.kit.compiled),
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
            "pam.d/sshd": PAM,
            "pam.d/sudo": PAM,
            "profile": "",
            "ssh/sshd_config": SSHD_CONFIG + f"SetEnv PATH={self.directory}/bin:{PATH}\n",
            "ssh/ssh_config": SSH_CONFIG,
            "ssh/lab_key": self.kit.key.read_text(),
            "ssh/lab_key.pub": self.kit.key.with_suffix(".pub").read_text(),
        }

    def etc_of(self, host):
        """Return the files in /etc that differ between hosts."""
        accounts = {
            name: "".join(
                line
                for line in Path(host.root or "/", "etc", name).read_text().splitlines(keepends=True)
                if line.split(":")[0] not in self.users
            )
            for name in ("passwd", "group")
        }
        pythons = Path(host.root or "/", "etc").glob("python3.*") if self.kit.sitecustomize else ()
        return {
            **{f"{each.name}/sitecustomize.py": self.kit.sitecustomize for each in pythons},
            "passwd": accounts["passwd"]
            + "".join(f"{user}:*:{uid}:{uid}::/home/{user}:/bin/bash\n" for user, uid in self.users.items()),
            "group": accounts["group"] + "".join(f"{user}:x:{uid}:\n" for user, uid in self.users.items()),
        }

    def boot(self, *hosts):
        def one(host):
            host.power_on()
            host.connect()
            if host.boot_id:
                host.write("/run/boot_id", host.boot_id + "\n")
                host.run("mount --bind /run/boot_id /proc/sys/kernel/random/boot_id")
            host.write("/root/.ssh/id_ed25519", self.kit.key.read_text(), 0o600)
            self.start_sshd(host)
            wait_for(host.path("/run/sshd.pid").exists, "sshd")
            self.start_scheduler(host)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(one, hosts))

    def reboot(self, host, boot_id=""):
        """End all of a host's processes and its /run, and start it again with a new boot id."""
        host.crash()
        host.boot_id = boot_id or str(uuid.uuid4())
        self.boot(host)

    def start_sshd(self, host):
        host.daemons("mkdir /run/sshd; /usr/sbin/sshd")

    def start_scheduler(self, host):
        """Start this host's part of the scheduler."""

    def sshd(self, host):
        return host.process(int(host.path("/run/sshd.pid").read_text()))

    def ansible_env(self, core=NEWEST):
        return {
            "PATH": f"{self.directory}/bin:{PATH}:{core}/bin",
            "ANSIBLE_COLLECTIONS_PATH": self.kit.collections,
            "PYTHONWARNINGS": "ignore:DSA",
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
            "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
            **self.kit.environment,
        }

    def playbook_command(self, playbook, *args, inventory=None, core=NEWEST, **variables):
        """Return the command line, and where its report will be."""
        self._runs += 1
        report_dir = f"/tmp/report-{self._runs}"
        variables = {**self.variables, "reaper_report_dir": report_dir, **variables}
        playbook = playbook if playbook.endswith(".yml") else f"hpcops.reaper.{playbook}"
        argv = [
            f"{core}/bin/ansible-playbook",
            "-i",
            inventory or self.inventory,
            playbook,
            "-e",
            json.dumps(variables),
            *args,
        ]
        return shlex.join(argv), report_dir

    def play(self, playbook, *args, on=None, user="root", env=None, core=NEWEST, **variables):
        host = on or self.head
        command, report_dir = self.playbook_command(playbook, *args, core=core, **variables)
        completed = host.run(command, user, {**self.ansible_env(core), **(env or {})}, check=False)
        result = Result(completed, host.path(report_dir))
        print(result)  # pytest shows it when the test fails
        return result

    def play_in_background(self, playbook, *args, **variables):
        """Return the running command, and its process on the head."""
        command, _ = self.playbook_command(playbook, *args, **variables)
        argv = self.head.argv(f"echo $$; exec {command} </dev/null", env=self.ansible_env())
        run = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return run, self.head.process(int(run.stdout.readline()))

    def module(self, host, module, *args, core=NEWEST, **options):
        """Call one module with ``ansible``, and return its result."""
        argv = [
            f"{core}/bin/ansible",
            "-i",
            f"{host.name},",
            "all",
            "-m",
            f"hpcops.reaper.{module}",
            "-a",
            json.dumps(options) if options else "",
        ]
        output = self.head.run(shlex.join([*argv, *args]), env=self.ansible_env(core), check=False)
        assert " => {" in output.stdout, output
        return json.JSONDecoder().raw_decode(output.stdout[output.stdout.index(" => {") + 4 :])[0]

    def describe(self):
        """Return what may explain a failure."""
        return "".join(host.transcript("tail -n 10 /var/log/syslog | cut -c -300") for host in self.hosts.values())

    def signals(self):
        """Return every signal that a ``misfit witness`` on any host has caught."""
        logs = [host.path("/tmp/signals") for host in self.hosts.values() if host.pid]
        return [line for log in logs if log.exists() for line in log.read_text().splitlines()]

    def assert_untouched(self, *witnesses):
        assert witnesses
        assert [each for each in witnesses if not each.alive] == []
        assert self.signals() == []
