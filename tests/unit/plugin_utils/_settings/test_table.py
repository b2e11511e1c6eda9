import contextlib

import pytest

from plugins.module_utils._errors import ReaperError
from plugins.plugin_utils._settings import table


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("kill_strays", "false", False),
        ("kill_strays", " Yes\r\n", True),
        ("grace", "30", 30),
        ("grace", "2 min", 120),
        ("grace", "", 30),
        ("users", "alice, bob", ["alice", "bob"]),
        ("users", "['alice', 'bob']", ["alice", "bob"]),
        ("users", "alice bob", ["alice", "bob"]),
        ("users", ["ann lee", "bob,carol", 7], ["ann lee", "bob", "carol", "7"]),
        ("users", '"ann lee", bob', ["ann lee", "bob"]),
        ("users", "['ann lee']", ["ann lee"]),
        ("job_ids", 12, ["12"]),
        ("job_ids", "8[1].head\r\n18_1", ["8[1].head", "18_1"]),
        ("scheduler", "Slurm ", "slurm"),
        ("drain_on", "", []),
        ("drain_on", "None", []),
        ("max_drains", 5, "5"),
        ("spare", "contains(command, 'a, b')\r\nage < `60`", ["contains(command, 'a, b')", "age < `60`"]),
        (
            "spare",
            "contains(['x', 'y'], user) || details.threads > `9`",
            ["contains(['x', 'y'], user) || details.threads > `9`"],
        ),
        ("shared_servers", '["^a b", "c"]', ["^a b", "c"]),
    ],
)
def test_takes_what_a_survey_or_the_command_line_gives(name, given, meant):
    assert getattr(table.parse({f"reaper_{name}": given}), name) == (tuple(meant) if isinstance(meant, list) else meant)


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("grase", 1, "did you mean reaper_grace"),
        ("kill_strays", "maybe", "'maybe' is not true or false"),
        ("grace", -1, "is not a time"),
        ("grace", "nan", "is not a time"),
        ("job_ids", "1;$(reboot)", "is not a job's id"),
        ("job_ids", " , ", "is not a list"),
        ("users", "'', ", "is not a list"),
        ("users", "'ann lee", "is not a user's name"),
        ("users", {"alice": 1}, "is not a list"),
        ("match", "(", "regular expression"),
        ("drain_on", "survivor", "one of survivors"),
        ("max_drains", "110%", "percentage"),
        ("scheduler", "none", "must name the jobs"),
        ("scheduler_host", "-oProxyCommand=x", "host's name"),
        ("spare", "user ==", "not JMESPath"),
        ("spare", "has(command)", "Unknown function"),
        ("spare", "usr == 'alice'", "reads 'usr'"),
        ("spare", 'user == "alice"', "single quotes"),
    ],
)
def test_bad_value_is_refused_with_its_name_and_cause(name, given, cause):
    with pytest.raises(ReaperError, match=f"reaper_{name}.*{cause}"):
        table.parse({f"reaper_{name}": given})


def test_nodes_of_two_clusters_cannot_share_a_run():
    profiles = {host: table.parse({"reaper_scheduler_host": host}) for host in ("a", "b")}
    with pytest.raises(ReaperError, match="reaper_scheduler_host is 'a' on a and 'b' on b"):
        table.check_agreement(profiles)


@pytest.mark.parametrize("name", table.ABOUT)
def test_no_value_gives_a_raw_error(name):
    numbers = [float("nan"), float("inf"), -1, 10**400, "9" * 5000, "²", "٣"]
    patterns = ["a{99999999999}", "(" * 3000 + "a" + ")" * 3000, "(?au)a", '["a", ' + "[" * 100_000, "!" * 3000 + "pid"]
    expressions = ["ceil(`1e999`)", "gpus[::0]", "pid" + " || pid" * 3000, "gpus[" + "9" * 5000 + "]"]
    for value in [*numbers, *patterns, *expressions, "a\0", "\udcff", b"a", True, [None], [[1]], [{}], {"a": 1}]:
        with contextlib.suppress(ReaperError):
            table.parse({f"reaper_{name}": value})
