"""What the released commit offered and stored still works."""

import json
import os
import re
import subprocess

import jsonschema
import yaml

from plugins.plugin_utils._settings import table
from tests.lab.hosts import wait_for
from tests.lab.kit import NEWEST
from tests.lab.slurm import HOOKED


def installed(kit, path):
    return kit.collections / "ansible_collections/hpcops/reaper" / path


def documentation(kit):
    env = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(kit.collections)}
    argv = [NEWEST / "bin/ansible-doc", "--metadata-dump", "hpcops.reaper"]
    dump = json.loads(subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)
    plugins = {
        (kind, name): (plugin["doc"].get("options") or {}, plugin["return"] or {})
        for kind in ("module", "inventory", "filter")
        for name, plugin in dump["all"][kind].items()
    }
    roles = dump["all"]["role"].items()
    return plugins | {("role", name): (role["entry_points"]["main"]["options"], {}) for name, role in roles}


def members(value, path=""):
    """Return the path and type of everything in a JSON value."""
    if isinstance(value, dict):
        return {each for key, item in value.items() for each in members(item, f"{path}.{key}")} | {path}
    if isinstance(value, list):
        return {each for item in value for each in members(item, f"{path}[]")} | {path}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


def test_every_plugin_role_option_and_documented_return_value_is_still_there(kit, released):
    before, now = documentation(released), documentation(kit)
    assert len(before) == 17
    for plugin, (options, returns) in before.items():
        new_options, new_returns = now[plugin]
        for name, option in options.items():
            new = new_options[name]
            assert [new.get(key) for key in ("type", "default")] == [option.get(key) for key in ("type", "default")]
            assert all(set(option.get(key, ())) <= set(new.get(key, ())) for key in ("choices", "aliases"))
        required = {name for name, option in new_options.items() if option.get("required")}
        assert all(options[name].get("required") for name in required)
        assert all(new_returns[name]["type"] == value["type"] for name, value in returns.items())
    playbooks = installed(released, "playbooks").glob("*.yml")
    assert [each.name for each in playbooks if not installed(kit, f"playbooks/{each.name}").exists()] == []


def test_every_variable_keeps_its_default(kit, released):
    def defaults(collection):
        rows = re.findall(
            r"^\| `(reaper_\w+)`.*?\| (.*?) \|", installed(collection, "docs/variables.md").read_text(), re.M
        )
        return dict(rows)

    variables = yaml.safe_load(installed(released, "roles/scan/meta/argument_specs.yml").read_text())
    assert set(defaults(released)) == set(variables["argument_specs"]["main"]["options"])
    assert defaults(released).items() <= defaults(kit).items()
    assert table.parse(dict.fromkeys(defaults(released))) == table.Settings()


def test_modules_return_all_that_they_did(slurm, kit, released):
    bystander = slurm.bystander(slurm.n1)
    slurm.leave_behind(slurm.n1)
    calls = [
        (slurm.head, "job_info", {}),
        (slurm.head, "node_info", {}),
        (slurm.head, "node_state", {"name": "n1", "state": "drained", "reason": "test"}),
        (slurm.n1, "job_process_info", {"job_ids": "2"}),
        (slurm.n1, "job_process_kill", {"job_ids": "2"}),
        (slurm.n1, "node_hooks", {"scheduler": "slurm", "state": "absent"}),
    ]
    for host, module, options in calls:
        slurm.kit = released
        before = slurm.module(host, module, "--check", **options)
        slurm.kit = kit
        assert "msg" not in before
        assert members(before) - members(slurm.module(host, module, "--check", **options)) == set()
    slurm.assert_untouched(bystander)


def test_new_code_takes_over_the_hooks_memory_and_drains_and_keeps_the_report_and_metrics(slurm, kit, released):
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
    jsonschema.validate(now.report, json.loads(installed(released, "docs/report.schema.json").read_text()))
    assert members(before.report) - members(now.report) == set()
    old_metrics, metrics = (
        re.findall(r"^\w\S+", (each.report_dir / "reaper.prom").read_text(), re.M) for each in (before, now)
    )
    assert set(old_metrics) <= set(metrics)

    for host in frozen:
        host.thaw()
    wait_for(lambda: not any(each.alive for each in frozen.values()), "the survivors to go")
    assert slurm.play("cleanup").report["totals"]["returned"] == 2
    slurm.refresh()
    assert "changed=1" in slurm.play("setup").output
    slurm.finished("setsid -f sleep 7002; sleep 0.2", "-w", "n2")
    assert (slurm.n2.matching("sleep 7002"), slurm.drained()) == ([], {})
    slurm.assert_untouched(bystander)
