"""Each veto is the only thing that saves some innocent."""

import pytest

from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.snapshot import Connections, Description
from plugins.module_utils._judge.verdicts import KILLABLE
from plugins.module_utils._kill.targets import KillOrder, KillTargets
from tests.unit.scenes import NOW, Node, job, process, without

B = job("6", age=100)
BOX = "docker/0/" + "a" * 64
WORK_OF_B = process(20, job="6", age=50)


def connected(*links):
    """Each link is a user, a channel, and the pids at its other end."""
    uses = {user: [(c, str(o)) for u, c, o in links if u == user] for user, _, _ in links}
    return {"connections": Connections(uses, {(channel, str(others)): others for _, channel, others in links})}


# Process 10 is the innocent.
SCENES = {
    "live job": ([WORK_OF_B, process(10, 20, job="5", age=40)], {}),
    "submitter": ([process(10, job="5", name="srun")], {}),
    "unseen": ([process(10, 9, job="5")], {"hidden": [9]}),
    "service": ([process(10, job="5", service="exporter.service")], {}),
    "site rule": ([process(9, job="5"), process(10, 9)], {}),
    "shared server": ([process(10, job="5", command="tmux")], {}),
    "in use": ([WORK_OF_B, process(10, job="5")], connected((20, "socket", [10]))),
    "login": ([process(8, name="sshd"), process(9, 8, terminal=True), process(10, 9, job="5", session=9)], {}),
    "newer than the answer": ([process(10, job="5", age=-5)], {}),
    "silent manager": ([process(10, job="5", unit=BOX)], {"units": {BOX: Description(fault="no answer")}}),
    "foreign unit": ([process(10, job="5", unit="kubernetes/0/" + "a" * 64)], {}),
    "collateral": ([process(10, job="5"), process(11, 10, command="tmux")], {}),
}


@pytest.mark.parametrize("veto", sorted({rule.name for stage in TABLE for rule in stage if not rule.is_proof}))
def test_innocent_is_condemned_once_its_veto_is_switched_off(veto):
    processes, seen = SCENES[veto]
    processes = [*processes, process(30, job="5")]

    spare = {"reaper_spare": "pid == `9`"} if veto == "site rule" else {}

    verdicts = Node(processes, [B], seen=seen, **spare).verdicts
    unprotected = Node(processes, [B], seen=seen, rules=without(veto), **spare).verdicts

    assert (verdicts[10].veto, verdicts[10].verdict in KILLABLE) == (veto, False)
    assert unprotected[10].verdict in KILLABLE
    assert verdicts[30].verdict == "leftover"


def test_use_goes_on_in_turn_but_not_through_a_system_daemon_or_to_a_readers_other_writers():
    processes = [WORK_OF_B, process(9, uid=0), *(process(pid, job="5") for pid in range(10, 14))]
    links = [(20, "a", [10]), (10, "log", [11]), (11, "log", [10, 12]), (20, "b", [9]), (9, "c", [13])]
    words = Node(processes, [B], seen=connected(*links)).words
    assert [words[pid] for pid in range(10, 14)] == ["spared", "spared", "leftover", "leftover"]


def test_helper_of_an_idle_shared_server_is_spared_with_it():
    processes = [process(10, job="5", command="ssh: /tmp/c [mux]"), process(11, job="5", command="ssh -W n2:22 jump")]
    assert Node(processes, [B], seen=connected((10, "pair", [11]))).verdicts[11].veto == "collateral"


def test_orphan_that_is_born_after_the_answer_dies_only_if_its_family_was_seen_before():
    processes = [process(10, job="5", age=-5, family=7), process(11, job="5", age=-5, family=8)]
    assert Node(processes, facts={"families": [7]}).words == {10: "leftover", 11: "spared"}


def test_process_of_a_later_run_than_the_list_has_shows_that_the_list_is_stale():
    processes = [process(10, job="5", restarts=1), process(11, job="5"), process(12, job="4")]
    assert Node(processes, [job("5", "COMPLETED")]).words == {10: "live", 11: "live", 12: "leftover"}


def test_job_in_a_schedulers_unit_of_any_name_is_no_service():
    slurmd = process(9, uid=0, name="slurmd", service="compute.service")
    processes = [slurmd, process(10, job="5", service="compute.service"), process(11, service="compute.service")]
    assert Node(processes).words == {10: "leftover", 11: "spared"}


def test_orphan_that_was_born_in_the_same_tick_as_its_hidden_step_is_spared_with_it():
    step, orphan = process(10, 9, job="5", session=8), process(12, job="5", session=8)
    for order in ([step, orphan], [orphan, step], [orphan._replace(ppid=11), step]):
        assert Node(order, seen={"hidden": [9]}).verdicts[12].verdict == "unknown"


def test_verdict_keeps_every_objection():
    node = Node([process(10, job="5", age=-5, command="tmux", service="exporter.service")], [B])
    assert node.verdicts[10].vetoes == ("newer than the answer", "service", "shared server")


@pytest.mark.parametrize(
    ("command", "spare", "pipes", "is_stopped"),
    [
        ("hop", "command == 'backup'", [], True),
        ("backup", "command == 'backup'", [], False),
        ("hop", "memory > `1000`", [], False),  # there is no time to measure it
        ("hop", [], None, False),  # it has a socket
        ("hop", [], ["to a leftover"], True),
        ("hop", [], ["to a live job"], False),
    ],
)
def test_newborn_is_stopped_on_sight_only_if_no_site_rule_or_client_can_protect_it(command, spare, pipes, is_stopped):
    holders = {("to a leftover", "read"): [10], ("to a live job", "read"): [20]}
    seen = {"connections": Connections({}, holders), "pipes": pipes}
    node = Node([WORK_OF_B, process(10, job="5")], [B], seen=seen, reaper_spare=spare)
    targets = KillTargets(node.assessor, node.facts, KillOrder(jobs=["5"], judged_at=NOW), {})
    targets.review(node.snapshot)

    newborn = process(11, 10, job="5", age=-1, session=10, command=command)
    assert targets.condemns_on_sight(newborn, lambda pid: None) == is_stopped
