from types import SimpleNamespace

import pytest

from plugins.plugin_utils._clustershell import fanout
from plugins.plugin_utils._clustershell.logins import Login
from plugins.plugin_utils._clustershell.wire import NO_CODE, Ending

NAMES = [f"n{number}" for number in range(20)]


@pytest.mark.parametrize(
    ("installed", "with_code", "twice"),
    [(NAMES, [], []), ([], NAMES, NAMES[:8]), (NAMES[:15], NAMES[15:], NAMES[15:])],
    ids=["all", "none", "most"],
)
def test_scan_through_a_gateway_carries_the_code_if_a_sample_lacks_it(
    installed, with_code, twice, tmp_path, monkeypatch
):
    monkeypatch.setattr(fanout, "_SAMPLE_TIME", 600)

    class Tree:
        def __init__(self, login, chain, hosts, window, timeout):
            self.names = list(hosts.values())

        def call_all(self, program, by_node, has_code, tell):
            with open(tmp_path / "logins", "a") as logins:
                logins.write("".join(f"{name} " for name in self.names))
            answer, lacks = Ending(b"sent" if has_code else b"installed"), Ending(status=NO_CODE, lacks_code=True)
            tell(([], {name: answer if has_code or name in installed else lacks for name in self.names}))

    monkeypatch.setattr(fanout, "Tree", Tree)
    login = Login("ssh", "", 10, "python3", become=False, sudo="")
    hosts = {name: SimpleNamespace(login=login, address=name, gateways=(("gw",),)) for name in NAMES}
    run = SimpleNamespace(
        settings=SimpleNamespace(window=64),
        status=SimpleNamespace(lost_gateways=()),
        hosts=SimpleNamespace(some=lambda _: hosts),
        summaries=SimpleNamespace(some=lambda _: {}),
    )
    scan = fanout._Round(run, SimpleNamespace(only_scans=True), {name: {} for name in NAMES}, 600, pytest.fail)

    answers = [(name, ending.answer) for _, ended in scan.news() for name, ending in ended.items()]

    assert sorted(answers) == sorted((name, b"sent" if name in with_code else b"installed") for name in NAMES)
    assert sorted((tmp_path / "logins").read_text().split()) == sorted(NAMES + twice)
