"""The rules of docs/residue.md, on made-up nodes."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._assess import residue as assess
from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._judge.decide import decide
from plugins.module_utils._judge.facts import Facts, JobFact, Waiting, facts_from
from plugins.module_utils._judge.item import FILE, PRIVATE_SEGMENT, SEGMENT, SEMAPHORES, TREE, Item
from plugins.module_utils._judge.residue_case import Evidence, ResidueCase
from plugins.module_utils._judge.rules.residue import TABLE
from plugins.module_utils._judge.snapshot import Snapshot
from plugins.module_utils._judge.view import NodeView, Site
from plugins.module_utils._policy import KINDS, Policy
from plugins.module_utils._schedulers import pbs
from plugins.module_utils._schedulers.base import JobList
from tests.soak import residue_simulator
from tests.unit import scenes
from tests.unit.scenes import NOW, process
from tools.reference import ROOT

ALICE, BOB, ANSWERED = 2001, 2002, 1e9
JOBS = {"1": JobFact("1", "ended"), "2": JobFact("2", "live", "RUNNING", age=1000), "3": JobFact("3", "unlisted")}
LEFTOVER, LOGIN, BOBS = 10, 11, 12
PROCESSES = {
    LEFTOVER: process(LEFTOVER, uid=ALICE, job="1", age=9000),
    LOGIN: process(LOGIN, uid=ALICE, age=3000),
    BOBS: process(BOBS, uid=BOB, age=3000),
}


def judged(item, pids=(LEFTOVER,), job_owners=(), compute_node=True, processes=PROCESSES, table=TABLE, **evidence):
    oldest = dict.fromkeys(job_owners, 1000)
    facts = Facts(JOBS, NOW, "", {ALICE: 1000} if ALICE in oldest else {}, [], compute_node=compute_node)
    facts = facts._replace(oldest_of_all=max(oldest.values(), default=None))
    view = NodeView(Snapshot({pid: processes[pid] for pid in pids}, NOW), facts, Site(Policy("slurm"), []), {})
    read = Evidence(view, ANSWERED, False, [LEFTOVER], (), (), {}, {}, Waiting(), {})
    case = ResidueCase([item], read._replace(**evidence))
    decide(case, table)
    return assess.decision_on(case, 0)


def verdict(*args, **more):
    return judged(*args, **more).verdict


def vetoes(*args, **more):
    return {each.rule for each in judged(*args, **more).objections}


def item(form=FILE, age=5000, mode=0o600, **fields):
    return Item("shm", form, "/dev/shm/x", ALICE, mode, ANSWERED - age, **fields)


@settings(max_examples=1500)
@given(
    form=st.sampled_from([FILE, TREE, SEGMENT, PRIVATE_SEGMENT, SEMAPHORES]),
    age=st.sampled_from([-5, 100, 700, 2000, 5000]),
    mode=st.sampled_from([0o700, 0o755]),
    job=st.sampled_from(["", "", "", "1", "1", "2", "3", "4"]),
    holders=st.sampled_from([(), (), (LEFTOVER,), (LEFTOVER,), (LEFTOVER, BOBS), (99,)]),
    doubt=st.sampled_from(["", "", "", "it is a mount point"]),
    has_login=st.booleans(),
    job_owners=st.sets(st.sampled_from([ALICE, BOB])),
)
def test_item_goes_exactly_where_one_of_the_three_rules_holds(
    form, age, mode, job, holders, doubt, has_login, job_owners
):
    could_open = job_owners if mode == 0o755 else job_owners & {ALICE}
    could_change = job_owners & {ALICE} if form == TREE else could_open
    released = holders == (LEFTOVER,)
    idle_user = not (job or could_open or has_login) and age >= 600
    ended_job = job == "1" and (age >= 600 or (released and not has_login and not could_change))
    is_oldest = (not could_open or age > 1060) and (not has_login or age > 3000)
    only_leftovers = released and not job and form in (FILE, PRIVATE_SEGMENT) and is_oldest
    expected = (idle_user or ended_job or only_leftovers) and not doubt and (released or not holders)

    found = verdict(
        item(form, age, mode, job=job, holders=holders, doubt=doubt), [LEFTOVER, BOBS, *[LOGIN] * has_login], job_owners
    )

    assert (found == "leftover") == bool(expected)


def test_nothing_goes_from_a_host_that_is_no_compute_node():
    assert [verdict(each, compute_node=False) for each in (item(), item(holders=(LEFTOVER,)))] == ["spared"] * 2


def test_segment_that_the_kernel_counts_a_user_of_stays():
    assert verdict(item(SEGMENT, is_busy=True)) == "spared"


def test_scratch_of_a_job_that_has_begun_again_or_of_an_array_with_a_live_task_stays():
    tree, task = item(TREE, job="1"), process(20, uid=ALICE, job="2")._replace(alias="1_5")
    assert verdict(tree) == "leftover"
    assert verdict(tree, noted_jobs=["1"]) == "spared"
    assert verdict(tree, [20], processes={20: task}) == "spared"


def test_what_a_live_job_could_have_made_is_live_and_not_merely_spared():
    """Other vetoes would keep these too, but each run would then list them as residue that stays."""
    own, ended = item(age=900), item(TREE, job="1")
    assert [verdict(each, job_owners=[ALICE]) for each in (own, item(TREE, job="2"), ended)] == [
        "live",
        "live",
        "leftover",
    ]
    assert verdict(own._replace(changed=ANSWERED - 5000), job_owners=[ALICE]) == "spared"


def test_input_that_a_leftover_held_stays_beside_a_live_job():
    held = item(holders=(LEFTOVER,))
    assert [verdict(each, job_owners=[ALICE]) for each in (held, held._replace(is_input=True))] == [
        "leftover",
        "spared",
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("job", ["", "1"])
def test_decision_keeps_every_objection_whatever_the_kind_and_the_order_of_the_rows(kind, job):
    thing, path = item(age=5, job=job, holders=(LEFTOVER,))._replace(kind=kind), "/dev/shm/x"
    uses = {"named": {path: BOBS}, "mounted": {path: "so"}, "awaited": Waiting([ALICE]), "site_rules": {path: "rule"}}
    shuffled = [random.Random(1).sample(stage, len(stage)) for stage in TABLE]
    for table in (TABLE, shuffled):
        found = vetoes(thing, [LEFTOVER, BOBS], [ALICE], False, table=table, **uses) - {"may be wanted", "young"}
        assert found == {"named", "mounted", "awaited", "site rule", "no node", "live change"}


@pytest.mark.parametrize("part", ["named", "mounted", "awaited", "site_rules"])
def test_evidence_that_was_not_read_spares(part):
    assert (vetoes(item(job="1")), vetoes(item(job="1"), **{part: None})) == (set(), {"unseen"})


@pytest.mark.parametrize(
    ("waiting", "private", "shared"),
    [
        ({"uid": BOB, "asks_for": "n1"}, "leftover", "spared"),
        ({"uid": BOB, "asks_for": "n2"}, "leftover", "leftover"),
        ({"uid": BOB, "restarts": 1}, "leftover", "leftover"),
        ({"uid": ALICE, "restarts": 1}, "spared", "spared"),
        ({"uid": ALICE}, "leftover", "leftover"),
    ],
)
def test_unclaimed_file_stays_for_a_waiting_job_that_may_open_it(waiting, private, shared):
    job = scenes.job("8", "PENDING")._replace(user=scenes.NAMES[waiting["uid"]], waiting=True, **waiting)
    awaited = JobIndex(JobList([job], "root", True)).awaited(["n1"], {ALICE: "alice"})
    awaited = facts_from(Facts({}, NOW, awaited=awaited).to_plain()).awaited
    things = (item(), item(mode=0o644), item(TREE, mode=0o755, job="1"))
    # The scheduler is asked again before a removal, and the job may be in either answer.
    for both in (awaited, awaited.and_also(Waiting()), Waiting().and_also(awaited)):
        assert [verdict(each, awaited=both) for each in things] == [private, shared, "leftover"]


def test_only_a_tree_that_others_may_write_to_stays_for_their_jobs():
    tree = item(TREE, age=5, mode=0o755, job="1", holders=(LEFTOVER,))
    assert vetoes(tree, job_owners=[BOB]) == set()
    assert vetoes(tree._replace(is_open=True), job_owners=[BOB]) == {"live change"}


@pytest.mark.parametrize(
    ("part", "seen"),
    [
        (scenes.job("8", "PENDING", aliases=["7_0"]), "7"),
        (scenes.job("8", group="7", nodes="n2"), "7"),
        (scenes.job("7[2].head", nodes="n2"), "7.head"),
        (scenes.job("7[2].head", nodes="n2"), "7[].head"),
    ],
)
def test_id_of_an_array_or_a_group_counts_until_its_last_part_ends(part, seen):
    facts = [JobIndex(JobList([each], "root", True)).fact(seen) for each in (part, part._replace(ended=True))]
    assert [each.has_live_part for each in facts] == [True, False]


@pytest.mark.parametrize(
    ("resource", "request_", "hosts"),
    [
        ("select", "1:ncpus=1:host=pb-head+1:ncpus=2:vnode=n2[0]", "pb-head,n2"),
        ("select", "2:ncpus=1:mem=1gb", ""),
        ("nodes", "pb-head:ppn=1+n2.example+2:ib", "pb-head,n2.example"),
    ],
)
def test_waiting_pbs_job_asks_for_the_hosts_that_it_names(resource, request_, hosts):
    jobs = [pbs.job("1", {"job_state": each, f"Resource_List.{resource}": request_}, False, "", None) for each in "QR"]
    assert [each.asks_for for each in jobs] == [hosts, ""]


def test_facts_survive_their_short_form():
    facts = Facts({**JOBS, "4": JobFact("4", "ended", has_live_part=True)}, NOW)
    assert (facts.to_plain()["purged"], facts_from(facts.to_plain()).jobs) == ("1", facts.jobs)


def test_manual_has_each_row_of_the_table_in_its_order():
    text = (ROOT / "docs/residue.md").read_text().partition("## What goes")[2].partition("\n## Scratch")[0]
    rows = re.findall(r"^\| `([a-z ]+)` \| `([a-z]+)` \|", text, re.MULTILINE)
    assert rows == [*((rule.name, rule.verdict) for stage in TABLE for rule in stage), ("unseen", "unknown")]


def test_no_simulated_job_loses_an_item():
    counts, wrong = residue_simulator.tally(range(2000))
    assert wrong == []
    assert counts["residue: removed by a sweep"] > 500
    assert counts["residue: removed by an epilog"] > 20


@pytest.mark.parametrize(
    "name",
    ["no node", "live part", "may be requeued", "held", "named", "mounted", "awaited", "may be wanted", "live change"],
)
def test_simulator_notices_a_missing_veto(name, monkeypatch):
    monkeypatch.setattr(assess, "TABLE", [[rule for rule in stage if rule.name != name] for stage in TABLE])
    assert any(residue_simulator.tally(range(at, at + 100))[1] for at in range(0, 5000, 100))
