"""Services on several nodes, as plain data. Jobs 4 and 5 have ended, and job 6 is live on n2."""

import pytest

from plugins.module_utils._assess.clients import LinkedNode, Matching, Surroundings
from plugins.module_utils._assess.links import MAX_LOOKUPS
from plugins.module_utils._judge.facts import Overrule, RemoteUse
from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.selection import Selection, choose
from plugins.module_utils._judge.snapshot import POLLS, Connections, RemoteLink
from tests.unit.scenes import ALICE, BOB, NAMES, NOW, Node, job, process

NO_OVERRULE = Overrule()
CLIENT = {"pid": 70, "name": "python3", "uid": BOB, "job": "6", "is_the_systems": False, "is_a_persons": False}


def fates(nodes, links, answer=None, busy=("n2",), unjudged=(), jobs=(), late=(), overrule=NO_OVERRULE, **variables):
    """``nodes`` gives each one's processes, and a link is a client's node and pid, and its server's."""

    def remote(name, links):
        found = {}
        for digest, (at, client, to, server) in enumerate(links, 1):
            for here, pid, there, is_incoming in ((at, client, to, False), (to, server, at, True)):
                if here == name:
                    found.setdefault(pid, []).append(RemoteLink(digest << 32 | digest, there, is_incoming))
        return {"connections": Connections(remote=found)}

    first = {
        name: Node(each, jobs, seen=remote(name, links), facts={"remote_use": None, "overrule": overrule}, **variables)
        for name, each in nodes.items()
    }
    around = Surroundings({name: name for name in ("n1", "n2", "n3")}, dict.fromkeys(busy, f"6/{BOB}"), unjudged)
    matching = Matching([LinkedNode(name, each.assessor.links(), each.facts) for name, each in first.items()], around)
    asked = matching.questions()
    reply = {"uptime": 5000, "has_other_networks": False, **(answer or {})}
    clients = {
        name: {f"{each:x}": reply["client"] for each in digests if reply["client"]}
        for name, digests in asked.items()
        if answer
    }
    uses = matching.conclude({name: {**reply, "clients": each} for name, each in clients.items()})
    later = {
        name: Node(
            each,
            jobs,
            seen=remote(name, [*links, *late]),
            facts={"remote_use": uses[name], "overrule": overrule},
            **variables,
        )
        for name, each in nodes.items()
    }
    return {pid: verdict.rule for node in later.values() for pid, verdict in node.verdicts.items()}, set(asked)


@pytest.mark.parametrize(
    ("busy", "polled", "lapsed", "asked", "stay"),
    [
        ("n2", {"own": [7000]}, [], ["n2"], [10, 11]),
        ("n2", {"own": [7000]}, ["n2 own"], ["n2"], [10, 11]),
        ("n2", {"own": [7002], "another": [7000]}, [], ["n2"], []),
        ("n2", None, [], ["n2"], [10, 11, 12]),
        ("n2", None, ["n2 own"], ["n2"], []),
        ("n3", None, [], [], []),
    ],
    ids=["polled", "polled slowly", "other servers are", "no answer", "no answer and no more calls", "idle caller"],
)
def test_server_stays_while_a_busy_node_may_be_polling_it(busy, polled, lapsed, asked, stay):
    processes = [process(10, job="5"), process(11, 10), process(12, job="5")]
    seen = {"connections": Connections(ports={10: [7000], 12: [7001]})}
    first = Node(processes, (), seen=seen, facts={"remote_use": None})
    around = Surroundings({name: name for name in ("n1", "n2", "n3")}, {busy: f"6/{BOB}"}, ())
    matching = Matching([LinkedNode("n1", {**first.assessor.links(["n2 own"]), "lapsed": lapsed}, first.facts)], around)
    use = matching.conclude({"n2": {"polled": polled}} if polled else {})["n1"]
    verdicts = Node(processes, (), seen=seen, facts={"remote_use": use}).verdicts
    assert (first.assessor.links(), list(matching.questions())) == (None, asked)
    assert sorted(pid for pid, each in verdicts.items() if each.verdict == "spared") == stay


@pytest.mark.parametrize(("callers", "said"), [(MAX_LOOKUPS, set()), (MAX_LOOKUPS + 1, {"n1"})])
def test_caller_that_is_unknown_for_want_of_a_lookup_is_told_of(callers, said):
    node = Node([process(10, job="5")], (), seen={"connections": Connections(ports={10: [7000]})})
    links = node.assessor.links([f"192.0.2.{number} own" for number in range(callers)])
    matching = Matching([LinkedNode("n1", links, node.facts)], Surroundings({}, {}, ()))
    matching.conclude({})
    assert matching.past_the_lookups == said


@pytest.mark.parametrize(
    ("jobs", "ago", "verdict"),
    [
        ([job("6", uid=ALICE, age=20)], 5, "spared"),
        ([job("6", uid=BOB, age=20)], 5, "spared"),
        ([job("6", uid=BOB, age=20)], -70, "spared"),
        ([job("6", uid=BOB, age=20)], 50, "leftover"),
        ([], 5, "leftover"),
    ],
    ids=["its owner's job", "another user's", "after the scan", "before that job began", "no job"],
)
def test_server_stays_if_any_job_of_its_own_node_may_have_polled_it(jobs, ago, verdict):
    seen = {"connections": Connections(closed={10: [NOW - ago] * POLLS})}
    assert Node([process(10, job="5")], jobs, seen=seen).words[10] == verdict


def test_job_whose_service_is_in_use_is_not_killed_whole():
    processes = [process(10, job="5"), process(11, job="5"), process(12, job="4")]
    node = Node(processes, [job("6", uid=BOB)], seen={"connections": Connections(closed={10: [NOW] * POLLS})})
    choice = choose([bare_record(each, node.verdicts[each.pid], NAMES, NOW) for each in processes], Selection())
    assert (choice.processes, choice.whole_jobs) == ([each.id for each in processes[1:]], ["4"])


def test_whole_service_stays_for_a_live_client_and_nothing_else_of_the_job():
    nodes = {
        "n1": [process(10, job="5"), process(11, 10), process(12, job="5")],
        "n2": [process(20, job="5"), process(21, job="5"), process(22, job="4")],
        "n3": [process(30, job="4")],
    }
    service = [("n2", 70, "n1", 10), ("n2", 20, "n1", 10), ("n2", 20, "n3", 30), ("n2", 22, "n1", 10)]
    ring = [("n1", 12, "n2", 21), ("n2", 21, "n1", 12)]

    rules, asked = fates(nodes, service + ring, {"client": CLIENT})

    why = "in use by process 70 (python3) of job 6 on n2"
    assert (rules, asked) == ({10: why, 11: why, 20: why, 30: why, 12: "", 21: "", 22: ""}, {"n2"})


def test_overruled_service_goes_on_all_nodes_unless_something_that_stays_needs_it():
    def staying(client_job, links=(), **variables):
        nodes = {"n1": [process(10, job="5")], "n3": [process(30, job=client_job)]}
        links = [("n2", 70, "n1", 10), ("n3", 30, "n1", 10), *links]
        rules, _ = fates(nodes, links, {"client": CLIENT}, overrule=Overrule(["in use"], ["5"]), **variables)
        return [pid for pid, rule in rules.items() if rule]

    assert staying("5") == []
    assert staying("5", reaper_spare="pid == `30`") == staying("4", [("n2", 71, "n3", 30)]) == [10, 30]


def test_mesh_of_leftovers_goes_and_no_node_is_asked():
    nodes = {f"n{number}": [process(number * 10, job="5")] for number in (1, 2, 3)}
    mesh = [(f"n{one}", one * 10, f"n{other}", other * 10) for one in (1, 2, 3) for other in (1, 2, 3) if one != other]
    assert fates(nodes, mesh, busy=nodes) == ({10: "", 20: "", 30: ""}, set())


@pytest.mark.parametrize(
    ("host", "answer", "owner_is_busy", "stays"),
    [
        ("n2", None, False, True),
        ("n3", None, True, False),
        ("192.0.2.1", None, True, True),
        ("192.0.2.1", None, False, False),
        ("n2", {"client": None}, False, True),
        ("n2", {"client": None, "uptime": 10}, False, False),
        ("n2", {"client": None, "uptime": 10, "has_other_networks": True}, False, True),
        ("n2", {"client": {**CLIENT, "job": ""}}, False, True),
        ("n2", {"client": {**CLIENT, "job": "", "is_the_systems": True}}, True, False),
        ("n2", {"client": {**CLIENT, "job": "", "is_a_persons": True}}, False, False),
        ("n2", {"client": {**CLIENT, "job": "", "is_a_persons": True}}, True, True),
    ],
)
def test_client_counts_by_what_is_known_of_it_and_of_its_host(host, answer, owner_is_busy, stays):
    jobs = [job("7", "PENDING", uid=ALICE)] * owner_is_busy
    rules, _ = fates({"n1": [process(10, job="5")]}, [(host, 70, "n1", 10)], answer, jobs=jobs)
    assert bool(rules[10]) == stays


def test_client_of_a_live_jobs_server_goes_unless_that_node_was_not_judged():
    nodes, links = {"n1": [process(10, job="5")]}, [("n1", 10, "n2", 70)]
    assert fates(nodes, links) == ({10: ""}, set())
    assert "n2, which this run has not judged" in fates(nodes, links, unjudged=["n2"])[0][10]
    assert fates(nodes, links, unjudged=["n2"], busy=())[0][10] == ""


@pytest.mark.parametrize(("unjudged", "stays"), [(["n2"], True), ([], False)])
def test_unknown_address_may_be_that_of_a_node_that_was_not_judged(unjudged, stays):
    rules, _ = fates({"n1": [process(10, job="5")]}, [("n1", 10, "10.9.0.2", 70)], unjudged=unjudged, jobs=[job("7")])
    assert bool(rules[10]) == stays


@pytest.mark.parametrize(("host", "stays"), [("n2", True), ("n3", False), ("192.0.2.1", True)])
def test_client_that_connects_during_the_grace_counts_unless_its_host_is_known_to_be_idle(host, stays):
    rules, _ = fates({"n1": [process(10, job="5")]}, [("n3", 30, "n1", 10)], late=[(host, 70, "n1", 10)])
    assert bool(rules[10]) == stays


def test_local_client_keeps_the_servers_workers_but_a_live_server_keeps_no_client():
    uses = {pid: [(f"tcp:{pid}", "far")] for pid in (11, 12, 13, 20)}
    holders = {(f"tcp:{pid}", "far"): [server] for pid, server in ((11, 10), (12, 10), (20, 10), (13, 20))}
    processes = [process(20, job="6"), *(process(pid, job="5") for pid in (10, 11, 13)), process(12, job="4")]
    node = Node(
        processes, [job("6")], seen={"connections": Connections(uses, holders)}, facts={"remote_use": RemoteUse()}
    )
    assert node.words == {20: "live", 10: "spared", 11: "spared", 12: "leftover", 13: "leftover"}
    assert node.verdicts[11].rule == "in use by process 20 (work) of job 6"
