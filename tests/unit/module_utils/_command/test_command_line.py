import pytest

from plugins.module_utils._command import status
from plugins.module_utils._command.main import main
from plugins.module_utils._command.survey import Survey
from plugins.module_utils._judge.record import SAMPLE

CONFIG = {"scheduler_timeout": 60}


def exit_of(*argv):
    with pytest.raises(SystemExit) as stop:
        main(CONFIG, argv)
    return stop.value.code


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "COMMAND"),
        ("kill 1", "invalid choice"),
        ("explain", "PID"),
        ("explain 0", "whole number"),
        ("explain \u00b2", "whole number"),
        ("status --timeout nan", "seconds"),
        ("status --timeout 0", "seconds"),
        ("status --fail-on survivor", "list of survivors"),
        ("status --fail-on ,", "list of survivors"),
        ("cleanup --overrule in_use", "needs --job"),
        ("cleanup --job 7 --overrule service", "list of in_use"),
        ("cleanup --job ,", "jobs' ids"),
        ("cleanup --job 7;8", "jobs' ids"),
        ("cleanup --detach --check", "no option but"),
        ("cleanup --offline", "unrecognized"),
        ("log -n x", "whole number"),
    ],
)
def test_wrong_arguments_are_named_and_look_like_no_verdict(line, complaint, capsys):
    assert exit_of(*line.split()) == 64
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("line", ["", "status", "explain", "cleanup", "log"])
def test_every_command_has_help(line, capsys):
    assert exit_of(*line.split(), "--help") == 0
    assert "--json" in capsys.readouterr().out


def test_status_of_a_crowded_node_is_short_and_says_what_it_left_out():
    processes = [
        {**SAMPLE, "id": f"{pid}:1", "pid": pid, "verdict": "leftover" if pid % 2 else "live"} for pid in range(1000)
    ]
    found = Survey("n1", processes, {"999:1": "state D"}, [], {}, "", [], "")

    lines = status.lines(found, every_process=False)

    assert lines[0].startswith("n1: 1 survivor, 499 leftovers, holding")
    assert lines[3].split()[:4] == ["survivor", "1", "1000", "999"]
    assert lines[-4].endswith("(and 499 more)")
    assert lines[-3] == "and 460 more; --all lists them"
    assert len(status.lines(found, every_process=True)) > 1000
