"""What only the ClusterShell fan-out has: gateways, and its own ways to fail. Other scenes run under both."""

import pytest

from tests.lab.kit import NEWEST


@pytest.fixture
def tree(build):
    """n1 and n2 behind one gateway, and cn3 behind another."""
    lab = build(others=["gw1", "gw2"])
    lab.head.write("/tmp/topology.conf", "[routes]\nhead: gw[1-2]\ngw1: n[1-2]\ngw2: cn3\n")
    lab.variables.update(reaper_fanout="clustershell", reaper_topology="/tmp/topology.conf")
    for gateway in (lab.gw1, lab.gw2):  # gateways need ClusterShell; compute nodes need nothing
        gateway.write("/root/.bashrc", f"PATH={NEWEST}/bin:$PATH\n")
    return lab


def test_tree_mode_cleans_and_drains_through_the_gateways(tree):
    bystander = tree.bystander(tree.n1)
    _, (first, second, frozen) = tree.leave_behind(*tree.nodes)
    tree.n3.freeze(frozen)

    result = tree.play("cleanup")

    assert result.outcomes == {"n1": "cleaned", "n2": "cleaned", "cn3": "survivors"}
    assert (first.alive, second.alive, list(tree.drained())) == (False, False, ["cn3"])
    for host, gateway in ((tree.n1, tree.gw1), (tree.n3, tree.gw2)):
        assert f"from {gateway.address}" in host.syslog
        assert f"from {tree.head.address}" not in host.syslog
        assert not host.path("/root/.ansible").exists()
    tree.assert_untouched(bystander)


@pytest.mark.parametrize("fault", ["dead", "hung"])
def test_lost_gateway_leaves_only_its_own_nodes_unconfirmed(tree, fault):
    bystander = tree.bystander(tree.n3)
    _, (behind, other) = tree.leave_behind(tree.n1, tree.n3)
    if fault == "dead":
        tree.gw1.crash()
    else:
        tree.gw1.write("/root/.bashrc", "exec sleep 600\n")

    result = tree.play("cleanup", reaper_node_timeout=5)

    assert result.outcomes == {"n1": "unconfirmed", "n2": "unconfirmed", "cn3": "cleaned"}
    assert "the gateway gw1 failed" in result.output
    assert (behind.alive, other.alive) == (True, False)
    tree.assert_untouched(bystander)


def test_garbled_and_hung_nodes_behind_a_gateway_are_unconfirmed_and_a_chatty_one_is_fine(tree):
    bystander = tree.bystander(tree.n3)
    _, leftovers = tree.leave_behind(*tree.nodes)
    tree.n1.write("/root/.bashrc", "exec > >(sed 's/.\\{9\\}$/AAAAAAAAA/')\n")
    tree.n2.write("/root/.bashrc", "exec sleep 600\n")
    tree.n3.write("/root/.bashrc", "printf 'Welcome \\xff {{ 7*7 }}'\n")

    result = tree.play("cleanup", reaper_node_timeout=5)

    details = {node["host"]: node["detail"] for node in result.report["nodes"]}
    assert details == {"n1": "its answer was garbled", "n2": "no answer within 5 s", "cn3": ""}
    assert [each.alive for each in leftovers] == [True, True, False]
    tree.assert_untouched(bystander)


def test_uses_the_inventorys_address_port_user_and_key(slurm):
    _, (leftover,) = slurm.leave_behind(slurm.n1)
    bystander = slurm.bystander(slurm.n1)
    slurm.n1.write("/etc/sudoers.d/bob", "bob ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    slurm.n1.daemons("/usr/sbin/sshd -p 2222 -o PidFile=none")
    slurm.n1.signal(slurm.sshd(slurm.n1), "TERM")
    slurm.head.run("mv /root/.ssh/id_ed25519 '/tmp/my key'")
    login = "ansible_user=bob ansible_ssh_private_key_file='/tmp/my key'"
    slurm.head.write("/tmp/hosts", f"one ansible_host={slurm.n1.address} ansible_port=2222 {login}\nn2 {login}\n")

    result = slurm.play("cleanup", inventory="/tmp/hosts", reaper_fanout="clustershell")

    assert result.outcomes == {"one": "cleaned", "n2": "unconfirmed"}
    assert "sudo" in result.report["nodes"][0]["detail"]
    assert not leftover.alive
    slurm.assert_untouched(bystander)
