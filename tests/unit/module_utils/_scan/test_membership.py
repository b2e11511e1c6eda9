import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._judge.units import unit_of
from plugins.module_utils._scan.membership import settle, unit_in
from tests.unit.scenes import process

A, B = "a" * 64, "b" * 64
USERS = "/user.slice/user-2001.slice/user@2001.service"


@pytest.mark.parametrize(
    ("path", "key"),
    [
        (f"/system.slice/docker-{A}.scope", f"docker/0/{A}"),
        (f"/docker/{A}", f"docker/0/{A}"),
        (f"/docker/{A}/system.slice/docker-{B}.scope", f"docker/0/{A}"),
        (f"{USERS}/user.slice/docker-{A}.scope", f"docker/2001/{A}"),
        (f"/machine.slice/libpod-{A}.scope/container", f"podman/0/{A}"),
        (f"/libpod_parent/libpod-{A}", f"podman/0/{A}"),
        (f"/system.slice/site.service/libpod-payload-{A}", f"podman/0/{A}"),
        (f"{USERS}/user.slice/libpod-{A}.scope/container", f"podman/2001/{A}"),
        (f"/kubepods/burstable/pod1/{A}", f"kubernetes/0/{A}"),
        (f"/kubepods.slice/kubepods-pod1.slice/docker-{A}.scope", f"kubernetes/0/{A}"),
        (f"/system.slice/nerdctl-{A}.scope", f"other/0/{A}"),
        (f"{USERS}/app.slice/run-u5.service", "systemd/2001/run-u5.service"),
        (f"{USERS}/work.service/libpod-payload-{A}", "systemd/2001/work.service"),
        (f"{USERS}/app.slice/run-r1.scope", "systemd/2001/run-r1.scope"),
        (f"{USERS}/app.slice/user@0.service", "systemd/2001/user@0.service"),
        (f"{USERS}/user.slice/libpod-conmon-{A}.scope", ""),
        (f"{USERS}/user.slice/podman-pause-1.scope", ""),
        (f"{USERS}/init.scope", ""),
        ("/user.slice/user-2001.slice/session-4.scope", ""),
        ("/system.slice/slurmstepd.scope/job_5/step_batch/user/task_0", ""),
    ],
)
def test_cgroup_names_its_unit_in_any_one_hierarchy(path, key):
    assert unit_in([path]) == unit_in(["/", USERS, path]) == key


@given(
    st.lists(st.sampled_from(["user@2001.service", "user@0.service", "docker", A, f"docker-{A}.scope", "x.service"]))
)
def test_no_cgroup_that_a_user_can_make_is_taken_for_roots_or_another_users(parts):
    key = unit_in(["/".join([USERS, *parts])])
    assert not key or unit_of(key).uid == 2001


def conmon(pid, ppid, container, own_id=None, **fields):
    return process(
        pid, ppid, name="conmon", command=f"conmon -c {container} -u {own_id or container} -r crun", **fields
    )


def settled(*processes):
    by_pid = {each.pid: each for each in processes}
    settle(by_pid)
    return [each.unit for each in by_pid.values()]


def test_container_without_a_cgroup_is_what_lies_below_its_conmon():
    assert settled(conmon(-10, 1, A), process(-11, -10, uid=100_004), process(-12)) == [f"podman/2001/{A}"] * 2 + [""]


def test_container_that_a_users_service_runs_is_part_of_it_with_its_execs():
    service = "systemd/2001/db.service"
    members = (conmon(-10, 1, A, unit=service), process(-11, -10, unit=f"podman/2001/{A}"), conmon(-12, 1, A, B))
    assert settled(*members) == [service] * 3


def test_conmon_inside_a_container_is_only_a_member():
    assert settled(conmon(-10, 1, B, uid=0, unit=f"docker/0/{A}")) == [f"docker/0/{A}"]


def test_node_that_is_itself_a_container_is_no_unit():
    assert settled(process(os.getpid(), unit=f"docker/0/{A}"), process(-11, unit=f"docker/0/{A}")) == ["", ""]
