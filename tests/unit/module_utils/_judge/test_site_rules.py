import pytest

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge import site_rules
from plugins.module_utils._judge.record import SAMPLE


@pytest.mark.parametrize(
    ("expression", "ending"),
    [
        ("user == 'monitor'", "(cannot be decided without its user)"),
        ("!(user == 'monitor')", "(cannot be decided without its user)"),
        ("user == 'monitor' || name == 'other'", "(cannot be decided without its user)"),
        ("user == 'monitor' || name == 'sample'", "name == 'sample'"),
        ("user == 'monitor' && name == 'other'", None),
        ("name == 'other'", None),
        ("abs(command)", "(it fails on this process)"),
    ],
)
def test_rule_protects_unless_it_is_known_not_to_match(expression, ending):
    rule = site_rules.SiteRules({expression: expression}).protecting(SAMPLE, missing=["user"])
    assert rule.endswith(ending) if ending else rule == ""


@pytest.mark.parametrize(
    "expression",
    [
        "uid == '2001'",
        "job == `12`",
        "name == 'x' && age < '60'",
        "terminal == 'true'",
        "contains(['2001', '2002'], uid)",
        'contains(`["2001"]`, uid)',
        "details.threads > '9'",
        "details.thread > `9`",
    ],
)
def test_rule_that_could_never_match_is_refused(expression):
    with pytest.raises(ReaperError, match=r"compares|details has no"):
        site_rules.check(expression)
