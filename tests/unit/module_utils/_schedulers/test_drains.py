import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._schedulers import reasons
from plugins.module_utils._schedulers.base import Node
from plugins.module_utils._schedulers.drains import Drains, cap_of
from plugins.plugin_utils._settings import table


class FakeScheduler:
    """A scheduler in memory, for the races that a real one cannot be made to lose."""

    notes_outlive_drains = True

    def __init__(self):
        self.table = {name: Node(name, name, name, [], "", False, False, True) for name in ("n1", "n2", "n3", "n4")}
        self.meanwhile = lambda: None

    def nodes(self):
        return list(self.table.values())

    def set(self, names, reason, drained=True):
        self.table.update({name: self.table[name]._replace(reason=reason, drained=drained) for name in names})

    def drain(self, names, reason):
        self.meanwhile()
        self.set(names, reason)

    def undrain(self, names, note):
        self.set(names, note, drained=False)


def test_run_takes_back_its_drain_when_another_host_filled_the_cap_meanwhile():
    scheduler = FakeScheduler()
    scheduler.meanwhile = lambda: scheduler.set(["n4"], "reaper: scan failed [v1]")
    changes = Drains(scheduler).drain({"n1": "unreachable", "n2": "unreachable"}, "2")
    assert {name: change.outcome for name, change in changes.items()} == {"n1": "drained", "n2": "over_cap"}
    assert [node.name for node in scheduler.nodes() if node.drained] == ["n1", "n4"]


@pytest.mark.parametrize("state", ["drained", "down"])
def test_node_that_somebody_else_took_out_keeps_its_reason(state):
    scheduler = FakeScheduler()
    theirs = scheduler.table["n1"] = scheduler.table["n1"]._replace(reason="DIMM", **{state: True})
    assert Drains(scheduler).drain({"n1": "x"}, "2")["n1"].outcome == "held"
    assert scheduler.table["n1"] == theirs


def test_node_that_an_epilog_drained_again_since_the_scan_is_not_returned():
    scheduler = FakeScheduler()
    scheduler.set(["n1"], "reaper: job 6 [v1]")
    assert Drains(scheduler).undrain({"n1": "reaper: job 5 [v1]"})["n1"].outcome == "held"


@pytest.mark.parametrize("reason", ["reaper: job 5 [v1]and a DIMM", "reaper: job 5 [v2]", "ask reaper: why"])
def test_reason_that_was_added_to_or_is_newer_is_not_ours(reason):
    assert not reasons.is_ours(reason)


@given(st.text(), st.text(st.characters(categories=["L", "N", "P", "Zs"])))
def test_admins_note_comes_back_whole(text, note):
    reason = reasons.compose(text, note)
    assert reasons.is_ours(reason)
    assert reasons.kept_note(reason) == note


@pytest.mark.parametrize(("limit", "size", "cap"), [("10%", 3, 2), ("10 %", 1000, 100), ("0", 9, 0), (" 7", 3, 7)])
def test_cap(limit, size, cap):
    assert cap_of(limit, size) == cap


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("reaper: unkillable: job 5,6, 2 processes (was: a note) [v1]", "survivors"),
        ("reaper: no job: 1 process survived SIGKILL [v1] : Not responding : reboot issued", "survivors"),
        ("reaper: job 5: 2 processes left, kill failed [v1]", "kill_failed"),
        ("reaper: scan failed [v1] : reboot issued : reboot timed out", "scan_failed"),
        ("reaper: unreachable [v1] : bad cable", ""),
        ("reaper: unreachable since Monday [v1]", ""),
        ("reaper: kernel patching [v1] : reboot issued", ""),
    ],
)
def test_only_a_sweeps_own_words_have_a_cause(reason, cause):
    assert reasons.cause_of(reason) == cause


@pytest.mark.parametrize(
    ("reason", "is_a_persons"),
    [
        ("Kill task failed (JobId=7 StepId=batch)", False),
        ("Low RealMemory (reported:900 < 100.00% of configured:1000), Low TmpDisk", False),
        ("gres/gpu count reported lower than configured (3 < 4)", False),
        ("gres/gpu:a100 count too low (1 < 2)", False),
        ("ResumeTimeout reached : Not responding", False),
        ("offlined by hook 'health' due to hook error", False),
        ("Low fan speed", True),
        ("gres/gpu 2 is being replaced", True),
        ("bad DIMM : Not responding", True),
        ("Reboot ASAP", True),
        ("reboot requested : reboot issued : reboot timed out", True),
    ],
)
def test_tells_a_persons_reason_from_the_schedulers_own(reason, is_a_persons):
    assert reasons.is_a_persons(reason) is is_a_persons


def test_sinfos_twenty_characters_tell_the_causes_apart():
    texts = [reasons.about(cause, ["1" * 80, "2" * 80, "3" * 80], 2) for cause in table.DRAIN_CAUSES]
    assert [reasons.cause_of(reasons.compose(text)) for text in texts] == list(table.DRAIN_CAUSES)
    assert [reasons.compose(text)[:20].split(":")[1].strip() for text in texts] == [
        *("unkillable", "kill failed", "unreachable", "scan failed", "GPU held")
    ]
