"""A cluster in mid-upgrade: the controller and the nodes have Slurm 26.05, and the head's clients still have 24.11."""

import pytest


@pytest.fixture
def mixed(build):
    return build(version="26.05", clients="24.11")


def test_old_clients_run_jobs_through_the_new_controller(mixed):
    assert mixed.head.run("squeue --version").stdout.split()[1].startswith("24.11.")
    assert mixed.controller_host.run("slurmctld -V").stdout.split()[1].startswith("26.05.")
    mixed.finished("srun true", "-N3")


def test_cleanup_works_with_clients_that_are_older_than_the_controller(mixed):
    bystanders = [mixed.bystander(mixed.n1), mixed.bystander(mixed.n2, "bob")]
    ended, leftovers = mixed.leave_behind(mixed.n1, mixed.n3)

    result = mixed.play("cleanup")

    assert result.status == 0
    assert [result.finding(each)["job"] for each in leftovers] == [ended, ended]
    assert not any(each.alive for each in leftovers)
    mixed.assert_untouched(*bystanders)
