"""What the released commits offered and stored still works. Each is installed, and writes its own data."""

import functools
import json
import os
import re
import subprocess

import jsonschema
import pytest
import yaml

from plugins.plugin_utils._settings import table
from tests.lab.hosts import wait_for
from tests.lab.kit import NEWEST
from tests.lab.slurm import HOOKED, REBOOT_PROGRAM
from tools.releases import releases, version_added

NESTED = ("entry_points", "options", "suboptions", "return", "contains")


def each_of(chosen):
    return pytest.mark.parametrize("release", chosen, ids=lambda release: release.commit)


def installed(kit, path):
    return kit.collections / "ansible_collections/hpcops/reaper" / path


@functools.cache
def documentation(kit):
    """Return every plugin, role, option and return value, by its path."""
    env = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(kit.collections)}
    argv = [NEWEST / "bin/ansible-doc", "--metadata-dump", "hpcops.reaper"]
    dump = json.loads(subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)

    def walk(path, entry):
        yield path, entry
        for section in NESTED:
            for name, part in (entry.get(section) or {}).items():
                yield from walk((*path, section, name), part)

    return {
        path: entry
        for kind in dump["all"].keys() - {"keyword"}
        for name, plugin in dump["all"][kind].items()
        for path, entry in walk((kind, name), {**plugin.get("doc", plugin), "return": plugin.get("return")})
    }


def members(value, path=""):
    """Return the path and type of everything in a JSON value."""
    if isinstance(value, dict):
        return {each for key, item in value.items() for each in members(item, f"{path}.{key}")} | {path}
    if isinstance(value, list):
        return {each for item in value for each in members(item, f"{path}[]")} | {path}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


def assert_keeps_the_report_and_metrics(released, before, now):
    jsonschema.validate(now.report, json.loads(installed(released, "docs/report.schema.json").read_text()))
    assert members(before.report) - members(now.report) == set()
    old_metrics, metrics = (
        re.findall(r"^\w\S+", (each.report_dir / "reaper.prom").read_text(), re.M) for each in (before, now)
    )
    assert set(old_metrics) <= set(metrics)


def module_of(collection, lab, *arguments, **options):
    own, lab.kit = lab.kit, collection
    try:
        return lab.module(*arguments, **options)
    finally:
        lab.kit = own


@each_of(releases())
def test_every_plugin_role_option_and_documented_return_value_is_still_there(kit, release):
    before, now = documentation(kit.of(release)), documentation(kit)
    assert len(before) > 200
    assert before.keys() - now.keys() == set()
    for path, old in before.items():
        assert [now[path].get(key) for key in ("type", "default")] == [old.get(key) for key in ("type", "default")], (
            path
        )
        assert all(set(old.get(key, ())) <= set(now[path].get(key, ())) for key in ("choices", "aliases")), path
    required = [path for path, entry in now.items() if entry.get("required") and path[:-2] in before]
    assert [path for path in required if not before.get(path, {}).get("required")] == []
    playbooks = installed(kit.of(release), "playbooks").glob("*.yml")
    assert [each.name for each in playbooks if not installed(kit, f"playbooks/{each.name}").exists()] == []


def test_version_added_is_that_of_the_first_release_that_has_it(kit):
    now = documentation(kit)

    def said(path):
        """A part that says nothing is as old as the whole."""
        return path and (now[path].get("version_added") or said(path[:-2]))

    def real(path):
        return version_added(lambda release: path in documentation(kit.of(release)))

    # A role has its version in its entry point. What ansible-core's own fragments bring has Ansible's versions.
    ours = [path for path, entry in now.items() if entry.get("version_added_collection") != "ansible.builtin"]
    ours = [path for path in ours if path[0] != "role" or len(path) > 2]
    assert {path: f"version_added: {real(path)}" for path in ours if said(path) != real(path)} == {}


@each_of(releases())
def test_every_variable_keeps_its_default(kit, release):
    released = kit.of(release)

    def defaults(collection):
        rows = re.findall(
            r"^\| `(reaper_\w+)`.*?\| (.*?) \|", installed(collection, "docs/variables.md").read_text(), re.M
        )
        return dict(rows)

    variables = yaml.safe_load(installed(released, "roles/scan/meta/argument_specs.yml").read_text())
    assert set(defaults(released)) >= set(variables["argument_specs"]["main"]["options"])
    assert defaults(released).items() <= defaults(kit).items()
    assert table.parse(dict.fromkeys(defaults(released))) == table.Settings()


def test_modules_return_all_that_they_did(slurm, kit):
    bystander = slurm.bystander(slurm.n1)
    slurm.leave_behind(slurm.n1)
    calls = {
        "job_info": ("head", {}),
        "node_info": ("head", {}),
        "node_state": ("head", {"name": "n1", "state": "drained", "reason": "test"}),
        "job_process_info": ("n1", {"job_ids": "2"}),
        "job_process_kill": ("n1", {"job_ids": "2"}),
        "node_hooks": ("n1", {"scheduler": "slurm", "state": "absent"}),
        "job_residue_info": ("n1", {"job_ids": "2"}),
        "job_residue_remove": ("n1", {"job_ids": "2", "kinds": "cgroups"}),
    }

    def returned(collection):
        modules = [name for name in calls if installed(collection, f"plugins/modules/{name}.py").exists()]
        tasks = [
            {f"hpcops.reaper.{name}": options, "delegate_to": host, "register": name, "check_mode": True}
            for name, (host, options) in calls.items()
            if name in modules
        ]
        results = "{{ dict(" + ", ".join(f"{name}={name}" for name in modules) + ") | to_json }}"
        tasks.append({"copy": {"content": results, "dest": "/tmp/results"}})
        slurm.head.write("/tmp/calls.yml", json.dumps([{"hosts": "head", "gather_facts": False, "tasks": tasks}]))
        env = {"ANSIBLE_COLLECTIONS_PATH": collection.collections}
        assert slurm.play("/tmp/calls.yml", inventory="head,", env=env).status == 0
        return members(json.loads(slurm.head.path("/tmp/results").read_text()))

    now = returned(kit)
    for release in releases():
        before = returned(kit.of(release))
        assert (len(before) > 50, before - now) == (True, set()), release.commit
    slurm.assert_untouched(bystander)


def test_first_releases_hooks_memory_and_drains_are_taken_over_and_its_report_and_metrics_kept(slurm, released):
    old = {"env": {"ANSIBLE_COLLECTIONS_PATH": released.collections}}
    assert slurm.play("setup", **old).status == 0
    slurm.configure(**HOOKED)
    bystander = slurm.bystander(slurm.n1, "bob")
    frozen = {}
    for host, collection in ((slurm.n1, old), (slurm.n2, {})):
        parent = host.start("env -i /bin/sleep 7001 & wait", SLURM_JOB_ID=900)
        frozen[host] = host.find("sleep 7001")
        host.freeze(frozen[host])
        slurm.play("cleanup", "--limit", host.name, **collection)
        assert not parent.alive, "only the node's memory now ties the survivor to its job"
    assert slurm.drained() == {
        "n1": "reaper: job 900: 1 process survived SIGKILL [v1]",
        "n2": "reaper: unkillable: job 900, 1 process [v1]",
    }
    assert slurm.n2.run("/etc/slurm/prolog.d/50-reaper-prolog", check=False).returncode == 2

    before, now = slurm.play("cleanup", **old), slurm.play("cleanup")
    assert now.outcomes == before.outcomes == {"n1": "survivors", "n2": "survivors", "cn3": "clean"}
    assert [now.finding(each)["job"] for each in frozen.values()] == ["900", "900"]
    assert_keeps_the_report_and_metrics(released, before, now)

    for host in frozen:
        host.thaw()
    wait_for(lambda: not any(each.alive for each in frozen.values()), "the survivors to go")
    assert slurm.play("cleanup").report["totals"]["returned"] == 2
    slurm.refresh()
    assert "changed=1" in slurm.play("setup").output
    slurm.finished("setsid -f sleep 7002; sleep 0.2", "-w", "n2")
    assert (slurm.n2.matching("sleep 7002"), slurm.drained()) == ([], {})
    slurm.assert_untouched(bystander)


@each_of(releases()[1:])
def test_all_that_a_later_release_stored_is_taken_over(build, kit, release):
    """n1 gets a survivor, n2 a leftover that comes back, and a live job has no process on one of its two nodes."""
    lab, released = build(RebootProgram=REBOOT_PROGRAM, PrologFlags="Alloc"), kit.of(release)
    old = {"env": {"ANSIBLE_COLLECTIONS_PATH": released.collections}}
    assert lab.play("setup", reaper_epilog_dir="/etc/slurm/site.d", **old).status == 0
    lab.configure(**{**HOOKED, "Epilog": "/etc/slurm/site.d/*"})
    lab.submit("exec misfit witness two-nodes", "-N2", "-w", "n2,cn3")
    (bystander,) = wait_for(lambda: lab.n2.matching("misfit wit") + lab.n3.matching("misfit wit"), "the job")
    sister = lab.n3 if bystander.host is lab.n2 else lab.n2
    parent = lab.n1.start("env -i /bin/sleep 7001 & wait", SLURM_JOB_ID=900)
    frozen = lab.n1.find("sleep 7001")
    lab.n1.freeze(frozen)
    lab.play("cleanup", **old)
    assert not parent.alive, "only the node's memory now ties the survivor to its job"

    # The node's memory, the drain's reason, the report and the metrics
    before, now = lab.play("cleanup", **old), lab.play("cleanup")
    assert now.outcomes == before.outcomes == {"n1": "survivors", "n2": "clean", "cn3": "clean"}
    assert (now.finding(frozen)["job"], lab.drained()) == ("900", {"n1": "reaper: unkillable: job 900, 1 process [v1]"})
    assert_keeps_the_report_and_metrics(released, before, now)
    assert {node["hooks"] for node in now.report["nodes"]} == {"stale"}

    # A kill's ticket, and the record of what may come back
    again = "setpriv --reuid=bob --regid=bob --clear-groups env SLURM_JOB_ID=901 sleep 7003"
    lab.n2.start(f"for each in 1 2; do {again}; until [ -e /tmp/again ]; do sleep 0.1; done; done; sleep 999", "root")
    first = lab.n2.find("sleep 7003")
    kill = {"job_ids": "901", "grace": 1, "settle": 5}
    result = module_of(released, lab, lab.n2, "job_process_kill", ticket="t", wait=100, **kill)
    assert ([each["pid"] for each in result["processes"]], first.alive) == ([first.pid], False)
    lab.n2.run("touch /tmp/again")
    second = lab.n2.find("sleep 7003")
    assert lab.module(lab.n2, "job_process_kill", ticket="t", wait=100, **kill)["processes"] == result["processes"]
    assert second.alive
    assert "came back after an earlier kill" in json.dumps(lab.module(lab.n2, "job_process_kill", **kill))

    # The record of the hooks, the command's JSON, and the node's log
    def answers():
        commands = ("status", f"explain {frozen.pid}", "log")
        runs = [lab.n1.run(f"/usr/local/sbin/hpcops-reaper {each} --json", check=False) for each in commands]
        return [each.returncode for each in runs], [json.loads(each.stdout) for each in runs]

    old_statuses, old_answers = answers()
    assert lab.play("setup").status == 0
    assert not lab.n1.path("/etc/slurm/epilog.d/50-reaper-epilog").exists(), "the epilog stays where it was"
    statuses, new_answers = answers()
    assert statuses == old_statuses == [2, 0, 0]
    assert [members(was) - members(new) for was, new in zip(old_answers, new_answers)] == [set()] * 3
    assert [each["pid"] for each in new_answers[2]["events"]] == [each["pid"] for each in old_answers[2]["events"]]
    assert parent.pid in [each["pid"] for each in new_answers[2]["events"]]

    # The old prolog's record of a job keeps a server that this job may use
    script = "setsid -f bash -c 'exec -a ssh-agent sleep 7004'; setsid -f sleep 7005; sleep 1"
    lab.finished(script, "-w", sister.node_name)
    assert (len(sister.matching("ssh-agent 7004")), sister.matching("sleep 7005")) == (1, [])

    # The record of reboots
    request = {"boot_ids": {"n1": lab.n1.run("cat /proc/sys/kernel/random/boot_id").stdout.strip()}}
    assert module_of(released, lab, lab.head, "node_reboot", **request)["nodes"]["n1"]["outcome"] == "requested"
    assert lab.module(lab.head, "node_reboot", **request)["nodes"]["n1"]["outcome"] == "waiting"
    old_history = module_of(released, lab, lab.head, "history_info")
    lab.obey_reboot(lab.n1)
    assert lab.play("cleanup").report["totals"]["returned"] == 1

    # The history has the old events once, and those that the old code left in a node's log
    history = lab.module(lab.head, "history_info")
    assert members(old_history) - members(history) == set()
    kills = [each for each in history["events"] if each["kind"] == "kill" and each["job"] in ("900", "901")]
    assert sorted(each["pid"] for each in kills) == sorted(each.pid for each in (parent, frozen, first, second))
    kept = [{key: each[key] for key in old_history["events"][0]} for each in history["events"]]
    assert [each for each in old_history["events"] if each not in kept] == []
    lab.assert_untouched(bystander)
