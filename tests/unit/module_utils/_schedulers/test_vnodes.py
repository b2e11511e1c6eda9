import pytest

from plugins.module_utils._schedulers import openpbs, vnodes
from tests.lab.pbs import RECORDINGS

NOTE = "DIMM B2 replaced last week, ticket 4711"


@pytest.mark.parametrize(
    ("case", "returned"),
    [
        ("long-reason", {"n2": NOTE, "n2[0]": NOTE, "n2[1]": NOTE}),
        ("one-offline-after", {"n2": "admin: socket 1 bad DIMM", "n2[0]": ""}),
    ],
)
def test_released_long_reason_is_lifted_from_the_vnodes_that_it_took_offline(case, returned):
    hosts, parts = (
        (RECORDINGS / f"openpbs/20-faults/vnodes-{name}-json.stdout").read_text()
        for name in ("long-reason-pbsnodes-a", f"{case}-pbsnodes-av")
    )
    groups = openpbs.parse_vnodes(hosts, parts)
    assert [node.reason[:7] for node in openpbs.parse_nodes(hosts, groups) if node.drained] == ["reaper:"]
    assert vnodes.to_return(groups["n2"]) == returned
