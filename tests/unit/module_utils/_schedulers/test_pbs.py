"""Both PBS parsers, against recorded output."""

import contextlib
import re
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._schedulers import openpbs as _openpbs
from plugins.module_utils._schedulers import pbs
from plugins.module_utils._schedulers import torque as _torque
from plugins.module_utils._schedulers.base import JobList

RECORDINGS = Path(__file__).parents[3] / "recordings"
SERVER = "pb-head.cluster.example"
LISTINGS = {
    "torque": "torque/02-mixed/qstat-x-t",
    "openpbs": "openpbs/02-mixed/qstat-json-t",
    "release": "openpbs/12-release-client/running-json-t",
}
ODD = sorted(
    str(path.relative_to(RECORDINGS).with_suffix(""))
    for pattern in (
        "*/08-*/name-*.stdout",
        "*/08-*/var-*.stdout",
        "*/12-release*/name-*.stdout",
        "*/12-release*/var-*.stdout",
    )
    for path in RECORDINGS.glob(pattern)
)


def recorded(case):
    return (RECORDINGS / f"{case}.stdout").read_bytes().decode(errors="replace")


def parse(case, text=None):
    text = recorded(case) if text is None else text
    return _torque.parse_jobs(text, now=2e9) if case.startswith("torque") else _openpbs.parse_jobs(text)


def listing_like(case):
    return LISTINGS["release" if "release" in case else case.partition("/")[0]]


def with_job_first(listing, single):
    """Put the job of a one-job document at the head of a listing."""
    if "<Job>" in listing:
        return listing.replace("<Job>", single[single.index("<Job>") : single.rindex("</Data>")] + "<Job>", 1)
    opening = re.search(r'"Jobs":\s*\{\n', listing)[0]
    return listing.replace(opening, opening + single.partition(opening)[2].rstrip().rsplit("\n", 2)[0] + ",\n", 1)


@pytest.mark.parametrize("case", ODD)
def test_odd_job_neither_spoils_nor_forges_nor_hides_another(case):
    listing = listing_like(case)
    (odd,) = parse(case)
    assert (odd.state, odd.ended, odd.user) == ("H", False, "alice")
    assert parse(listing, with_job_first(recorded(listing), recorded(case))) == [odd, *parse(listing)]


@pytest.mark.parametrize(
    ("case", "witness"),
    [
        ("torque/08-odd-characters/all-qstat-x-t", "torque/08-odd-characters/all-qstat-t"),
        ("openpbs/08-odd-characters/all-qstat-json-t", "openpbs/08-odd-characters/all-qselect-T"),
        ("openpbs/12-release-client/all-json", "openpbs/12-release-client/all-qselect"),
    ],
)
def test_queue_full_of_odd_jobs_gives_the_ids_that_a_plain_listing_gives(case, witness):
    expected = re.findall(r"^[0-9]\S+", recorded(witness), re.MULTILINE)
    if "release" in case:  # it was recorded without -t, so it has the array in place of its members
        expected = list(dict.fromkeys(re.sub(r"\[[0-9]+\]", "[]", each) for each in expected))
    assert len(expected) > 10
    assert [job.id for job in parse(case)] == expected


def test_variable_name_that_forges_lines_cannot_end_another_job():
    listing = recorded(LISTINGS["release"])
    lines = ('x":"x"', "}", "},", f'"42.{SERVER}":{{', '"job_state":"F",', '"z":{', '"y')
    forged = "\n".join("    " * depth + line for depth, line in zip((0, 3, 2, 2, 3, 3, 4), lines))
    head, _, tail = listing.rpartition("PBS_O_HOME")
    jobs = {job.id: job for job in parse("openpbs", head + forged + tail)}
    assert set(jobs) == {job.id for job in parse(LISTINGS["release"])}
    assert (jobs[f"42.{SERVER}"].ended, jobs[f"42.{SERVER}"].restarts, jobs[f"42.{SERVER}"].nodes) == (False, 0, None)


@pytest.mark.parametrize("case", LISTINGS.values())
@given(data=st.data())
def test_listing_that_is_cut_anywhere_is_refused(case, data):
    text = recorded(case).rstrip()
    with pytest.raises(ReaperError):
        parse(case, text[: data.draw(st.integers(0, len(text) - 1))])


@pytest.mark.parametrize("case", ["openpbs/10-exiting/qstat-json", "torque/09-exiting/copying-qstat-x"])
def test_job_that_is_copying_its_output_is_live(case):
    assert [job.ended for job in parse(case)] == [False]


@pytest.mark.parametrize(
    ("case", "waiting", "nodes"),
    [
        ("torque/05-requeue/3-requeued", True, ""),
        ("torque/05-requeue/4-second-run", False, "pb-head"),
        ("openpbs/05-requeue/3-requeued", True, ""),
        ("openpbs/05-requeue/4-second-run", False, "pb-head"),
    ],
)
def test_rerun_is_counted(case, waiting, nodes):
    (job,) = parse(case)
    assert (job.restarts, job.waiting, job.nodes) == (1, waiting, nodes)


def test_server_that_drops_the_suffix_still_knows_its_jobs():
    index = JobIndex(
        JobList(parse("torque/10-id-forms/nosuffix-qstat-x"), "root", True, server=SERVER, id_form=pbs.ID_FORM)
    )
    statuses = [index.fact(seen).status for seen in ("60", f"60.{SERVER}", "600", "61.elsewhere")]
    assert statuses == ["live", "live", "ended", "foreign"]


def test_notes_are_read_as_they_were_written():
    (torque,) = _torque.parse_nodes(recorded("torque/04-offline/07-offline-odd-note-after"))
    (openpbs,) = _openpbs.parse_nodes(recorded("openpbs/04-offline/07-offline-odd-note-after"))
    assert (torque.reason, openpbs.reason) == ('a "b" & <c>, d=ü', 'a "b" & <c>, d=ü \\q')
    assert (torque.drained, openpbs.drained) == (True, True)


@pytest.mark.parametrize(
    ("operators", "sees_all"),
    [
        ("ops@login.example", True),
        ("ops@*.example", True),
        ("ops@other", False),
        ("ops@*,-ops@login.example", False),
        ("", False),
    ],
)
def test_operator_sees_all_jobs(monkeypatch, operators, sees_all):
    monkeypatch.setattr(pbs, "caller_name", lambda: "ops")
    monkeypatch.setattr(socket, "getfqdn", lambda: "login.example")
    assert pbs.job_list([], SERVER, {"operators": operators}).sees_all is sees_all


@pytest.mark.parametrize(
    ("server", "sees_own"), [("03-visibility/closed-root-compute-server-json", False), ("14-reaper/idle-server", True)]
)
def test_openpbs_may_hide_even_a_users_own_jobs(server, sees_own, monkeypatch):
    monkeypatch.setattr(_openpbs.time, "time", lambda: 0)  # before the recording, which is then not stale
    answers = iter([recorded(f"openpbs/{server}"), recorded("openpbs/01-empty/qstat-json-t")])
    assert _openpbs.OpenPBS(SimpleNamespace(run=lambda *argv: next(answers))).jobs().sees_own is sees_own


def test_ages_by_a_clock_that_is_not_the_servers_are_never_too_low():
    document = recorded("openpbs/14-reaper/rerun-jobs")
    behind = re.sub(r'("timestamp":\s*)([0-9]+)', lambda stamp: f"{stamp[1]}{int(stamp[2]) - 90}", document)
    true_ages = [job.age for job in _openpbs.parse_jobs(document)]
    ages = [job.age for job in _openpbs.parse_jobs(behind, on_the_server=False)]
    assert [age >= true_age for age, true_age in zip(ages, true_ages)] == [True] * 2


def test_array_member_that_waits_again_has_run_before():
    jobs = [job for job in parse("openpbs/20-faults/requeued-subjob-qstat") if re.search(r"\[[0-9]+\]", job.id)]
    assert {job.restarts for job in jobs if job.waiting} == {1}


@pytest.mark.parametrize("case", [LISTINGS["openpbs"], LISTINGS["release"]])
def test_running_array_is_only_on_its_members_nodes(case):
    jobs = parse(case)
    (array,) = [job for job in jobs if "[]" in job.id]
    index, users = JobIndex(pbs.job_list(jobs, SERVER, {})), {2001: array.user}
    assert (array.state, index.fact(array.id).status) == ("B", "live")
    assert [list(index.oldest_jobs({node}, users)) for node in ("pb-n2", "pb-n3")] == [[2001], []]
    assert "pb-n2" in index.running(2001, array.user)[1]


def test_torque_with_a_suffix_alias_knows_its_purged_jobs():
    index = JobIndex(pbs.job_list([], SERVER, {"job_suffix_alias": "hpc"}))
    statuses = [index.fact(seen).status for seen in ("7.hpc", f"7.{SERVER}.HPC", "7.other.hpc", "7.other")]
    assert statuses == ["ended", "ended", "foreign", "foreign"]


@pytest.mark.parametrize("total", [0, 1])
def test_old_torque_may_print_nothing_only_when_its_server_counts_no_jobs(total):
    server = re.sub("total_jobs = [0-9]+", f"total_jobs = {total}", recorded("torque/14-reaper/idle-server"))
    answers = iter([server, ""])
    scheduler = _torque.Torque(SimpleNamespace(run=lambda *argv: next(answers)))
    with pytest.raises(ReaperError, match="cut off") if total else contextlib.nullcontext():
        assert scheduler.jobs().jobs == []


@pytest.mark.parametrize(("user", "may_drain"), [("bob", True), ("carol", True), ("alice", False), ("eve", False)])
def test_only_a_user_whom_the_server_does_not_name_is_sure_not_to_drain(monkeypatch, user, may_drain):
    monkeypatch.setattr(pbs, "caller_name", lambda: user)
    settings = {"managers": "root@head,bob@elsewhere", "operators": "+carol@*, -eve@*"}
    assert (pbs.why_cannot_drain("head", settings) == "") == may_drain


def history(*cases):
    """Return an OpenPBS that gives these answers, and the list of what it is asked."""
    asked, answers = [], iter(cases)

    def run(*argv, tolerated=0):
        asked.append((argv, tolerated))
        answer = next(answers)
        return recorded(f"openpbs/{answer}") if "/" in answer else answer

    return _openpbs.OpenPBS(SimpleNamespace(run=run)), asked


def test_finished_job_is_believed_only_from_an_answer_that_lacks_no_job():
    scheduler, asked = history("21-history/finished-or-unknown", "21-history/finished")
    assert [job.id for job in scheduler.finished_jobs([f"1.{SERVER}", f"900.{SERVER}"]).jobs] == [f"1.{SERVER}"]
    assert [(argv[5:], tolerated) for argv, tolerated in asked][1] == ((f"1.{SERVER}",), 0)


def test_ended_runs_are_read_from_the_history_and_only_by_the_servers_clock(monkeypatch):
    question = {"users": ["alice"], "nodes": "pb-n2", "seconds": 3600}
    with pytest.raises(ReaperError, match="only on the server's host"):
        history("21-history/server")[0].ended_runs(question)
    monkeypatch.setattr(socket, "getfqdn", lambda: SERVER)
    with pytest.raises(ReaperError, match="job_history_enable is off"):
        history("14-reaper/idle-server")[0].ended_runs(question)
    (run,) = history("21-history/server", f"1.{SERVER}\n", "21-history/finished")[0].ended_runs(question).jobs
    assert (run.user, run.nodes, 3 <= run.age - run.ended_ago < 10) == ("alice", "pb-head,pb-n2", True)
    assert [job.ended_ago for job in parse("openpbs/21-history/finished")] == [None], "a listing may be forged"


def test_torques_completed_job_has_its_times_unless_it_was_rerun():
    listing = recorded(LISTINGS["torque"])
    assert {job.ended for job in parse("torque", listing) if job.ended_ago is not None} == {True}
    rerun = listing.replace("<start_count>1<", "<start_count>2<")
    assert {job.ended_ago for job in parse("torque", rerun)} == {None}
    assert pbs.job_list([], SERVER, {}, now=2e9).clock is None, "this host is not the server"
