"""What only the ClusterShell fan-out has: gateways, and its own ways to fail. Other scenes run under both."""

import re

import pytest
import yaml

from tests.lab.hosts import wait_for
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
    tree.head.write("/tmp/topology.conf", "[routes]\nhead: gw[1-2]\ngw1: n1\ngw2: cn3\n")  # n2 is reached directly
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

    result = tree.play("cleanup", reaper_node_timeout=10)

    assert result.outcomes == {"n1": "unconfirmed", "n2": "unconfirmed", "cn3": "cleaned"}
    assert "the gateway gw1 failed" in result.output
    assert "No route" not in result.output
    assert (behind.alive, other.alive) == (True, False)
    tree.assert_untouched(bystander)


def test_pool_takes_over_from_a_gateway_that_is_dead_or_dies_and_no_kill_is_done_twice(build):
    lab = build(nodes={"n1": "n1"}, others=["gw1", "gw2", "gw3"])
    lab.head.write("/tmp/topology.conf", "[routes]\nhead: gw[1-3]\ngw[1-3]: n1\n")
    lab.variables.update(reaper_fanout="clustershell", reaper_topology="/tmp/topology.conf", reaper_grace=100)
    for gateway in (lab.gw2, lab.gw3):
        gateway.write("/root/.bashrc", f"PATH={NEWEST}/bin:$PATH\n")
    lab.gw1.signal(lab.sshd(lab.gw1), "TERM")
    bystander, stubborn = lab.bystander(lab.n1), lab.n1.start("trap '' TERM; exec sleep 7001", SLURM_JOB_ID=900)

    run, _ = lab.play_in_background("cleanup")
    wait_for(lambda: "SIGTERM pid" in lab.n1.syslog, "the grace", timeout=90)
    lab.gw2.signal(lab.gw2.find("python3 -m ClusterShell.Gateway"), "KILL")
    wait_for(lambda: f"from {lab.gw3.address}" in lab.n1.syslog, "the third gateway", timeout=60)
    lab.n1.signal(stubborn, "KILL")
    output = run.communicate(timeout=90)[0]

    assert (run.returncode, re.findall(r"the gateway (\w+) failed", output)) == (0, ["gw1", "gw2"]), output
    assert "1 cleaned" in output
    assert lab.n1.syslog.count("SIGTERM pid") == 1
    lab.assert_untouched(bystander)


def test_garbled_and_hung_nodes_behind_a_gateway_are_unconfirmed_and_a_chatty_one_is_fine(tree):
    bystander = tree.bystander(tree.n3)
    _, leftovers = tree.leave_behind(*tree.nodes)
    tree.n1.write("/root/.bashrc", "exec > >(sed 's/.\\{9\\}$/AAAAAAAAA/')\n")
    tree.n2.write("/root/.bashrc", "exec sleep 600\n")
    tree.n3.write("/root/.bashrc", "printf 'Welcome \\xff {{ 7*7 }}'\n")

    result = tree.play("cleanup", reaper_node_timeout=10)

    details = {node["host"]: node["detail"] for node in result.report["nodes"]}
    assert details == {"n1": "its answer was garbled", "n2": "no answer within 10 s", "cn3": ""}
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


def test_one_host_carries_the_playbooks_within_the_limits_and_without_hosts_that_failed_before(slurm, core):
    def hosts_in_recap(result):
        return re.findall(r"^(\S+) +: ok=", result.output, re.MULTILINE)

    slurm.head.write("/tmp/site/hosts", "n1\nn2\nn3\n[all:vars]\nreaper_fanout=clustershell\n")
    slurm.head.write("/tmp/site/host_vars/n2.yml", "reaper_spare: \"contains(command, '{{ inventory_hostname }}')\"")
    kept = [slurm.n2.start("exec misfit witness of-n2", SLURM_JOB_ID=900), slurm.bystander(slurm.n3)]
    first, second, third = (host.start("exec sleep 7001", SLURM_JOB_ID=900) for host in slurm.nodes)

    def play(*args, **variables):
        return slurm.play(*args, inventory="/tmp/site/hosts", core=core, **variables)

    def after_failure_of(host):
        fail = {
            "hosts": "all",
            "gather_facts": False,
            "tasks": [{"fail": {}, "when": f"inventory_hostname == '{host}'"}],
        }
        slurm.head.write("/tmp/site/site.yml", yaml.dump([fail, {"import_playbook": "hpcops.reaper.audit"}]))
        return list(play("/tmp/site/site.yml").outcomes)

    assert (after_failure_of("n1"), after_failure_of("n2")) == (["n2", "n3"], ["n1", "n3"])

    narrowed = play("cleanup", "--limit", "!n1", reaper_limit="n[1,3]")
    assert (narrowed.outcomes, hosts_in_recap(narrowed)) == ({"n3": "cleaned"}, ["n3"])
    assert [each.alive for each in (first, second, third)] == [True, True, False]

    whole = play("cleanup")
    assert (whole.outcomes, hosts_in_recap(whole)) == ({"n1": "cleaned", "n2": "cleaned", "n3": "clean"}, ["n1"])
    slurm.assert_untouched(*kept)
