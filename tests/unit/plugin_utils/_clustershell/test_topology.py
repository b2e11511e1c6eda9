import pytest

from plugins.module_utils._errors import ReaperError
from plugins.plugin_utils._clustershell import fanout, topology


def read(tmp_path, text):
    (tmp_path / "topology.conf").write_bytes(text.encode())
    return topology.read(tmp_path / "topology.conf")


def test_pools_share_their_nodes_over_any_number_of_levels(tmp_path):
    chains = read(tmp_path, "\ufeff[routes]\r\nadmin: top\r\n top: gw[1-2]  # a pool\r\ngw[1-2]: n[1-3]\r\n")
    first, second = ("top", "gw1"), ("top", "gw2")
    assert [chains[name] for name in ("top", "n1", "n2", "n3")] == [
        (),
        (first, second),
        (second, first),
        (first, second),
    ]


def test_nodes_of_a_lost_chain_are_dealt_out_among_those_that_share_no_gateway_with_it(tmp_path):
    chains = read(tmp_path, "[routes]\nadmin: top[1-2]\ntop[1-2]: gw[1-3]\ngw[1-3]: n1\n")["n1"]
    assert (len(set(chains)), topology.choose(chains, {("top2", "gw2")}, 1)) == (6, ("top1", "gw1"))
    assert [topology.choose(chains, {chains[0]}, turn) for turn in (0, 1)] == [("top2", "gw2"), ("top2", "gw3")]
    assert topology.choose(chains, chains, 3) == chains[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no .routes"),
        ("[routes]\na: b\nb: a", "circle"),
        ("[routes]\na: n[1", "bracket"),
        ("[routes]\ng!g: n1", "matches no host"),
        ("[routes]\ng: 'n1'", "remove the quotes"),
        ("[routes]\ng:", "matches no host"),
        ("[routes]\n@none: n1", ""),
    ],
)
def test_bad_topology_is_refused(tmp_path, text, cause):
    with pytest.raises(ReaperError, match=f"reaper_topology: .*{cause}"):
        read(tmp_path, text)


def test_missing_clustershell_is_named(monkeypatch):
    monkeypatch.setattr(fanout.importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ReaperError, match="needs the Python package ClusterShell"):
        fanout.with_gateways({}, "")
