import datetime

import pytest

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._exemptions import in_force, unpacked
from plugins.plugin_utils._report import report
from plugins.plugin_utils._run.state import Run
from plugins.plugin_utils._settings import table
from tests.generated import sweep
from tests.unit.scenes import Node, process

RULE = "user == 'alice'"


def test_rule_counts_to_the_end_of_its_last_day():
    (item,) = table.parse({"reaper_spare": [{"rule": RULE, "until": datetime.date(2026, 3, 6)}]}).spare
    midnight = datetime.datetime(2026, 3, 7, tzinfo=datetime.timezone.utc).timestamp()
    assert [unpacked(item).has_expired(midnight + shift) for shift in (-1, 0)] == [False, True]


def test_node_itself_drops_a_rule_that_has_expired():
    def verdict(until):
        return Node([process(10, job="7")], reaper_spare=[{"rule": RULE, "until": until, "reason": "thesis"}]).verdicts[
            10
        ]

    assert verdict("2999-01-01").rule == f"reaper_spare: {RULE} (until 2999-01-01; thesis)"
    assert verdict("2020-01-01").verdict == "leftover"


def test_modules_and_surveys_take_the_same_items():
    items = [{"rule": RULE, "reason": "thesis"}, "pid == `1`"]
    survey = '[{"rule": "user == \'alice\'", "reason": "thesis"}, "pid == `1`"]'
    assert in_force(table.parse({"reaper_spare": survey}).spare) == in_force(items)
    assert list(in_force(items).values()) == [RULE, "pid == `1`"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"until": "Friday"},
        {"until": "7d"},
        {"until": None},
        {"until": "2026-02-30"},
        {"untill": "2026-03-06"},
        {"rule": 1},
        {"rule": "usr == 'a'"},
    ],
)
@pytest.mark.parametrize("variable", ["reaper_spare", "reaper_keep_residue"])
def test_bad_item_is_refused(variable, wrong):
    with pytest.raises(ReaperError, match=variable):
        table.parse({variable: [{"rule": RULE, **wrong}]})


def test_summary_names_what_has_expired_and_what_the_hooks_lack(tmp_path):
    sweep(tmp_path, 2)
    run = Run(tmp_path)
    settings = table.parse({"reaper_spare": [{"rule": RULE, "until": "2020-01-01"}, "user == 'bob'"]})
    run.hosts.put({name: host._replace(settings=settings) for name, host in run.hosts.all().items()})
    hooks = {"state": "present", "build": "", "spare": [], "keep_residue": []}
    run.summaries.put({"n00001": {**run.summaries.get("n00001"), "hooks": hooks}})

    assert report.build(run, "ansible-playbook -i c.yml")["advice"] == [
        "the hooks on n00001 may end what this rule protects, because they lack it: reaper_spare: user == 'bob'",
        "to give the hooks the site's rules: ansible-playbook -i c.yml hpcops.reaper.setup",
        f"expired, and protects nothing now: reaper_spare: {RULE} (until 2020-01-01)",
    ]
