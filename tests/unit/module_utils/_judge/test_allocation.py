"""Untagged processes, as plain data. Job 5 had n1 and n2 from 2,000 to 500 seconds ago."""

import pytest

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.selection import Selection, choose
from plugins.module_utils._judge.snapshot import TICKS, Connections, Login
from plugins.module_utils._schedulers.base import JobList
from tests.unit.scenes import BOB, CLOCK, NAMES, NOW, Node, job, process

ENDED = job("5", "COMPLETED", nodes="n[1-2]", ended_ago=500)
DAEMONS = [process(2, uid=0, name="slurmd", age=NOW), process(3, uid=0, name="sshd", age=NOW)]


def over_ssh(pid=10, ppid=1, peer="n2", **fields):
    return process(pid, ppid, ssh_peer=peer, **{"audit_session": 7, **fields})


def word(*processes, jobs=(ENDED,), **options):
    return Node([*DAEMONS, *processes], jobs, **options).words[10]


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({}, "leftover"),
        ({"peer": "n1"}, "leftover"),
        ({"peer": "127.0.0.1"}, "leftover"),
        ({"peer": "n2-ib0"}, "leftover"),
        ({"age": 1999}, "leftover"),
        ({"age": 2001}, "stray"),
        ({"age": 499.5}, "leftover"),
        ({"age": 498}, "stray"),
        ({"peer": "n3"}, "stray"),
        ({"peer": "login1"}, "stray"),
        ({"peer": ""}, "stray"),
        ({"uid": BOB}, "stray"),
    ],
)
def test_process_is_the_jobs_only_if_owner_time_and_source_all_fit(fields, verdict):
    assert word(over_ssh(**fields)) == verdict


def test_setting_turns_the_proof_into_a_stray():
    assert word(over_ssh(), reaper_kill_by_allocation=False) == "stray"


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        (job("6", nodes="n[1-2]", age=1500), "live"),
        (job("6", nodes="n2", age=1500), "live"),
        (job("6", nodes="n3", age=1500), "leftover"),
        (job("6", nodes="n[1-2]", age=900), "leftover"),
        (job("6", nodes="n[1-2]", age=1500, uid=BOB), "leftover"),
    ],
)
def test_it_waits_for_every_job_that_could_have_started_it(other, verdict):
    assert word(over_ssh(), jobs=[ENDED, other]) == verdict


def test_fork_of_a_login_from_before_the_job_is_not_the_jobs():
    assert word(over_ssh(), over_ssh(11, age=3000)) == "stray"


def test_wiped_environment_is_traced_through_the_login():
    wiped = over_ssh(peer="", home="/user.slice/session-c4.scope")
    assert word(wiped, over_ssh(11)) == "leftover"
    assert word(wiped, seen={"logins": {"c4": Login("n2", (NOW - 1000) * TICKS)}}) == "leftover"
    assert word(wiped, seen={"logins": {"c4": Login("n2", (NOW - 3000) * TICKS)}}) == "stray"


def test_process_came_through_the_daemon_only_if_no_login_could_look_the_same():
    marked = {"has_pam_loginuid": True}
    unmarked_login = [process(4, 3, uid=0, name="sshd"), process(5, 4, uid=0, name="python3")]
    assert word(process(10), seen=marked) == "leftover"
    assert word(process(10)) == "stray"
    assert word(process(10), *unmarked_login, seen=marked) == "stray"
    assert word(process(10, audit_session=9), seen=marked) == "stray"
    assert word(process(10, home="/system.slice/atd.service"), seen=marked) == "stray"
    assert word(process(10, 9), process(9, uid=0, name="cron"), seen=marked) == "stray"
    assert word(process(10, home="/system.slice/slurmd.service")) == "leftover"


def test_accounting_is_asked_only_for_a_candidate_that_the_list_does_not_settle():
    questions = []

    def accounting(question):
        questions.append(question)
        return JobList([ENDED], "root", True, clock=CLOCK)

    assert word(over_ssh(), accounting=accounting) == "leftover"
    assert word(over_ssh(peer="login1"), jobs=(), accounting=accounting) == "stray"
    assert word(over_ssh(), jobs=[job("6", nodes="n2")], accounting=accounting) == "live"
    assert questions == []
    assert word(over_ssh(), jobs=(), accounting=accounting) == "leftover"
    assert [(each["users"], each["nodes"]) for each in questions] == [(["alice"], "n1")]
    assert word(over_ssh(), jobs=[job("5", "PENDING", restarts=1)], accounting=accounting) == "leftover"
    assert word(over_ssh(), jobs=[job("5", "PENDING")], accounting=accounting) == "stray"


def test_ended_jobs_id_that_came_over_ssh_after_its_end_may_be_a_live_jobs():
    questions, live = [], job("6", nodes="n2")

    def accounting(question):
        questions.append(question)
        return JobList([ENDED], "root", True, clock=CLOCK)

    early, late = (over_ssh(job="5", age=age) for age in (499, 400))
    assert [word(each, jobs=[ENDED, live], accounting=accounting) for each in (early, late)] == ["leftover", "spared"]
    assert word(over_ssh(9, job="5"), late, jobs=[ENDED, live]) == "leftover", "its login is the ended job's"
    assert word(late, jobs=[job("6", nodes="n2", age=300)], accounting=accounting) == "leftover"
    assert word(process(10, job="5", age=400), jobs=[live], accounting=accounting) == "leftover"
    assert questions == []
    assert [word(each, jobs=[live], accounting=accounting) for each in (early, late)] == ["leftover", "spared"]


@pytest.mark.parametrize(("names", "verdict"), [(["login1"], "spared"), (["n2"], "leftover"), ([], "leftover")])
def test_ended_jobs_id_in_an_open_connection_is_a_persons_only_from_a_named_host_that_is_no_node(names, verdict):
    login = over_ssh(9, 3, "", name="sshd"), over_ssh(10, 9, "192.0.2.1", job="5")
    assert word(*login, seen={"peer_names": {"192.0.2.1": names}}) == verdict


def test_young_process_from_a_node_is_reported_at_once_with_what_would_settle_it_but_not_killed():
    def accounting(question):
        raise ReaperError("slurmdbd is down")

    node = Node([over_ssh(age=5), over_ssh(11, age=400, audit_session=8)], accounting=accounting)
    records = [bare_record(node.snapshot.processes[pid], each, NAMES, NOW) for pid, each in node.verdicts.items()]

    assert (node.words[10], node.verdicts[10].quiet) == ("stray", False)
    assert node.verdicts[10].why.endswith("from n2, and accounting would tell its job, but slurmdbd is down")
    assert choose(records, Selection(kill_strays=True, stray_min_age=300)).processes == [records[1]["id"]]


def test_terminal_is_a_persons_only_at_the_end_of_a_connection_or_at_a_console():
    assert word(over_ssh(9, 3, "", name="sshd"), over_ssh(10, 9, terminal=True)) == "spared"
    assert word(process(9, uid=0, name="login", terminal=True), process(10, 9, job="5", session=9)) == "spared"
    assert word(over_ssh(9, name="jupyter"), over_ssh(10, 9, terminal=True)) == "leftover"
    assert word(over_ssh(9, peer="login1"), over_ssh(10, 9, "login1", terminal=True)) == "stray"


def test_person_who_is_attached_keeps_the_server_and_its_panes():
    screen = [process(9, job="5", command="SCREEN -dmS x"), process(10, 9, job="5", terminal=True)]
    person = [over_ssh(20, 3, "", name="sshd"), over_ssh(21, 20, "login1", terminal=True)]
    attached = Connections({pid: [("/dev/pts/3", "master")] for pid in (9, 21)})
    assert word(*screen, *person, seen={"connections": attached}) == "spared"
    assert word(*screen, *person) == "leftover"


def test_pane_that_is_older_than_the_live_job_is_judged_by_itself():
    panes = [process(pid, 9, job="5", terminal=True, age=age) for pid, age in ((10, 1000), (11, 50), (12, 1000))]
    terminals = Connections(
        {pid: [(f"/dev/pts/{pid}", "master")] for pid in (10, 11)}, {("/dev/pts/11", "master"): [9]}
    )
    processes = [process(9, job="5", command="tmux"), *panes, process(13, 12, job="5", age=50)]
    words = Node(processes, [job("6", age=100)], seen={"connections": terminals}).words
    assert words == {9: "spared", 10: "leftover", 11: "spared", 12: "spared", 13: "spared"}


def test_ended_jobs_own_proxy_is_no_user_of_its_ranks():
    pipe = {"connections": Connections({9: [("pipe", "write")]}, {("pipe", "write"): [10]})}
    twin = [job("6", nodes="n[1-2]")]
    assert word(over_ssh(9), over_ssh(10, 9, job="5"), jobs=twin, seen=pipe) == "leftover"
    assert word(over_ssh(9, audit_session=8), over_ssh(10, job="5"), jobs=twin, seen=pipe) == "spared"


@pytest.mark.parametrize("sign", ["variable", "list", "parent"])
def test_another_users_job_does_not_condemn_what_its_own_users_job_could_have_caused(sign):
    daemon = process(9, job="4", uid=BOB)
    server = process(10, 9 if sign == "parent" else 1, job="4", age=50, job_owner=BOB if sign == "variable" else -1)
    bobs = [job("4", "COMPLETED", uid=BOB)] * (sign == "list")
    assert word(daemon, server, jobs=[job("6", age=100), *bobs]) == "live"
    assert word(daemon, server, jobs=bobs) == "leftover"


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("tmux", "leftover"),
        ("/usr/bin/tmux -L x new -s mine", "leftover"),
        ("tmux new -As old", "spared"),
        ("tmux new ; switch-client", "spared"),
        ("tmux attach", "spared"),
    ],
)
def test_live_jobs_client_keeps_the_old_panes_unless_it_has_asked_for_a_new_session(command, verdict):
    tmux = [process(9, job="5", command="tmux new -d"), process(10, 9, job="5", terminal=True)]
    socket = {"connections": Connections({20: [("socket1", "far")]}, {("socket1", "far"): [9]})}
    assert word(*tmux, process(20, job="6", age=50, command=command), jobs=[job("6", age=100)], seen=socket) == verdict


def test_what_a_child_of_an_unexplained_newborn_uses_stays():
    newborns = [process(20, job="5", age=-5, session=20), process(21, 20, uid=100999, age=-6, session=20)]
    used = Connections({21: [("socket:1", "server")]}, {("socket:1", "server"): [10]})
    assert word(process(10, job="5"), *newborns, seen={"connections": used}) == "spared"
    assert word(process(10, job="5"), *newborns) == "leftover"
