"""Every node is found, and every host is matched to its node or said not to be."""

import pytest


@pytest.mark.every_slurm
def test_node_in_no_partition_is_swept_drained_and_returned(slurm):
    slurm.head.run("for each in main hid; do scontrol update PartitionName=$each Nodes=n[1-2]; done")
    assert "cn3" not in slurm.head.run("sinfo --all --Node").stdout
    bystander = slurm.bystander(slurm.n1)
    frozen = slurm.n3.start("exec sleep 7001", SLURM_JOB_ID=900)
    slurm.n3.freeze(frozen)

    assert slurm.play("cleanup").outcomes == {"n1": "clean", "n2": "clean", "cn3": "survivors"}
    assert "Reason=reaper: unkillable: job 900" in slurm.head.run("scontrol show node cn3").stdout

    slurm.n3.thaw()
    assert slurm.play("cleanup").report["totals"]["returned"] == 1
    slurm.assert_untouched(bystander)


def test_host_is_matched_by_its_own_name_and_one_that_is_no_node_is_said_to_be_so(lab):
    addresses = {"rack1-a": lab.n1.address, "login": lab.head.address, "twin": lab.n2.address, "n2": "n2"}
    lab.head.write("/tmp/hosts", "".join(f"{name} ansible_host={address}\n" for name, address in addresses.items()))
    bystander = lab.bystander(lab.n1)
    _, (frozen,) = lab.leave_behind(lab.n1)
    lab.n1.freeze(frozen)

    result = lab.play("cleanup", inventory="/tmp/hosts")

    assert list(lab.drained()) == ["n1"]
    assert [node["host"] for node in result.report["nodes"] if node["unlisted"]] == ["login", "twin"]
    assert "never drained login,twin  the scheduler lists no such node" in result.output
    lab.assert_untouched(bystander)
