"""What every lab shares, built once: the collection's tarball, installed outside the checkout, keys, and C programs."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
NEWEST = Path(sys.prefix)
OLDEST = CHECKOUT / ".dev/oldest"  # ansible-core 2.15
PROGRAMS = (
    "slurmctld",
    "slurmd",
    "sinfo",
    "munged",
    "sshd",
    "ssh",
    "ip",
    "sudo",
    "tmux",
    "nft",
    "cc",
    "mpicc.mpich",
    "faketime",
)


def missing():
    """Return why no lab can be built here, or nothing."""
    if os.geteuid() != 0:
        return "the lab needs root"
    absent = [name for name in PROGRAMS if not shutil.which(name, path="/usr/sbin:/usr/bin:/sbin:/bin")]
    return f"the lab needs {', '.join(absent)}" if absent else ""


@functools.cache
def find_python(version):
    found = subprocess.run([CHECKOUT / "tools/find-python", version], capture_output=True, text=True).stdout.strip()
    return Path(found).resolve() if found else None


class Kit:
    def __init__(self, directory, source=CHECKOUT):
        self.directory = Path(directory)
        self.directory.chmod(0o755)
        self.collections = self.directory / "collections"
        self.compiled = self.directory / "compiled"
        self.sitecustomize, self.environment = "", {}
        self._released = {}
        self._run(NEWEST / "bin/ansible-galaxy", "collection", "build", source)
        (self.tarball,) = self.directory.glob("hpcops-reaper-*.tar.gz")
        self._run(NEWEST / "bin/ansible-galaxy", "collection", "install", self.tarball, "-p", self.collections)

    def _run(self, *argv):
        env = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(self.collections)}
        result = subprocess.run(
            argv, cwd=self.directory, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if result.returncode:
            raise RuntimeError(f"{argv}: {result.stdout}{result.stderr}")

    def of(self, release):
        """Return the kit of a released commit. It lies inside this one, so the lab's hosts can see it."""
        if release not in self._released:
            source = self.directory / release.commit / "source"
            source.mkdir(parents=True)
            self._run("tar", "xf", release.archive, "-C", source)
            kit = self._released[release] = Kit(source.parent, source)
            kit.environment, kit.compiled = self.environment, self.compiled
        return self._released[release]

    def keep_compiled_code(self):
        """Compiling and packing are half of the cost of a small sweep. The benchmarks pay it, as sites do."""
        self.compiled.mkdir(0o755)
        self.sitecustomize = Path(__file__).with_name("sitecustomize.py").read_text()
        (self.compiled / "sitecustomize.py").write_text(self.sitecustomize)
        self.environment = {"PYTHONPATH": str(self.compiled)}
        return self

    @functools.cached_property
    def key(self):
        self._run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        return self.directory / "key"

    @functools.cached_property
    def misfit(self):
        self._run("cc", "-O1", "-pthread", "-o", "misfit", Path(__file__).with_name("misfit.c"))
        return self.directory / "misfit"

    @functools.cached_property
    def ranks(self):
        self._run("mpicc.mpich", "-o", "ranks", Path(__file__).with_name("ranks.c"))
        return self.directory / "ranks"

    @property
    def pythons(self):
        """Return the installations that the lab's hosts must be able to see."""
        interpreters = [(OLDEST / "bin/python").resolve(), find_python("3.6")]
        return [path for path in (OLDEST, *(each.parents[1] for each in interpreters if each)) if path.exists()]
