"""A new user follows the README and the quick start, word for word."""

import pytest

from tests.lab import manual

NOPASSWD = "bob ALL=(ALL) NOPASSWD: ALL\n"


@pytest.mark.parametrize("user", ["root", "bob"], ids=["root with no sudo", "admin with sudo"])
def test_readme_and_quick_start_work_as_written(build, user):
    lab = build(version="24.11", nodes={"n1": "n1", "n2": "n2"})
    head = lab.head
    for host in lab.hosts.values():
        assert host.root, "only an overlay's files may be removed"
        if user == "root":
            host.run("rm /usr/bin/sudo")
        else:
            host.write("/etc/sudoers.d/bob", NOPASSWD, 0o440)
    manual.clone(head, "/tmp/clone")
    head.run(f"chown -R {user} /tmp/clone")
    bystander = lab.bystander(lab.n1)

    def follow(directory, commands):
        result = head.run(f"set -e; cd {directory}\n{commands}", user, manual.VIRTUALENV)
        assert "WARNING" not in result.stdout + result.stderr
        return result.stdout

    # The README's other commands are `make demo`, which has its own test, and `make test`.
    first_run, make = (block.text for block in manual.blocks("README.md") if block.language == "sh")
    assert all(line.startswith("make ") for line in make.splitlines())
    _, (leftover,) = lab.leave_behind(lab.n1)
    lab.update("n1", "drain", "reaper: job 1: 1 process survived SIGKILL [v1]")
    assert "1 cleaned, 1 clean" in follow("/tmp/clone", first_run)
    assert (leftover.alive, lab.drained()) == (False, {})

    lab.refresh()
    head.run("scontrol create PartitionName=gpu Nodes=n2")
    _, (leftover,) = lab.leave_behind(lab.n2)
    manual.write_site(head, "reaper", user)
    for block in manual.blocks("docs/quickstart.md"):
        if block.language == "sh" and "systemctl" not in block.text:  # test_systemd.py follows that one
            output = follow("reaper", block.text)
            assert sum(line.startswith("OK") for line in output.splitlines()) == block.text.count("ansible-playbook")
            assert "TASK" not in output
        elif "hosts:" in block.text:
            assert "reaper cleanup of 1 node: 1 clean" in follow("reaper", f"ansible-playbook {block.file}")
    assert not leftover.alive
    head.run("test -s reaper/reports/report.html", user)
    lab.assert_untouched(bystander)
