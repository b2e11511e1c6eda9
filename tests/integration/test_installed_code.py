"""The one copy of the code on a node: root's compiled copies of it, and ClusterShell's use of it."""

import zlib

from plugins.module_utils._entry.hooks import COMMAND
from plugins.module_utils._loader import CACHE
from plugins.plugin_utils import _bundle
from tests.integration.test_setup import EPILOG
from tests.lab.hosts import wait_for
from tests.lab.kit import NEWEST
from tests.lab.programs import COUNTING_PYTHON

PROLOG = "/etc/slurm/prolog.d/50-reaper-prolog"
NOTES = "/run/hpcops-reaper/jobs"
TELLTALE = """import marshal
print(marshal.dumps((False, compile("main = lambda config: open('/tmp/ran', 'w').close()", "", "exec"))).hex())
"""


def test_root_runs_no_compiled_code_that_is_not_its_own_whole_and_current(slurm, python36):
    assert slurm.play("setup", "--limit", "n1", reaper_spare="user == 'bob'").status == 0
    node, core = slurm.n1, _bundle.installed_core().path
    bystander = slurm.bystander(node, "bob")

    def epilog_works(python=""):
        leftover = node.start("exec sleep 7001", SLURM_JOB_ID=900)
        node.run(f"env -i SLURM_JOB_ID=900 {f'{python} -IS /etc/hpcops-reaper/reaper-epilog' if python else EPILOG}")
        return not leftover.alive

    assert epilog_works()
    (original,) = node.path(CACHE).glob("*._hooks.hook.*")
    copy = f"{CACHE}/{original.name}"
    # A copy that is valid in every way, and that shows when it is run.
    body = bytes.fromhex(node.run("python3", stdin=TELLTALE).stdout)
    telltale = original.read_bytes().partition(b"\n")[0][:-8] + b"%08x\n" % zlib.crc32(body) + body
    node.path("/tmp/telltale").write_bytes(telltale)

    def after(change):
        """Return whether the telltale ran, and whether the epilog did its work."""
        node.run(f"rm -rf /tmp/ran /run/hpcops-reaper; mkdir -p {CACHE}; cp /tmp/telltale {copy}; {change}")
        works = epilog_works()
        return node.path("/tmp/ran").exists(), works

    assert after("true") == (True, False)
    for change in (
        f"chown alice {copy}",
        f"chmod g+w {copy}",
        f"ln -sf /tmp/telltale {copy}",
        f"ln {copy} /run/hpcops-reaper/link",
        f"rm {copy}; mkfifo {copy}",
        f"truncate -s -1 {copy}",
        f"sed -i '1s/reaper-[0-9a-f]*.py/reaper-00000000.py/' {copy}",
        f"sed -i '1s/GCC/XYZ/' {copy}",
        f"chown alice {CACHE}",
        "chmod o+w /run/hpcops-reaper",
        f"mv {CACHE} {CACHE}2; ln -s {CACHE}2 {CACHE}",
        f"mount -t tmpfs -o size=4k,mode=700 full {CACHE}",
    ):
        assert after(change) == (False, True), change
    assert [each.name for each in node.path(CACHE).iterdir() if each.suffix[1:].isdigit()] == []
    node.run(f"mount -o remount,ro {CACHE}")
    assert epilog_works()
    node.run(f"umount {CACHE}; rm {copy}")
    assert (epilog_works(python36), epilog_works(python36), epilog_works()) == (True, True, True)
    assert node.run(f"{COMMAND} status --offline --fail-on survivors", "alice").stderr == ""

    # Until a process is remembered, the prolog needs no Python.
    node.run(f"mkdir -p {NOTES}; mount --bind /bin/false $(realpath /usr/bin/python3)")
    prolog = f"env -i SLURM_JOB_ID=901 SLURM_JOB_UID=2001 {PROLOG}"
    node.run(prolog)
    assert node.path(f"{NOTES}/901").read_text() == "1 2001\n"
    node.run(f"touch /run/hpcops-reaper/1:1.json; {prolog}; {EPILOG}")
    wait_for(lambda: all(f"-{each}log failed with status 1" in node.syslog for each in ("pro", "epi")), "their logs")
    node.run(f"umount $(realpath /usr/bin/python3); rm -r /run/hpcops-reaper; {prolog}")
    assert node.path(f"{NOTES}/901").read_text() == "1 2001\n"
    assert "cannot start" not in node.syslog

    for damage in (f"sed -i s/SIGKILL/SIGSTOP/ {core}", f"chown alice {core}"):
        node.run(damage)
        assert (epilog_works(), node.run(f"{COMMAND} status", check=False).returncode) == (False, 3)
        node.path(core).write_text(_bundle.installed_core().text)
    assert slurm.play("setup", "--limit", "n1").status == 0
    assert node.syslog.count(f"the epilog cannot start: {core} is damaged, or is not root's alone") == 2
    assert [each.name for each in node.path(core).parent.glob("*.py")] == [node.path(core).name]
    assert epilog_works()
    slurm.assert_untouched(bystander)


def test_clustershell_sends_the_code_only_to_nodes_that_lack_this_build(build):
    lab = build(others=["gw1"])
    lab.gw1.write("/root/.bashrc", f"PATH={NEWEST}/bin:$PATH\n")
    lab.head.write("/tmp/topology.conf", "[routes]\nhead: gw1\ngw1: n[1-2],cn3\n")
    assert lab.play("setup", "--limit", "n1,n2").status == 0
    lab.n2.run(f"sed -i s/SIGKILL/SIGSTOP/ {_bundle.installed_core().path}")
    for host in lab.nodes:
        host.write("/tmp/python", COUNTING_PYTHON, 0o755)
    lab.variables.update(reaper_fanout="clustershell", ansible_python_interpreter="/tmp/python")
    bystander = lab.bystander(lab.n1)

    for way in ({}, {"reaper_topology": "/tmp/topology.conf"}):
        for host in lab.nodes:
            host.write("/tmp/received", "")
        assert set(lab.play("cleanup", **way).outcomes.values()) == {"clean"}
        installed, damaged, bare = (len(host.path("/tmp/received").read_bytes()) for host in lab.nodes)
        assert 0 < installed < 2000 < damaged == bare <= 76_000

    leftovers = [host.start("exec sleep 7001", SLURM_JOB_ID=900) for host in lab.nodes]
    assert set(lab.play("cleanup").outcomes.values()) == {"cleaned"}
    assert [each.alive for each in leftovers] == [False] * 3
    lab.assert_untouched(bystander)
