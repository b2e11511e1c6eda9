import pytest

from plugins.plugin_utils._clustershell import direct
from plugins.plugin_utils._clustershell.logins import Login
from plugins.plugin_utils._clustershell.wire import Program
from plugins.plugin_utils._run.calls import UNREACHABLE, Fault
from plugins.plugin_utils._run.progress import Progress

# In ssh's place. It takes the host's name for what to do, and runs the node's command on this machine.
SSH = """#!/bin/bash
case ${@: -2:1} in
  refusing) echo "Connection refused" >&2; exit 255;;
  mute) exit 3;;
  buffered) exec > >(sort);;
  hung) exec sleep 600;;
  chatty) printf 'Welcome \\xff'; head -c 200000 /dev/zero; head -c 200000 /dev/zero >&2;;
esac
eval "${@: -1}"
"""


@pytest.fixture
def call(tmp_path):
    (tmp_path / "ssh").write_text(SSH)
    (tmp_path / "ssh").chmod(0o755)

    def call(hosts, timeout=120, ssh=tmp_path / "ssh"):
        login = Login(str(ssh), "", 10, "python3", become=False, sudo="")
        calls = {name: direct.Call(login, name, {"command": f"echo {name}", "timeout": 60}) for name in hosts}
        news = direct.call_all(calls, Program("node_check", False, only_scans=False), 2, timeout)
        return {name: ending.result() for _, ended in news for name, ending in ended.items()}

    return call


def test_each_node_gets_its_own_options_and_its_own_fault(call):
    results = call(["n1", "refusing", "chatty", "mute", "n2"])
    assert [results[name]["output"] for name in ("n1", "chatty", "n2")] == ["n1", "chatty", "n2"]
    assert results["refusing"] == Fault("Connection refused", UNREACHABLE)
    assert results["mute"] == Fault("it exited with status 3 and no answer")


def test_node_whose_request_for_the_code_is_held_back_gets_it_all_the_same(call, monkeypatch):
    monkeypatch.setattr(direct, "_PATIENCE", 0)
    assert call(["buffered"])["buffered"]["output"] == "buffered"


def test_hung_node_and_missing_ssh_are_named(call):
    assert call(["hung"], timeout=0.1) == {"hung": Fault("no answer within 0.1 s")}
    assert "ssh could not be started" in call(["n1"], ssh="/absent/ssh")["n1"].message


def test_progress_comes_only_in_a_long_step_and_names_the_slow_nodes():
    lines = []
    progress = Progress("scan", lines.append, iter([0, 0, 0, 4, 6, 7, 20]).__next__)
    progress.expect(4)
    for begun, ended in ((["n1", "n2", "n3"], []), (["n4"], ["n3"]), ([], []), ([], ["n1"]), ([], ["n2", "n4"])):
        progress.update(begun, ended)
    assert lines == ["scan: 1 of 4 nodes done; slow: n[1-2] (6 s)"]
