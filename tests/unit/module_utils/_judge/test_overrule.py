import pytest

from plugins.module_utils._assess.overruling import ended_jobs, with_overrule
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.facts import RemoteUse
from plugins.module_utils._judge.overrule import VETOES
from plugins.module_utils._judge.snapshot import Connections
from plugins.module_utils._schedulers.base import JobList
from plugins.plugin_utils._settings import table
from tests.soak import simulator
from tests.soak.histories import History
from tests.unit.scenes import BOB, CLOCK, Node, job, process

SOCKET = ("socket:1", "server")
ALICES, BOBS = job("9", age=200), job("9", uid=BOB, age=200)
CLIENT = process(20, uid=BOB, job="9", age=100)
USED = {"connections": Connections({20: [SOCKET]}, {SOCKET: [10]})}


def killable(node, vetoes=VETOES, jobs=("7",), after=None):
    """Return the pids, each with what was overruled for it."""
    facts = with_overrule(node.facts, vetoes, jobs, after, "carol")
    verdicts = node.assessor.judge(node.snapshot, facts, {})
    return {pid: each.overruled for pid, each in verdicts.items() if each.verdict == "leftover"}


def test_only_the_named_veto_is_overruled_and_only_for_the_named_job():
    node = Node([process(10, job="7"), process(11, 10, job="7"), CLIENT], [BOBS], seen=USED)
    assert killable(node) == {10: ("in use",), 11: ("in use",)}
    assert killable(node, vetoes=["login", "shared server"]) == killable(node, jobs=["8", "9"]) == {}


def test_idle_shared_server_goes_but_not_one_with_a_pane_that_a_live_job_could_have_started():
    tmux = process(10, job="7", name="tmux")
    assert killable(Node([tmux], [ALICES])) == {10: ("shared server",)}
    assert killable(Node([tmux, process(11, 10, job="7", age=100)], [ALICES])) == {}


def test_login_goes_only_if_it_is_the_ended_jobs():
    login = [process(8, name="sshd"), process(9, 8, terminal=True), process(10, 9, job="7", session=9)]
    assert killable(Node(login)) == {10: ("login",)}


@pytest.mark.parametrize(
    ("server", "more"),
    [
        ([process(10, job="7", uid=0)], {}),
        ([process(10, job="7", unreadable="blocked", age=100, uid=BOB)], {}),
        ([process(10, job="7"), process(11, 10, job="9", uid=BOB, age=100)], {}),
        ([process(10, job="7"), process(11, 10, job="7")], {"reaper_spare": "pid == `11`"}),
        ([process(10, job="7"), process(11, 10, job="8")], {}),
        ([process(10, job="7")], {"facts": {"remote_use": RemoteUse({process(10).id: "needed by process 5 on n2"})}}),
    ],
    ids=["service", "unseen", "above live work", "site rule below", "another job below", "needed from another node"],
)
def test_what_anything_else_protects_stays(server, more):
    assert killable(Node([*server, CLIENT], [BOBS], seen=USED, **more), vetoes=[*VETOES, "service", "site rule"]) == {}


def test_job_passes_overrule_after_only_if_it_is_known_to_have_ended_so_long_ago():
    def node(*ended, accounted=()):
        settings = {"reaper_overrule": "in use", "reaper_overrule_after": "10m"}
        answer = JobList(list(accounted), "root", True, clock=CLOCK)
        return Node([process(10, job="7"), CLIENT], [BOBS, *ended], seen=USED, accounting=lambda _: answer, **settings)

    old, recent = (job("7", "COMPLETED", ended_ago=ago) for ago in (900, 300))
    scenes = (node(old), node(accounted=[old]), node(recent), node())
    assert [list(killable(each, jobs=None, after=600)) for each in scenes] == [[10], [10], [], []]


@pytest.mark.parametrize("given", ["in use, login", "in_use,login", ["login", "in use"], "[login, in-use]"])
def test_vetoes_are_read_as_reports_and_commands_write_them(given):
    assert table.parse({"reaper_overrule": given, "reaper_job_ids": 7}).overrule == ("in use", "login")


@pytest.mark.parametrize(
    "given",
    [
        {"overrule": "in_use"},
        {"overrule": "in_use", "users": "alice", "job_ids": ""},
        {"overrule": "in_use", "overrule_after": 0},
        {"overrule": "live job", "job_ids": 7},
        {"overrule": "unseen", "job_ids": 7},
        {"overrule_after": "1d"},
    ],
)
def test_overruling_that_is_not_narrowed_or_not_allowed_is_refused(given):
    with pytest.raises(ReaperError, match="reaper_overrule"):
        table.parse({f"reaper_{name}": value for name, value in given.items()})


class WithOwnWork(History):
    """It tells what live jobs have started from what they only use."""

    def __init__(self, seed):
        self.own_work = set()
        super().__init__(seed)

    def _spawn(self, parent, run, age, /, **changes):
        spawned = super()._spawn(parent, run, age, **changes)
        if run and run.is_live:
            self.own_work.add(spawned.pid)
        return spawned


def test_no_live_jobs_own_process_goes_when_everything_is_overruled(monkeypatch):
    def scenes_of(history, rules, plain=simulator.scenes_of):
        scenes, places = plain(history, rules)
        facts = {name: with_overrule(s.facts, VETOES, ended_jobs(s.facts), None, "carol") for name, s in scenes.items()}
        return {name: each._replace(facts=facts[name]) for name, each in scenes.items()}, places

    monkeypatch.setattr(simulator, "scenes_of", scenes_of)
    lost = [(each, p) for each in map(WithOwnWork, range(300)) for p, _ in simulator.sweep(each).wrong]
    assert len(lost) > 50, "what live jobs only use does go"
    assert [p for history, p in lost if p.pid in history.own_work] == []
