"""A new user follows the README, the quick start and the page on plays, word for word."""

import re

import pytest

from tests.lab import manual

NOPASSWD = "bob ALL=(ALL) NOPASSWD: ALL\n"


@pytest.mark.parametrize("user", ["root", "bob"], ids=["root with no sudo", "admin with sudo"])
def test_readme_and_quick_start_work_as_written(build, user):
    lab = build(version="24.11")
    head, lab.patience = lab.head, 600  # a block has up to four runs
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
    _, (piloted, other) = lab.leave_behind(lab.n1, lab.n3)
    lab.update("n1", "drain", "reaper: job 1: 1 process survived SIGKILL [v1]")
    assert "2 with leftovers" in follow("/tmp/clone", first_run)

    manual.write_site(head, "reaper", user)
    audit, pilot, hooks = (
        block.text
        for block in manual.blocks("docs/quickstart.md")
        if block.language == "sh" and "systemctl" not in block.text  # test_systemd.py follows that one
    )
    assert "2 with leftovers" in follow("reaper", audit)
    head.run("test -s reaper/reports/report.html", user)
    assert (piloted.alive, other.alive) == (True, True)
    output = follow("reaper", pilot)
    assert re.search("of 2 nodes: 1 cleaned, 1 clean.*1 kill.*of 3 nodes: 1 cleaned, 2 clean", output, re.DOTALL)
    assert (piloted.alive, other.alive, lab.drained(), "TASK" in output) == (False, False, {}, False)
    assert "Epilog=/etc/slurm/epilog.d/*" in follow("reaper", hooks)

    if user == "bob":
        head.run("scontrol create PartitionName=gpu Nodes=n2")
        for block in manual.blocks("docs/plays.md"):
            if block.file:
                head.run(f"cat > reaper/{block.file}", user, stdin=block.text)
                assert "reaper cleanup of 1 node: 1 clean" in follow("reaper", f"ansible-playbook {block.file}")
            else:
                assert len(re.findall("^OK", follow("reaper", block.text), re.MULTILINE)) == 2
    lab.assert_untouched(bystander)
