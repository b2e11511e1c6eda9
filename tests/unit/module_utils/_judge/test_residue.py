"""The rules of docs/residue.md, on made-up nodes."""

from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._judge.facts import Facts, JobFact
from plugins.module_utils._judge.item import FILE, PRIVATE_SEGMENT, SEGMENT, SEMAPHORES, TREE, Item
from plugins.module_utils._judge.residue import Outlook, ResidueJudge
from plugins.module_utils._judge.snapshot import Snapshot
from plugins.module_utils._judge.view import NodeView
from plugins.module_utils._policy import Policy
from tests.unit.scenes import NOW, process, rules

ALICE, BOB, ANSWERED = 2001, 2002, 1e9
JOBS = {"1": JobFact("1", "ended"), "2": JobFact("2", "live", "RUNNING", age=1000), "3": JobFact("3", "unlisted")}
LEFTOVER, LOGIN, BOBS = 10, 11, 12
PROCESSES = {
    LEFTOVER: process(LEFTOVER, uid=ALICE, job="1", age=9000),
    LOGIN: process(LOGIN, uid=ALICE, age=3000),
    BOBS: process(BOBS, uid=BOB, age=3000),
}


def verdict(item, pids=(LEFTOVER,), job_owners=(), compute_node=True, processes=PROCESSES, **outlook):
    oldest = dict.fromkeys(job_owners, 1000)
    facts = Facts(JOBS, NOW, "", {ALICE: 1000} if ALICE in oldest else {}, [], compute_node=compute_node)
    facts = facts._replace(oldest_of_all=max(oldest.values(), default=None))
    view = NodeView(Snapshot({pid: processes[pid] for pid in pids}, NOW), facts, rules(Policy("slurm")), {})
    return ResidueJudge(view, Outlook(ANSWERED, [LEFTOVER], **outlook)).judge(item)[0]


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
    released = holders == (LEFTOVER,)
    idle_user = not (job or could_open or has_login) and age >= 600
    ended_job = job == "1" and (released or age >= 600)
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


def test_input_that_a_leftover_held_stays_beside_a_live_job():
    held = item(holders=(LEFTOVER,))
    assert [verdict(each, job_owners=[ALICE]) for each in (held, held._replace(is_input=True))] == [
        "leftover",
        "spared",
    ]


def test_scratch_that_a_command_line_names_stays():
    tree, reader = item(TREE, job="1"), process(20, uid=BOB, command="train --data=/dev/shm/x/set")
    assert (verdict(tree), verdict(tree, [20], processes={20: reader})) == ("leftover", "spared")
