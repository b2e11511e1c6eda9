"""The roles in a site's own plays: each setting means for each host what Ansible says that it means there."""

import re
from pathlib import Path

import pytest
import yaml

from plugins.plugin_utils._ansible.internals import OPTIONAL
from tests.lab import hiding
from tests.lab.kit import NEWEST

STAGES = ("scan", "judge", "kill", "drain", "report")
HOSTS = "[old]\nn1\n[new]\nn2\n"
ORDER = "the roles go in the order scan, judge, kill, drain, report"


def stages(*names, **extras):
    """Return import_role tasks. ``extras`` holds keywords for some of them."""
    return [{"import_role": {"name": f"hpcops.reaper.{name}"}, **extras.get(name, {})} for name in names or STAGES]


def run(lab, tasks=(), *args, hosts=HOSTS, core=None, **keywords):
    lab.head.write("/tmp/hosts", hosts)
    lab.head.write(
        "/tmp/site.yml", yaml.dump([{"hosts": "all", "gather_facts": False, "tasks": list(tasks), **keywords}])
    )
    return lab.play("/tmp/site.yml", *args, inventory="/tmp/hosts", **({"core": core} if core else {}))


def leftover(host, name="sleep", user="alice"):
    """Start a process of an ended job. Any but a ``sleep`` logs its signals."""
    command = "sleep 7001" if name == "sleep" else f"misfit witness {name}"
    host.start(f"exec {command}", user, SLURM_JOB_ID=900)
    return host.find(command)


@pytest.fixture
def core(request, fanout):
    """One fan-out runs on the oldest ansible-core, whose internals differ."""
    return request.getfixturevalue("oldest") if fanout == "clustershell" else None


def test_plays_variables_are_templated_for_each_host_and_outrank_the_inventory(lab, core):
    kept = [leftover(lab.n1, "one"), leftover(lab.n2, "two"), leftover(lab.n2, "bobs", "bob")]
    killed = [leftover(lab.n1), leftover(lab.n2)]
    hosts = HOSTS + "[old:vars]\nword=one\nreaper_users=alice\n[new:vars]\nword=two\nreaper_users=bob\n"
    variables = {"reaper_spare": ["{{ site_spare }}"], "site_spare": "contains(command, '{{ word }}')"}

    result = run(lab, stages(), hosts=hosts, core=core, vars={**variables, "reaper_users": "alice"})

    assert result.status == 0
    assert [each.alive for each in killed] == [False, False]
    lab.assert_untouched(*kept)


def test_variables_of_a_role_or_a_block_hold_from_that_stage_on(lab, core):
    kept = [leftover(lab.n2, name) for name in ("by-scan", "by-judge", "by-block", "by-fact")]
    kept.append(leftover(lab.n2, "bobs", "bob"))
    killed, stray = leftover(lab.n2), lab.n1.start("exec sleep 7002")

    def spare(word):
        return {"reaper_spare": f"contains(command, '{word}')"}

    tasks = [
        *stages("scan", scan={"vars": {**spare("by-scan"), "reaper_stray_min_age": 0}}),
        *stages("judge", judge={"vars": spare("by-judge")}),
        {"set_fact": {"reaper_match": "sleep|by-(scan|judge|block)|bobs"}},
        {
            "block": stages("kill", "drain", "report", kill={"vars": {"reaper_kill_strays": True}}),
            "vars": {**spare("by-block"), "reaper_users": "alice"},
        },
    ]
    result = run(lab, tasks, core=core)

    assert result.status == 0
    assert (killed.alive, stray.alive) == (False, False)
    assert [result.verdict(each) for each in kept[:3]] == ["spared"] * 3
    assert result.report["narrowed"]
    lab.assert_untouched(*kept)


@pytest.mark.parametrize("style", ["import_role", "include_role"])
def test_condition_that_differs_between_hosts_decides_for_each(lab, core, style):
    for chosen, other in ((lab.n1, lab.n2), (lab.n2, lab.n1)):  # Ansible tries a run_once task on the first alone
        killed, kept = leftover(chosen), leftover(other, f"not-{chosen.name}")
        kill = {style: {"name": "hpcops.reaper.kill"}, "when": f"inventory_hostname == '{chosen.name}'"}

        result = run(lab, [*stages("scan", "judge"), kill, *stages("report")], core=core)

        assert (result.status, result.report["mode"]) == (0, "cleanup")
        assert result.outcomes == {chosen.name: "cleaned", other.name: "leftovers"}
        assert not killed.alive
        lab.assert_untouched(kept)
        other.signal(kept, "KILL")


def test_sweep_audits_by_default_and_cleans_the_hosts_that_ask_for_it(lab, core):
    kept, killed = leftover(lab.n1, "audited"), leftover(lab.n2)
    lab.update("n1", "drain", "reaper: job 1: 1 process survived SIGKILL [v1]")
    lab.update("cn3", "drain", "reaper: job 1: 1 process survived SIGKILL [v1]")
    hosts = HOSTS + "n3\n"

    audit = run(lab, hosts=hosts, core=core, roles=["hpcops.reaper.sweep"])
    assert (audit.status, audit.report["mode"], killed.alive, len(lab.drained())) == (0, "audit", True, 2)

    mixed = run(lab, hosts=hosts + "[new:vars]\nreaper_mode=Cleanup\n", core=core, roles=["hpcops.reaper.sweep"])
    assert (mixed.status, mixed.report["mode"]) == (0, "cleanup")
    assert mixed.outcomes == {"n1": "leftovers", "n2": "cleaned", "n3": "clean"}
    assert (killed.alive, list(lab.drained())) == (False, ["n1"])
    lab.assert_untouched(kept)


def test_clean_sweep_has_one_task_for_each_host_and_none_under_clustershell(lab, fanout):
    sweep = {"import_role": {"name": "hpcops.reaper.sweep", "rolespec_validate": False}}
    for result in (run(lab, [sweep], vars={"reaper_mode": "cleanup"}), lab.play("cleanup", inventory="/tmp/hosts")):
        assert result.outcomes == {"n1": "clean", "n2": "clean"}
        assert len(re.findall(r"^\w+: \[n2\b", result.output, re.MULTILINE)) == (fanout == "ansible")


def test_sweep_for_some_hosts_leaves_the_others_alone_or_says_why_it_cannot(lab):
    kept, killed = leftover(lab.n1, "other"), leftover(lab.n2)
    sweep = {"name": "hpcops.reaper.sweep"}
    keywords = {"when": "'new' in group_names", "vars": {"reaper_mode": "cleanup"}}

    refused = run(lab, [{"import_role": sweep, **keywords}])
    assert refused.status != 0
    assert "put the `when` on an include_role" in refused.output
    assert killed.alive

    result = run(lab, [{"include_role": sweep, **keywords}])
    assert (result.status, result.outcomes, killed.alive) == (0, {"n2": "cleaned"}, False)
    lab.assert_untouched(kept)


def test_run_that_kills_or_meant_to_is_no_audit(slurm):
    bystander, killed = slurm.bystander(slurm.n1), leftover(slurm.n1)
    without_drain = run(slurm, stages("scan", "judge", "kill", "report"))
    assert not killed.alive
    slurm.head.write("/tmp/bin/squeue", "#!/bin/sh\nexit 1\n", 0o755)
    slurm.variables["reaper_scheduler_path"] = "/tmp/bin"

    stopped = [slurm.play("cleanup"), run(slurm, stages())]

    assert [each.status != 0 for each in stopped] == [True, True]
    for result in (without_drain, *stopped):
        assert result.report["mode"] == "cleanup"
        assert 'reaper_last_run_ok{mode="cleanup"}' in (result.report_dir / "reaper.prom").read_text()
    assert [slurm.play(*each).report["mode"] for each in (["cleanup", "--check"], ["audit"])] == ["check", "audit"]
    slurm.assert_untouched(bystander)


def test_play_that_cannot_work_is_refused_with_the_remedy_before_any_signal(slurm):
    kept = [leftover(slurm.n1, "first"), leftover(slurm.n2, "second")]
    slurm.variables["reaper_drain_on"] = "scan_failed"
    late_value = {"set_fact": {"reaper_min_uid": "{{ 5000 if 'new' in group_names else 1000 }}"}}
    refusals = [
        (f"the role kill needs the role scan before it; {ORDER}", run(slurm, stages("kill"))),
        (f"the role kill needs the role judge before it; {ORDER}", run(slurm, stages("scan", "kill", "report"))),
        (f"the role report needs the role judge before it; {ORDER}", run(slurm, stages("scan", "report"))),
        ("the role kill comes after the role drain", run(slurm, stages("scan", "judge", "drain", "kill"))),
        ("set strategy: linear", run(slurm, stages(), strategy="free")),
        (f"the role kill needs the role scan before it; {ORDER}", slurm.play("cleanup", "--tags", "kill")),
        ("the playbook audit changes nothing", slurm.play("audit", reaper_mode="cleanup")),
        ("reaper_spare is given to the role drain", run(slurm, stages(drain={"vars": {"reaper_spare": "terminal"}}))),
        (
            "reaper_min_uid is given to the role kill",
            run(slurm, [*stages("scan", "judge"), late_value, *stages("kill")]),
        ),
        ("did you mean reaper_spare?", run(slurm, stages(kill={"vars": {"reaper_spar": "terminal"}}))),
    ]

    assert [message for message, result in refusals if message not in result.output or not result.status] == []
    assert not any("reaper_node_timeout" in result.output for _, result in refusals)
    assert slurm.play("cleanup", "--skip-tags", "kill").outcomes["n1"] == "leftovers"
    assert slurm.drained() == {}
    slurm.assert_untouched(*kept)


def test_survivor_in_one_batch_stops_no_later_batch_and_fails_the_run_at_its_end(lab):
    bystander, frozen, killed = lab.bystander(lab.n2), leftover(lab.n1), leftover(lab.n2)
    lab.n1.freeze(frozen)

    result = run(lab, stages(), serial=1)

    assert result.status != 0
    assert result.outcomes == {"n1": "survivors", "n2": "cleaned"}
    assert result.output.count("NEEDS A PERSON: processes survived SIGKILL on n1") == 1
    assert (killed.alive, list(lab.drained())) == (False, ["n1"])
    lab.assert_untouched(bystander)


def test_imported_playbook_refuses_to_lose_the_settings_beside_an_importer(build, core):
    lab, options = build(nodes={"n1": "n1"}), {"core": core} if core else {}
    protected, leftover = (lab.n1.start(f"exec {each}", SLURM_JOB_ID=900) for each in ("misfit witness", "sleep 7001"))
    lab.head.write("/tmp/top/top.yml", "- import_playbook: ../site/site.yml\n")
    lab.head.write("/tmp/site/site.yml", "- ansible.builtin.import_playbook: hpcops.reaper.cleanup\n")
    lab.head.write("/tmp/site/group_vars/all.yml", "reaper_spare: [\"name == 'misfit'\"]\n")
    lab.head.write("/tmp/site/host_vars/n1.yml", "reaper_users: alice\nreaper_grace: 5\n")  # -e outranks the grace
    lab.head.write("/tmp/inventory/hosts", "n1\n")
    lab.head.run("ln -s ../site/group_vars ../site/host_vars /tmp/inventory")

    in_the_middle = lab.play("/tmp/top/top.yml", **options)
    narrowing = lab.play("/tmp/site/site.yml", reaper_spare=[], **options)
    assert (in_the_middle.status, narrowing.status, leftover.alive) == (2, 2, True)
    assert "reaper_spare is set in group_vars or host_vars of /tmp/site" in in_the_middle.output
    assert "reaper_users is set in group_vars or host_vars of /tmp/site" in narrowing.output

    lab.head.write("/tmp/password", "sesame")
    lab.head.run(f"{NEWEST}/bin/ansible-vault encrypt --vault-password-file /tmp/password /tmp/site/group_vars/all.yml")
    locked = lab.play("/tmp/site/site.yml", **options)
    assert (locked.status, leftover.alive) == (2, True)
    assert "group_vars or host_vars of /tmp/site cannot be read" in locked.output

    opened = ("/tmp/top/top.yml", "--vault-password-file", "/tmp/password")
    assert "reaper_spare is set in group_vars" in lab.play(*opened, **options).output
    assert lab.play(*opened, inventory="/tmp/inventory/hosts", **options).status == 0
    assert not leftover.alive
    lab.assert_untouched(protected)


def test_ansible_that_lacks_private_names_refuses_before_any_signal_or_cleans_the_plain_way(build):
    lab = build(nodes={"n1": "n1", "n2": "n2"})
    protected, killed = leftover(lab.n2, "two"), leftover(lab.n2)
    lab.head.write("/tmp/hosts", "n1\nn2 reaper_spare=\"contains(command, 'two')\"\n")

    def cleanup(hidden):
        # Ansible imports every callback that it finds.
        lines = [f"hide({owner!r}, {set(names)!r})" for owner, names in hidden.items()]
        lines.append("from ansible.plugins.callback import CallbackBase as CallbackModule")
        lab.head.write("/tmp/callbacks/hiding.py", Path(hiding.__file__).read_text() + "\n".join(lines))
        return lab.play("cleanup", inventory="/tmp/hosts", env={"ANSIBLE_CALLBACK_PLUGINS": "/tmp/callbacks"})

    refused = cleanup({"variable manager": ["_inventory"]})
    assert (refused.status, killed.alive) == (2, True)
    assert "lacks _inventory in its variable manager, so nothing was changed" in refused.output

    plain = cleanup({owner: names for owner, (names, _) in OPTIONAL.items()})
    assert (plain.status, killed.alive) == (0, False)
    assert plain.output.count("[WARNING]: ansible-core") == len(OPTIONAL)
    lab.assert_untouched(protected)
