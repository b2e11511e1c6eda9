"""The reader on real processes, which these tests start and end themselves."""

import os
import subprocess

import pytest

from plugins.module_utils._judge.snapshot import Process
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan import proc
from plugins.module_utils._scan.scanner import Scanner


@pytest.fixture
def start():
    children = []

    def one(*argv, **variables):
        child = subprocess.Popen(
            argv or ["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=variables
        )
        children.append(child)
        child.stdin.write(b"?")
        child.stdout.read(1)  # it runs, so its environment is in place
        return child.pid

    yield one
    for child in children:
        child.communicate()


def read(pids, brief):
    reader = proc.ProcessReader(Scanner(Policy("slurm")).evidence, brief)
    return [Process(*reader.read(pid)) for pid in pids]


def test_look_alikes_share_nothing_of_their_own(start):
    array = {"SLURM_JOB_ID": "12", "SLURM_ARRAY_JOB_ID": "10", "SLURM_ARRAY_TASK_ID": "2"}
    crowd = [start(**array) for _ in range(proc.MAX_FAMILIES + 3)]

    *alike, other, untagged = read([*crowd, start(SLURM_JOB_ID="13"), start()], brief=True)

    assert [each.pid for each in alike] == crowd
    assert {each.tags for each in alike} == {(("SLURM_JOB_ID", "12"),)}
    assert [each.alias for each in alike] == ["10_2"] + [""] * (len(crowd) - 1)
    assert [bool(each.family) for each in alike] == [True] * proc.MAX_FAMILIES + [False] * 3
    assert (other.tags, bool(other.family), untagged.tags) == ((("SLURM_JOB_ID", "13"),), True, ())


def test_look_alikes_whose_command_names_a_container_each_keep_their_own(start, tmp_path):
    monitor = tmp_path / "conmon"
    monitor.symlink_to("/bin/sh")

    found = read([start(monitor, "-c", "cat; :", name) for name in ("first", "second")], brief=True)

    assert [each.command.split()[-1] for each in found] == ["first", "second"]


def test_newborn_has_a_family_however_many_of_its_kind_came_before(start):
    reader = proc.ProcessReader(Scanner(Policy("slurm")).evidence, brief=True)
    *_, last = [reader.read(start(SLURM_JOB_ID="12")) for _ in range(proc.MAX_FAMILIES + 1)]

    newborn = reader.read(start(SLURM_JOB_ID="12"), then=lambda row, handle: None)

    assert (bool(Process(*last).family), bool(Process(*newborn).family)) == (False, True)


def test_blocked_process_is_not_taken_for_its_readable_twin_nor_the_reverse(start):
    reader = proc.ProcessReader(Scanner(Policy("slurm")).evidence, brief=True)

    rows = [reader.read(start(), blocked) for blocked in (True, False, True)]

    assert [Process(*row).unreadable for row in rows] == ["blocked", "", "blocked"]


def test_neighbours_keep_their_own_runs_and_peers(start):
    first = {"SLURM_JOB_ID": "12", "SLURM_RESTART_COUNT": "1", "SSH_CONNECTION": "10.0.0.1 5 10.0.0.9 22"}
    second = {"SLURM_JOB_ID": "12", "SLURM_RESTART_COUNT": "2", "SSH_CONNECTION": "10.0.0.2 5 10.0.0.9 22"}

    found = read([start(**each) for each in (first, first, second, first)], brief=False)

    assert [(each.restarts, each.ssh_peer[-1]) for each in found] == [(1, "1"), (1, "1"), (2, "2"), (1, "1")]
    assert found[0].family == found[1].family == found[3].family != found[2].family


@pytest.mark.parametrize("size", [65_515, 65_516, 65_517, 65_525, 120_000])
def test_job_variable_is_found_across_and_beyond_the_first_read(start, size):
    (process,) = read([start(A="x" * size, SLURM_JOB_ID="1234")], brief=True)

    assert process.tags == (("SLURM_JOB_ID", "1234"),)


def test_closes_its_own_descriptors_and_none_that_lie_between_them(start):
    pid = start(SLURM_JOB_ID="12")
    descriptors = [os.open(os.devnull, os.O_RDONLY) for _ in range(6)]
    for hole in descriptors[::2]:
        os.close(hole)
    before = sorted(os.listdir("/proc/self/fd"))

    read([pid], brief=False)
    assert sorted(os.listdir("/proc/self/fd")) == before

    for kept in descriptors[1::2]:
        os.close(kept)
    before = sorted(os.listdir("/proc/self/fd"))
    read([pid], brief=False)
    assert sorted(os.listdir("/proc/self/fd")) == before
