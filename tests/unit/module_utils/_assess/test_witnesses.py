"""Which job files protect, and which are reported."""

import pytest

from plugins.module_utils._assess import node_facts, witnesses
from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.snapshot import Snapshot
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan.scanner import idle_files
from plugins.module_utils._schedulers import pbs, pbs_presence
from plugins.module_utils._schedulers.base import JobList
from tests.unit.scenes import BOB, NOW, Given, job, process, summary_of

POLICY = Policy("openpbs", stray_min_age=0)
MOM = process(2, uid=0, name="pbs_mom", age=9000, daemon_job="")
LEFTOVER, STRAY, TASK = process(10, job="7.head"), process(10, uid=BOB), process(12, 2, job="7.head")
FINISHED, KEPT = [job("7.head", "COMPLETED")], {"7.head": "first"}


def scan(files, *others, subject=LEFTOVER):
    processes = {each.pid: each for each in (process(1, 0, age=NOW, uid=0), MOM, subject, *others)}
    return Snapshot(processes, NOW, sorted(files), idle_job_files=idle_files(files, processes, POLICY))


def sweep(first, *, listed=(), history=(), later=None, elsewhere=()):
    """Return the verdict on the subject, and what is reported."""

    def finished(job_ids):
        if history is None:
            raise ReaperError("no answer")
        assert job_ids == ["7.head"]
        return JobList(list(history), "root", True)

    summaries, later = [summary_of(each, POLICY) for each in (first, *elsewhere)], later or first
    listing = JobList(list(listed), "root", True, server="head", id_form=pbs.ID_FORM)
    index = witnesses.job_index(listing, summaries, node_facts.witnessed_jobs(summaries, 1000), finished)
    facts = node_facts.from_answer(summaries[0], index, {"n1"})
    verdicts = Assessor(Given(POLICY)).judge(later, facts, {})
    return verdicts[10].verdict, witnesses.outliving(summary_of(later, POLICY), facts)


@pytest.mark.parametrize("source", ["listed", "history"])
def test_file_of_a_finished_job_protects_nothing(source):
    assert sweep(scan(KEPT), **{source: FINISHED}) == ("leftover", {"7.head": "finished"})
    assert sweep(scan(KEPT, subject=STRAY), **{source: FINISHED})[0] == "stray"


@pytest.mark.parametrize("history", [[], None])
def test_file_of_a_job_that_the_history_does_not_vouch_for_still_protects(history):
    assert sweep(scan(KEPT), history=history) == ("unknown", {"7.head": "unlisted"})
    assert sweep(scan(KEPT, subject=STRAY), history=history)[0] == "live"


@pytest.mark.parametrize("task", [TASK, process(12, 2)])
def test_job_that_pbs_mom_may_still_run_is_protected_though_a_finished_job_has_its_number(task):
    assert sweep(scan(KEPT, task), history=FINISHED)[0] == "unknown"
    assert sweep(scan(KEPT), history=FINISHED, elsewhere=[scan(KEPT, task)])[0] == "unknown"
    assert sweep(scan(KEPT, task), listed=FINISHED)[0] == "unknown"


@pytest.mark.parametrize("later", [scan({"7.head": "written again"}), scan(KEPT, TASK)])
def test_rerun_since_the_answer_is_a_witness_again(later):
    assert sweep(scan(KEPT), listed=FINISHED, later=later) == ("unknown", {})


@pytest.mark.parametrize("history", [[], FINISHED])
def test_job_that_ends_during_the_run_is_not_reported(history):
    assert sweep(scan(KEPT), history=history, later=scan({}))[1] == {}


def test_no_other_server_is_asked_about_its_job():
    assert sweep(scan({"8.other": "first"}))[1] == {}


def test_step_daemon_of_an_unlisted_job_is_reported():
    daemon = process(12, uid=0, name="slurmstepd", daemon_job="8.head")
    assert sweep(scan({}, daemon))[1] == {"8.head": "unlisted"}


def test_stamp_changes_when_the_file_is_replaced(tmp_path):
    jobs = tmp_path / "mom_priv/jobs"
    jobs.mkdir(parents=True)
    for name in ("8-1.head.JB", "8-1.head.SC", "new"):
        (jobs / name).touch()
    before = pbs_presence._job_files(str(tmp_path))
    assert (list(before), pbs_presence._job_files(str(tmp_path))) == (["8[1].head"], before)
    (jobs / "new").replace(jobs / "8-1.head.JB")
    assert pbs_presence._job_files(str(tmp_path)) != before
