import contextlib
from pathlib import Path

import pytest

from tests.lab import kit as kits
from tests.lab.hosts import wait_for
from tests.lab.slurm import SlurmCluster


@pytest.fixture
def build(kit):
    """Build a cluster that lasts for one test."""
    if kits.missing():
        pytest.skip(kits.missing())
    with contextlib.ExitStack() as stack:
        yield lambda kind=SlurmCluster, **options: stack.enter_context(kind(kit, **options))


@pytest.fixture
def slurm(build):
    return build()


@pytest.fixture(params=["ansible", "clustershell"])
def fanout(request):
    return request.param


@pytest.fixture
def lab(slurm, fanout):
    """The Slurm cluster, under each fan-out in turn."""
    slurm.variables["reaper_fanout"] = fanout
    return slurm


@pytest.fixture
def oldest():
    """ansible-core 2.15's environment."""
    if not (kits.OLDEST / "bin/ansible").exists():
        pytest.skip("this machine has no Python for ansible-core 2.15")
    return kits.OLDEST


@pytest.fixture
def python36():
    return kits.find_python("3.6") or pytest.skip("this machine has no Python 3.6")


@pytest.fixture
def tarpit():
    """Mount /tmp/tarpit on a host, and return its server. Killing that releases all that it holds."""

    def mount(host):
        host.write("/tmp/tarpit.py", (Path(kits.__file__).parent / "tarpit.py").read_text())
        server = host.start("exec python3 /tmp/tarpit.py /tmp/tarpit", user="root")
        wait_for(lambda: "tarpit" in host.path("/proc/1/mounts").read_text(), "the tarpit")
        return server

    return mount
