"""Who logs in, how they become root, and whether the scheduler lets them drain."""

import pytest
import yaml

NOPASSWD = "bob ALL=(ALL) NOPASSWD: ALL\n"
TWO = {"n1": "n1", "n2": "n2"}
# Stands in for ssh, sudo and Python. It writes down how it was called, and runs the real one.
SPY = '#!/bin/sh\necho "$(id -un) $MARK $*" | cut -c 1-600 >> /tmp/{name}.log\nexec {program} "$@"\n'


def test_root_needs_no_sudo_and_an_admin_is_told_that_it_is_missing(build, core):
    lab = build(nodes=TWO)
    lab.head.write("/root/.ssh/config", "Host n2\n  User bob\n")  # Ansible does not know who logs in
    bystander = lab.bystander(lab.n1)
    _, (leftover,) = lab.leave_behind(lab.n1)
    defaults = {"ANSIBLE_PIPELINING": "false", "ANSIBLE_PYTHON_INTERPRETER": "auto"}

    for fanout in ("ansible", "clustershell"):
        result = lab.play("cleanup", core=core, env=defaults, reaper_fanout=fanout, ansible_become_exe="/absent/sudo")

        assert [node["detail"] for node in result.report["nodes"]] == [
            "",
            "sudo is not installed; log in as root or install it",
        ]
        assert "discovered Python" not in result.output
    assert not leftover.alive
    lab.assert_untouched(bystander)


def test_clustershell_takes_the_login_from_wherever_ansible_does(build, core):
    lab = build(nodes=TWO)
    lab.head.run("mv /root/.ssh/id_ed25519 /tmp/key")
    lab.head.write("/tmp/ssh", SPY.format(name="ssh", program="ssh"), 0o755)
    for host in lab.hosts.values():
        host.write("/tmp/python", SPY.format(name="python", program="python3"), 0o755)
    for host in lab.nodes:
        host.write("/etc/sudoers.d/bob", NOPASSWD, 0o440)
        host.write("/tmp/sudo", SPY.format(name="sudo", program="sudo"), 0o755)
        host.daemons("/usr/sbin/sshd -p 2222 -o PidFile=none")
        host.signal(lab.sshd(host), "TERM")
    keywords = {"remote_user": "{{ 'bob' if inventory_hostname == 'n2' else 'root' }}", "port": 2222}
    keywords.update(become_exe="/tmp/sudo", become_flags="-H -k", environment={"MARK": "{{ inventory_hostname }}"})
    play = {"hosts": "all", "gather_facts": False, "roles": ["hpcops.reaper.sweep"], **keywords}
    lab.head.write("/tmp/keywords.yml", yaml.dump([play]))
    config = "[defaults]\nremote_user=bob\nremote_port=2222\nprivate_key_file=/tmp/key\n"
    lab.head.write("/tmp/ansible.cfg", f"{config}[privilege_escalation]\nbecome_exe=/tmp/sudo\nbecome_flags=-H -k\n")
    environment = {"ANSIBLE_REMOTE_USER": "bob", "ANSIBLE_REMOTE_PORT": 2222, "ANSIBLE_PRIVATE_KEY_FILE": "/tmp/key"}
    sudo = {"ANSIBLE_BECOME_EXE": "/tmp/sudo", "ANSIBLE_BECOME_FLAGS": "-H -k"}
    options = ["-u", "bob", "--private-key=/tmp/key", "--ssh-common-args=-p 2222", "--ssh-extra-args=-4", "-T", "7"]
    ways = [
        (["audit"], {"ANSIBLE_CONFIG": "/tmp/ansible.cfg"}),
        (["audit"], {**environment, **sudo}),
        (["audit", *options], {**sudo, "ANSIBLE_REMOTE_USER": "nobody", "ANSIBLE_SSH_EXECUTABLE": "/tmp/ssh"}),
        (["/tmp/keywords.yml", "-u", "nobody", "--private-key=/tmp/key"], {}),
    ]

    for number, (args, env) in enumerate(ways, 1):
        variables = {"reaper_fanout": "clustershell", "ansible_python_interpreter": "/tmp/python"}
        assert lab.play(*args, env=env, core=core, **variables).outcomes == {"n1": "clean", "n2": "clean"}
        assert lab.n2.path("/tmp/sudo.log").read_text().count("bob  -H -k -n") == number

    calls = lab.head.path("/tmp/ssh.log").read_text().splitlines()
    assert [" -4 " in call and "ConnectTimeout=7" in call for call in calls] == [True, True]
    assert lab.n1.path("/tmp/sudo.log").read_text().count("bob") == len(ways) - 1
    assert "root n2 " in lab.n2.path("/tmp/python.log").read_text()


def test_clustershell_uses_a_later_roles_own_login(build):
    lab = build(nodes=TWO)
    lab.n2.write("/etc/sudoers.d/bob", NOPASSWD, 0o440)
    roles = ["hpcops.reaper.scan", "hpcops.reaper.judge", {"role": "hpcops.reaper.kill", "remote_user": "bob"}]
    lab.head.write("/tmp/play.yml", yaml.dump([{"hosts": "all", "gather_facts": False, "roles": roles}]))
    lab.head.write("/tmp/hosts", f"n1\ntwo ansible_ssh_host={lab.n2.address}\n")
    bystander = lab.bystander(lab.n2)
    _, (leftover,) = lab.leave_behind(lab.n2)

    lab.play("/tmp/play.yml", inventory="/tmp/hosts", reaper_fanout="clustershell")

    assert (leftover.alive, lab.n2.syslog.count("Accepted publickey for bob")) == (False, 1)
    lab.assert_untouched(bystander)


def test_clustershell_refuses_a_login_that_it_cannot_make_and_contacts_no_node(slurm):
    slurm.head.write("/tmp/secret", "opensesame\n")
    refusals = {
        "an ssh password": ["--connection-password-file=/tmp/secret"],
        "a become password": ["--become-password-file=/tmp/secret"],
        "the become user bob": ["--become-user=bob"],
        "the connection local": ["-c", "local"],
    }
    for what, args in refusals.items():
        result = slurm.play("audit", *args, reaper_fanout="clustershell")
        assert result.status != 0
        assert f"clustershell cannot use {what}" in result.output
        assert "opensesame" not in result.output
    assert not any("Accepted" in host.syslog for host in slurm.nodes)


@pytest.mark.every_slurm
def test_admin_who_may_not_drain_is_told_before_any_kill(build):
    lab = build(nodes={"n1": "n1"})
    for host in lab.hosts.values():
        host.write("/etc/sudoers.d/bob", NOPASSWD, 0o440)
    bystander = lab.bystander(lab.n1)
    _, (leftover,) = lab.leave_behind(lab.n1, command="misfit witness leftover")

    result = lab.play("cleanup", user="bob")

    assert result.status != 0
    assert "bob is not root, SlurmUser or a Slurm administrator. Set reaper_scheduler_become" in result.output
    lab.assert_untouched(bystander, leftover)


def test_check_warns_an_admin_who_may_not_drain_and_each_remedy_works(build):
    lab = build(nodes={"n1": "n1"})
    for host in lab.hosts.values():
        host.write("/etc/sudoers.d/bob", NOPASSWD, 0o440)
    bystander = lab.bystander(lab.n1)

    assert "nodes could not be drained" in lab.play("cleanup", "--check", user="bob").output
    assert lab.play("cleanup", "--skip-tags=drain", user="bob").status == 0
    assert lab.play("cleanup", user="bob", reaper_drain_on="none").status == 0
    lab.n1.freeze(lab.n1.start("exec sleep 7001", SLURM_JOB_ID=900))
    lab.play("cleanup", user="bob", reaper_scheduler_become=True)

    assert list(lab.drained()) == ["n1"]
    lab.assert_untouched(bystander)
