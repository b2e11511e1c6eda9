"""What the role awx asks of AWX. A stand-in for awx.awx notes each call, and answers queries from a file."""

import json
import os
import subprocess

import pytest
import yaml

from tests.lab.kit import CHECKOUT, NEWEST

ACTION = """
import json, os
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open(os.environ["HOME"] + "/calls", "a") as file:
            print(json.dumps([self._task.action.split(".")[-1], self._task.args]), file=file)
        return {"status": "successful", "id": self._task.args.get("name")}
"""
LOOKUP = """
import json, os
from ansible.plugins.lookup import LookupBase

class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        with open(os.environ["HOME"] + "/state") as file:
            return json.load(file).get(terms[0], [])
"""
SITE = {"repository": "git://git/r", "image": "ee:1", "login_node": "login", "ssh_user": "bob", "ssh_key_file": "~/key"}
NAMES = ("reaper audit", "reaper cleanup", "reaper cleanup of approved jobs", "reaper history")
OWN_QUESTION = {"variable": "reaper_settle", "default": "9"}


@pytest.fixture
def configure(tmp_path):
    plugins = tmp_path / "ansible_collections/awx/awx/plugins"
    modules = [name.split(".")[-1] for name in yaml.safe_load((CHECKOUT / ".ansible-lint").read_text())["mock_modules"]]
    for path, code in {"lookup/controller_api": LOOKUP, **{f"action/{name}": ACTION for name in modules}}.items():
        (plugins / path).parent.mkdir(parents=True, exist_ok=True)
        (plugins / f"{path}.py").write_text(code)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)

    def run(playbook, variables, state, collections):
        """Return the output, and each call by its module and name."""
        (tmp_path / "state").write_text(json.dumps({"organizations": [{"id": 1}], **state}))
        (tmp_path / "calls").write_text("")
        env = {"HOME": str(tmp_path), "PATH": f"{NEWEST}/bin:{os.environ['PATH']}", "LANG": "C.UTF-8"}
        env["ANSIBLE_COLLECTIONS_PATH"] = ":".join(map(str, collections))
        argv = ["ansible-playbook", playbook, "-e", json.dumps(variables)]
        result = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        calls = {}
        for module, options in map(json.loads, (tmp_path / "calls").read_text().splitlines()):
            calls.setdefault((module, options.get("name", options.get("identifier"))), {}).update(options)
        assert (result.returncode == 0) == bool(calls), result.stdout + result.stderr
        return result.stdout + result.stderr, calls

    return run


def test_new_awx_gets_no_survey_default_and_no_sync_that_erases_or_blocks(configure, kit, tmp_path):
    site = {**SITE, "host_key": "login ssh-ed25519 AAAA", "notify": "json://hook"}
    _, calls = configure("hpcops.reaper.awx", {"reaper_awx": site}, {}, [tmp_path, kit.collections])

    source = calls["inventory_source", "scheduler"]
    assert (source["overwrite_vars"], source["update_on_launch"]) == (False, False)
    assert (CHECKOUT / source["source_path"]).exists()
    assert calls["inventory", "cluster"]["variables"]["reaper_history_host"] == "login"
    templates = [options for (module, _), options in calls.items() if module == "job_template"]
    assert [each["extra_vars"] for each in templates] == [{}, {}, {"reaper_only_approved": True}, {}, {}]
    assert all(int(each["timeout"]) and (CHECKOUT / each["playbook"]).exists() for each in templates)
    questions = [question for each in templates for question in each.get("survey_spec", {}).get("spec", [])]
    assert (len(questions), [each for each in questions if "default" in each]) == (12, [])
    assert calls["job_template", "reaper approval request"]["credentials"] == ["reaper nodes", "reaper notices"]
    assert calls["schedule", "reaper every 10 minutes"]["enabled"] is False
    assert calls["workflow_job_template_node", "request"]["failure_nodes"] == ["approval"]


def test_example_mends_what_the_released_one_made_and_keeps_the_operators_changes(configure, tmp_path):
    template = {"timeout": 0, "related": {"survey_spec": "survey"}, "summary_fields": {"credentials": [{"id": 7}]}}
    old = [{"variable": "reaper_users", "default": ""}, {"variable": "reaper_grace", "default": "30"}]
    state = {
        "inventories": [{"variables": "", "total_hosts": 3}],
        "inventory_sources": [{"overwrite_vars": True, "summary_fields": {"inventory": {"name": "cluster"}}}],
        "job_templates": [{**template, "name": name, "timeout": 77 * (name == NAMES[0])} for name in NAMES],
        "survey": [{"spec": [*old, OWN_QUESTION]}],
        "schedules": [{"name": "reaper every 10 minutes"}],
    }
    site = {**SITE, "login_node_host_key": "login ssh-ed25519 AAAA"}
    _, calls = configure(CHECKOUT / "examples/awx/configure.yml", site, state, [tmp_path])

    assert calls["inventory_source", "scheduler"]["overwrite_vars"] is False
    assert "variables" not in calls["inventory", "cluster"]
    assert ("schedule", "reaper every 10 minutes") not in calls
    audit, cleanup = (calls["job_template", name] for name in NAMES[:2])
    assert (set(audit), int(cleanup["timeout"])) == ({"name", "organization", "survey_spec"}, 3600)
    assert cleanup["survey_spec"]["spec"] == [{"variable": "reaper_users"}, {"variable": "reaper_grace"}, OWN_QUESTION]
    request = calls["job_template", "reaper approval request"]
    assert (request["credentials"], request["extra_vars"]["reaper_history_host"]) == ([7], "login")


def test_mistakes_are_named_before_awx_is_asked(configure, kit):
    site = {**SITE, "login_node": "unknown.invalid", "ssh_key_file": "~/key.pub"}
    output, _ = configure("hpcops.reaper.awx", {"reaper_awx": site}, {}, [kit.collections])
    for words in ("host key of unknown.invalid is not known", "is no private key", "needs the collection awx.awx"):
        assert words in output
