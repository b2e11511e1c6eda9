from plugins.module_utils._scan import logins, proc
from tests.unit.scenes import process

ROW = "   {0}: {1} {2} 01 00000000:00000000 02:000AFB2D 00000000     0        0 {0} 2 0000000000000000 20 4 30 10 -1\n"
MAPPED = "0000000000000000FFFF0000"
TABLES = {
    "/proc/net/tcp": ROW.format(7, "0D00470A:0016", "0C00470A:C350") + ROW.format(8, "0D00470A:1B58", "0B00470A:C351"),
    "/proc/net/tcp6": ROW.format(9, f"{MAPPED}0D00470A:0016", f"{MAPPED}0E00470A:C352"),
}


def test_sshds_peer_is_that_of_its_own_connection_and_not_of_a_port_that_it_forwards(monkeypatch):
    held = {10: [7, 8], 20: [9], 30: [7], 40: [9]}
    monkeypatch.setattr(logins, "_text_of", TABLES.get)
    monkeypatch.setattr(proc, "descriptors", lambda pid: ("", "", held[pid], [], []))
    processes = [*(process(pid, name="sshd") for pid in held), process(31, 30, ssh_peer="n2"), process(41, 40, job="5")]

    found = logins.with_peers_from_sockets({each.pid: each for each in processes})

    peers = {pid: each.ssh_peer for pid, each in found.items()}
    assert peers == {10: "10.71.0.12", 20: "10.71.0.14", 40: "10.71.0.14"}, "the child of 30 has told its peer"
