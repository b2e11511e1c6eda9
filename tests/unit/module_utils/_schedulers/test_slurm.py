import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._schedulers import slurm

LINE = "22|18_1|N/A|RUNNING|alice|2001|1|1000|9000|n[1-2]||\n"


class Answers:
    """Stands in for a Slurm of another version than the lab's."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def run(self, *argv):
        self.asked.append(argv)
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return answer


def test_reads_an_array_task():
    (job,) = slurm.parse_jobs(LINE, now=1100)
    assert (job.id, job.aliases, job.ended, job.age, job.restarts, job.nodes) == (
        "22",
        ["18_1"],
        False,
        100,
        1,
        "n[1-2]",
    )


@pytest.mark.parametrize("state", ["SUSPENDED", "COMPLETING", "STAGE_OUT", "REQUEUED", "A_STATE_OF_NEXT_YEAR"])
def test_only_a_final_state_ends_a_job(state):
    listing = LINE.replace("RUNNING", state) + LINE.replace("RUNNING", "TIMEOUT")
    assert [job.ended for job in slurm.parse_jobs(listing, now=1100)] == [False, True]


@pytest.mark.parametrize(
    ("states", "with_nodes", "without"),
    [
        ("PENDING REQUEUE_HOLD SPECIAL_EXIT", (True, ""), (True, "")),
        ("RESV_DEL_HOLD REQUEUED REQUEUE_FED EXPEDITING", (False, "n[1-2]"), (True, "")),
        ("COMPLETING STAGE_OUT REVOKED", (False, "n[1-2]"), (False, "")),
        ("RUNNING SUSPENDED CONFIGURING RESIZING STOPPED SIGNALING ? NEXT_YEARS", (False, "n[1-2]"), (False, None)),
    ],
)
def test_where_a_live_job_is_in_each_state_and_under_each_flag(states, with_nodes, without):
    for line in (LINE.replace("RUNNING", state) for state in states.split()):
        jobs = slurm.parse_jobs(line + line.replace("n[1-2]", ""), now=1100)
        assert [(job.waiting, job.nodes) for job in jobs if not job.ended] == [with_nodes, without]


@pytest.mark.parametrize(
    ("reason", "slurmd_began", "order"),
    [
        ("reaper: unreachable [v1]", 2000, "RESUME"),
        ("reaper: unreachable [v1] : Not responding", 500, "RESUME"),
        ("reaper: unreachable [v1] : ResumeTimeout reached", 500, "RESUME"),
        ("Kill task failed", 2000, "RESUME"),
        ("reaper: unreachable [v1]", 500, "UNDRAIN"),
        ("reaper: unreachable [v1] : reboot issued : reboot complete", 2000, "UNDRAIN"),
        ("reaper: kernel patching [v1] : Not responding", 2000, "UNDRAIN"),
    ],
)
def test_only_a_down_that_slurm_has_set_is_cleared(reason, slurmd_began, order):
    record = f"NodeName=n1 \n   Partitions=main \n   SlurmdStartTime={slurmd_began}\n   Reason={reason} [root@1000]\n\n"
    answers = Answers(f"n1\x1fh\x1fa\x1fdown+drain\x1fmain\x1fib\x1f{reason}\x1f\x1e\n", record, "")
    scheduler = slurm.Slurm(answers)
    scheduler.undrain([node.name for node in scheduler.nodes()], "")
    assert answers.asked[-1][-1] == f"State={order}"


def test_start_in_the_future_gives_no_age():
    assert slurm.parse_jobs(LINE, now=900)[0].age is None


@given(st.integers(1, len(LINE) - 1))
def test_listing_that_is_cut_inside_a_line_is_refused(length):
    with pytest.raises(ReaperError):
        slurm.parse_jobs(LINE + LINE[:length], now=0)


@given(st.text(st.characters(exclude_characters="\x1e", exclude_categories=["Cs"])))
def test_no_reason_can_forge_or_hide_a_node(reason):
    listing = "".join(
        f"{name}\x1fh\x1fa\x1fidle+drain\x1fmain*\x1f(null)\x1f{reason}\x1f\x1e\n" for name in ("n1", "n2")
    )
    assert [(node.name, node.drained) for node in slurm.parse_nodes(listing)] == [("n1", True), ("n2", True)]


def test_falls_back_to_state_suffixes_before_21_08():
    refusal = ReaperError("sinfo: error: Invalid job format specification: StateComplete")
    (node,) = slurm.Slurm(Answers(refusal, "n1\x1fh\x1fa\x1fdrained~\x1fmain\x1fib\x1fDIMM\x1f\x1e\n", "")).nodes()
    assert (node.states, node.responding) == (["drain", "powered_down"], False)


def test_asks_for_sluids_from_25_11_and_refuses_a_running_job_without_one():
    config = "ClusterName = c\nPrivateData = none\nSlurmUser = slurm(64030)\nSLURM_VERSION = 26.05.1\n"
    assert slurm.Slurm(Answers(config, LINE, "22|sEKNKTV3WPV500|\n")).jobs().jobs[0].aliases == [
        "18_1",
        "sEKNKTV3WPV500",
    ]
    with pytest.raises(ReaperError, match="no SLUID"):
        slurm.Slurm(Answers(config, LINE, "22|N/A|\n")).jobs()


def config(version, clock=1100):
    settings = f"ClusterName = c\nPrivateData = none\nSlurmUser = slurm(64030)\nSLURM_VERSION = {version}\n"
    return f"Configuration data as of {clock}\n{settings}"


def test_ages_are_by_slurmctlds_clock():
    assert 100 <= slurm.Slurm(Answers(config("24.11.7"), LINE)).jobs().jobs[0].age < 110


def test_stopped_job_that_states_all_omits_before_22_05_is_listed():
    answers = Answers(config("21.08.8"), LINE.replace("RUNNING", "STOPPED"), "")
    assert [(job.id, job.ended) for job in slurm.Slurm(answers).jobs().jobs] == [("22", False)]
    assert ["--states=all" in argv for argv in answers.asked[1:]] == [False, True]


def test_only_this_cluster_of_a_federation_is_asked():
    answers = Answers(config("26.05.1"), "", "", "", "")
    scheduler = slurm.Slurm(answers)
    assert (scheduler.jobs().jobs, scheduler.nodes()) == ([], [])
    assert ["--local" in argv for argv in answers.asked[1:]] == [True] * 4


def test_node_in_no_partition_keeps_its_whole_reason_and_a_cut_record_is_refused():
    listing = (
        "NodeName=n1 CoresPerSocket=1\n   State=IDLE\n   Partitions=main \n\n"
        "NodeName=n2 CoresPerSocket=1\n   NodeAddr=a NodeHostName=h \n   State=IDLE+DRAIN ThreadsPerCore=1\n"
        "   Reason=State=bad [v1] [root@1700000000]\n          second line\n   Comment=x\n\n"
    )
    (node,) = slurm.parse_nodes_in_no_partition(listing)
    assert node[:5] == ("n2", "h", "a", ["idle", "drain"], "State=bad [v1]\\nsecond line")
    with pytest.raises(ReaperError, match="cut off"):
        slurm.parse_nodes_in_no_partition(listing[:-30])
