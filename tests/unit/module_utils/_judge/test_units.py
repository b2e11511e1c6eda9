"""Containers and users' units, as plain data. Job 5 has ended, and job 6 is live."""

import pytest

from plugins.module_utils._judge.gpus import gpu_use, uses_by_others
from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.selection import Selection, choose
from plugins.module_utils._judge.snapshot import Connections, Description
from plugins.module_utils._judge.view import NodeView
from plugins.module_utils._kill.targets import KillOrder, KillTargets
from tests.unit.scenes import ALICE, BOB, NAMES, NOW, Node, job, process

ID = "ab12" + "c" * 60
BOX, ROOTLESS, SERVICE = f"docker/0/{ID}", f"podman/{ALICE}/{ID}", f"systemd/{ALICE}/db.service"
NEIGHBOUR = f"docker/0/{'d' * 64}"
KNOWN = Description("db", "image", is_managed=True, is_running=True, jobs=["5"])
LIVE_JOB, WORK = job("6", age=100), process(20, job="6", age=90)


def judged(processes, key=BOX, described=KNOWN, jobs=(LIVE_JOB,), seen=None, **variables):
    """The unit has the processes 10 and 11, and 30 is a leftover outside it."""
    own = [process(10, job="5", unit=key), process(11, 10, session=10, uid=100_004, unit=key), process(30, job="5")]
    work = [WORK] if LIVE_JOB in jobs else []
    node = Node([*own, *work, *processes], jobs, seen={"units": {key: described}, **(seen or {})}, **variables)
    assert node.words[30] == "leftover"
    return node


def fate(*processes, **options):
    words = judged(processes, **options).words
    assert (words[10] == "leftover") == (words[11] == "leftover")
    return "stopped" if words[10] == "leftover" else "stays"


def client(command, **fields):
    return process(21, 20, **{"job": "6", "age": 50, "name": command.split()[0], "command": command, **fields})


@pytest.mark.parametrize("key", [BOX, ROOTLESS, SERVICE])
def test_unit_goes_whole_and_one_veto_keeps_all_of_it(key):
    assert fate(key=key) == "stopped"
    assert fate(process(12, 10, unit=key), key=key, reaper_spare="pid == `12`") == "stays"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("docker exec -it db sh", "stays"),
        ("docker exec db systemctl stop x", "stays"),
        ("docker attach ab", "stays"),
        ("docker cp ab12c:/data .", "stays"),
        ("docker run --network=container:db image", "stays"),
        ("docker compose up", "stays"),
        ("docker exec other sleep a", "stopped"),
        ("docker run image", "stopped"),
        ("docker stop db", "stopped"),
        ("podman exec db sh", "stopped"),
    ],
)
def test_live_jobs_client_keeps_the_container_that_it_names(command, expected):
    assert fate(client(command)) == expected


def test_live_job_that_talks_to_docker_itself_keeps_every_container():
    links = {"connections": Connections({20: [("socket", "far")]}, {("socket", "far"): [9]})}
    assert fate(process(9, uid=0, name="dockerd"), seen=links) == "stays"


def test_leftovers_own_client_keeps_nothing():
    assert fate(process(21, job="5", name="docker", command="docker logs -f db")) == "stopped"


def test_exec_keeps_a_container_only_if_a_live_job_could_have_made_it():
    bobs = {"jobs": [job("7", uid=BOB, age=100)]}
    work = process(21, job="7", uid=BOB, age=90)
    assert fate(work, process(12, job="5", age=50, unit=BOX), **bobs) == "stays"
    assert fate(work, process(12, job="5", age=900, unit=BOX), **bobs) == "stopped"
    assert fate(work, process(12, job="5", age=50, unit=ROOTLESS), key=ROOTLESS, **bobs) == "stopped"
    assert fate(process(12, job="5", age=-5, unit=BOX), jobs=()) == "stays"


def test_roots_container_goes_only_on_request():
    root = process(12, 10, uid=0, session=10, unit=BOX)
    assert (fate(root), fate(root, reaper_stop_root_containers=True)) == ("stays", "stopped")


@pytest.mark.parametrize(
    ("key", "change"),
    [
        (BOX, {"orchestrator": "Docker Swarm"}),
        (BOX, {"fault": "docker gave no answer in time"}),
        (BOX, {"jobs": []}),
        (ROOTLESS, {"jobs": []}),
        (SERVICE, {"jobs": []}),
        (BOX, {"started_by_hand": True}),
        (SERVICE, {"started_by_hand": True}),
        (SERVICE, {"dependents": ["web.service"]}),
    ],
)
def test_what_the_manager_says_can_keep_a_unit(key, change):
    assert fate(key=key, described=KNOWN._replace(**change)) == "stays"


@pytest.mark.parametrize(
    ("job_age", "process_age", "expected"),
    [(5000, 4990, "stays"), (5000, 90, "stays"), (5000, None, "stays"), (1010, 1005, "stays"), (990, 985, "stopped")],
)
def test_container_stays_if_a_live_job_is_old_enough_to_have_started_it(job_age, process_age, expected):
    work = [process(21, job="7", uid=BOB, age=process_age)] if process_age else []
    assert fate(*work, jobs=[job("7", uid=BOB, age=job_age)]) == expected


@pytest.mark.parametrize(("callers_job", "expected"), [("5", "stopped"), ("8", "stays"), (None, "stays")])
def test_only_conmon_can_say_who_started_a_container_with_a_stored_id(callers_job, expected):
    conmon = process(9, job=callers_job, age=1001, name="conmon", session=10, unit=ROOTLESS)
    stored = KNOWN._replace(jobs=[], started_by_hand=True)
    assert fate(conmon, key=ROOTLESS, described=stored, jobs=[job("8", age=5000)]) == expected


@pytest.mark.parametrize("key", [BOX, ROOTLESS, SERVICE])
def test_units_variables_accuse_nothing_outside_it(key):
    inside = process(12, 10, job="5", session=10, audit_session=7, unit=key)
    outside = [process(40, audit_session=7), process(41, audit_session=7, unit=NEIGHBOUR), process(42, 12)]
    words = judged([inside, *outside], key, jobs=()).words
    assert "leftover" not in (words[40], words[41], words[42])


@pytest.mark.parametrize(
    ("its_job", "change", "expected"),
    [
        ("6", {"needs": ["db"]}, "stays"),
        (None, {"needs": [ID[:12]]}, "stays"),
        ("6", {"pod": "p"}, "stays"),
        ("6", {"pod": "q", "needs": ["web"]}, "stopped"),
        ("5", {"pod": "p", "needs": ["db"]}, "stopped"),
    ],
)
def test_container_stays_with_one_that_shares_its_namespaces(its_job, change, expected):
    units = {BOX: KNOWN._replace(pod="p"), NEIGHBOUR: KNOWN._replace(name="other", **change)}
    neighbour = process(40, job=its_job, age=80 if its_job == "6" else 900, unit=NEIGHBOUR)
    assert fate(neighbour, seen={"units": units}) == expected


def test_what_a_kept_container_needs_is_kept_in_turn():
    others = [
        process(12, job="5", unit=SERVICE),
        process(13, job="5", unit=SERVICE),
        process(14, job="5", name="pasta"),
    ]
    links = {"connections": Connections({11: [("socket", "far")]}, {("socket", "far"): [12]})}
    words = judged([client("podman attach db"), *others], ROOTLESS, seen=links).words
    assert [words[pid] for pid in range(10, 15)] == ["spared"] * 5


def test_narrowing_takes_a_unit_whole_and_an_order_for_a_part_of_it_fails():
    key = "other/0/" + ID
    node = judged([process(10, cgroup_jobs=("5",), unit=key)], key, jobs=())
    records = [bare_record(node.snapshot.processes[pid], each, NAMES, NOW) for pid, each in node.verdicts.items()]
    assert [each["pid"] for each in choose(records, Selection(uids=[100_004])).records] == [10, 11]

    part = node.snapshot.processes[10].id
    targets = KillTargets(node.assessor, node.facts, KillOrder([part], judged_at=NOW), {})
    targets.review(node.snapshot)
    assert (targets.condemned, targets.results[part].outcome) == ({}, "failed")


@pytest.mark.parametrize(
    ("holder", "use"),
    [
        (process(10, 20, age=50), "job"),
        (process(10, job="5", uid=0), "unclaimed"),
        (process(10, uid=BOB), "unclaimed"),
        (process(10, uid=0, unit=BOX), "unclaimed"),
        (process(10, uid=0, unit=BOX, age=50), "doubtful"),
        (process(10, job="5", uid=0, unit=BOX, age=50), "doubtful"),
        (process(10, age=50), "doubtful"),
        (process(10, uid=BOB, service="exporter.service"), "site"),
    ],
)
def test_gpu_is_unclaimed_only_if_no_live_job_or_service_can_account_for_it(holder, use):
    node = Node([WORK, holder], [LIVE_JOB])
    view = NodeView(node.snapshot, node.facts, node.assessor.site, {})
    assert gpu_use(view, holder, node.verdicts[10], has_site_rule=False) == use


@pytest.mark.parametrize(
    ("user", "use"),
    [
        (client("docker wait db"), "doubtful"),
        (client("docker wait web"), None),
        (process(21, uid=0, age=2000, name="docker", command="docker run --rm image", service="a.service"), "site"),
        (process(21, uid=0, age=2000, name="docker", command="docker run --rm web", service="a.service"), "doubtful"),
        (process(21, uid=BOB, name="docker", command="docker wait db"), None),
    ],
)
def test_client_accounts_for_the_gpu_of_a_container_that_no_job_claims(user, use):
    holder = process(10, uid=0, unit=BOX)
    node, units = Node([WORK, holder, user], [LIVE_JOB]), {BOX: KNOWN._replace(is_attached=True)}
    view = NodeView(node.snapshot._replace(units=units), node.facts, node.assessor.site, {})
    assert uses_by_others(view, [holder], node.verdicts).get(10) == use
