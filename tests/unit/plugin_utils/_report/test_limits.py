"""A limit that a node reaches is named in the run's output."""

import itertools
import os
from types import SimpleNamespace

import pytest

from plugins.module_utils._assess.clients import LinkedNode, Matching, Surroundings
from plugins.module_utils._assess.links import MAX_LOOKUPS
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.case import NEWER
from plugins.module_utils._judge.snapshot import Connections, RemoteLink
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan import proc, scanner, summaries
from plugins.plugin_utils._report import limits
from plugins.plugin_utils._run import services
from plugins.plugin_utils._run.state import Run
from plugins.plugin_utils._steps import ending
from tests.unit.scenes import Node, process

POLICY = Policy("slurm")


@pytest.mark.parametrize(
    ("births", "is_named"),
    [
        ([scanner.CHASE_DEPTH], False),
        ([scanner.CHASE_DEPTH + 1], True),
        ([1] * (scanner.CHASE_ROUNDS - 1), False),
        ([1] * scanner.CHASE_ROUNDS, True),
    ],
)
def test_scan_that_births_outrun_says_so(monkeypatch, births, is_named):
    counter = itertools.accumulate(itertools.chain(births, itertools.repeat(0)), initial=os.getpid())
    monkeypatch.setattr(proc, "newest_pid", counter.__next__)
    summary = summaries.summarize(scanner.Scanner(POLICY).scan(brief=True), POLICY)
    assert ["on n1, processes were born faster" in each for each in limits.of_scans({"n1": summary})] == [
        True
    ] * is_named


def test_limit_on_families_is_named_where_a_process_was_spared_as_too_new(tmp_path):
    run, full = Run(tmp_path), {"jobs": [{"families": list(range(proc.MAX_FAMILIES))}]}
    run.summaries.put({"n1": full, "n2": full, "n3": {"jobs": [{"families": [1]}]}})
    findings = [{"host": "n1", "veto": NEWER}, {"host": "n2", "veto": "login"}, {"host": "n3", "veto": NEWER}]
    (warning,) = limits.of_verdicts(run, findings)
    assert warning.startswith("warning: on n1, a scan notes how 8 of")


@pytest.mark.parametrize(("last_is_known", "warnings"), [(False, 1), (True, 0)])
def test_address_that_is_unknown_for_want_of_a_lookup_is_named(tmp_path, last_is_known, warnings):
    peers = [f"peer{number:03}" for number in range(MAX_LOOKUPS + 1)]
    remote = {10: [RemoteLink(digest, peer, True) for digest, peer in enumerate(peers, 1)]}
    node = Node(
        [process(10, job="5")], (), seen={"connections": Connections(remote=remote)}, facts={"remote_use": None}
    )
    around = Surroundings({peers[-1]: "n2"} if last_is_known else {}, {}, ())
    run = Run(tmp_path)
    services._conclude(run, Matching([LinkedNode("n1", node.assessor.links(), node.facts)], around), {})
    assert ["more than 64 addresses" in each for each in limits.of_verdicts(run, [])] == [True] * warnings


@pytest.mark.parametrize(
    ("hosts", "tail"), [(10, "frozen"), (11, "11 hosts need a person, and only 10 fail this task.")]
)
def test_failed_task_says_that_more_hosts_need_a_person(tmp_path, hosts, tail):
    run = Run(tmp_path)
    run.update_status(blamed={f"n{number}": "frozen" for number in range(hosts)})
    with pytest.raises(ReaperError, match=f"^n1: .*{tail}$"):
        ending.blame(SimpleNamespace(run=run, action=SimpleNamespace(host="n1")))
