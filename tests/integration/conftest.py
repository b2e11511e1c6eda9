import contextlib
import itertools
from pathlib import Path

import pytest

from tests.lab import kit as kits
from tests.lab.hosts import wait_for
from tests.lab.roots import MACHINES_VERSION, VERSIONS, Unavailable
from tests.lab.slurm import SlurmCluster
from tools.releases import releases

FANOUTS = ("ansible", "clustershell")
CLUSTERS = pytest.StashKey()


def pytest_generate_tests(metafunc):
    """Repeat a scene under each fan-out, and on each Slurm if it is marked. The Slurms then take one fan-out each."""
    marked = metafunc.definition.get_closest_marker("every_slurm")
    if marked and "fanout" in metafunc.fixturenames:
        metafunc.parametrize(("version", "fanout"), list(zip(VERSIONS, itertools.cycle(FANOUTS))))
    elif marked:
        metafunc.parametrize("version", VERSIONS)
    elif "fanout" in metafunc.fixturenames:
        metafunc.parametrize("fanout", FANOUTS)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when != "teardown":
        report.sections += [("The lab", cluster.describe()) for cluster in item.stash.get(CLUSTERS, ())]
    return report


@pytest.fixture
def version():
    """The version of Slurm that ``build`` gives a ``SlurmCluster``."""
    return MACHINES_VERSION


@pytest.fixture
def build(request, kit, version):
    """Build a cluster that lasts for one test."""
    if kits.missing():
        pytest.skip(kits.missing())

    def cluster(kind=SlurmCluster, **options):
        if kind is SlurmCluster:
            options.setdefault("version", version)
        try:
            built = stack.enter_context(kind(kit, **options))
        except Unavailable as reason:
            pytest.skip(str(reason))
        request.node.stash.setdefault(CLUSTERS, []).append(built)
        return built

    with contextlib.ExitStack() as stack:
        yield cluster


@pytest.fixture
def slurm(build):
    return build()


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


@pytest.fixture(params=["newest", "oldest"])
def core(request):
    """Each ansible-core's environment in turn."""
    return kits.NEWEST if request.param == "newest" else request.getfixturevalue("oldest")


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


@pytest.fixture(scope="session")
def released(kit):
    """The first release, installed where the lab's hosts can see it."""
    return kit.of(releases()[0])
