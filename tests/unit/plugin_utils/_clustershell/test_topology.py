import pytest

from plugins.module_utils._errors import ReaperError
from plugins.plugin_utils._clustershell import fanout, topology


def read(tmp_path, text):
    (tmp_path / "topology.conf").write_bytes(text.encode())
    return topology.read(tmp_path / "topology.conf")


def test_pools_share_their_nodes_over_any_number_of_levels(tmp_path):
    chains = read(tmp_path, "\ufeff[routes]\r\nadmin: top\r\n top: gw[1-2]  # a pool\r\ngw[1-2]: n[1-3]\r\n")
    assert [chains[name] for name in ("top", "n1", "n2", "n3")] == [[], ["top", "gw1"], ["top", "gw2"], ["top", "gw1"]]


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
