"""The first step of a run, on an ansible-core that lacks one private name."""

import ast
import gc

import pytest
from ansible import constants
from ansible.executor.play_iterator import PlayIterator
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader
from ansible.template import Templar
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from plugins.action.step import ActionModule
from plugins.plugin_utils._ansible import process
from plugins.plugin_utils._ansible.internals import NEEDED, OPTIONAL
from plugins.plugin_utils._run.state import Run
from tests.lab.hiding import hide
from tools.reference import ROOT

HOSTS = {"n1": 1, "n2": 2, "n3": 3}  # with their graces
NEEDED_NAMES = [(owner, name) for owner, names in NEEDED.items() for name in names]
OPTIONAL_NAMES = [(owner, name) for owner, (names, _) in OPTIONAL.items() for name in names]


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Return a function that takes the step, and returns its result, its warnings and each host's grace."""
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    monkeypatch.setattr(gc, "freeze", lambda: None)
    source = tmp_path / "hosts"
    source.write_text("".join(f"{host} reaper_grace={grace}\n" for host, grace in HOSTS.items()))

    def prepare_(owner, names, fanout="ansible"):
        loader, context, warnings = DataLoader(), PlayContext(), []
        inventory = InventoryManager(loader, [str(source)])
        manager = VariableManager(loader, inventory)
        tasks = [{"debug": {"name": "prepare"}, "run_once": True, "connection": "ssh"}]
        written = {"hosts": "all", "gather_facts": False, "vars": {"reaper_fanout": fanout}, "tasks": tasks}
        play = Play.load(written, variable_manager=manager, loader=loader)
        iterator = PlayIterator(inventory, play, context, manager, {})  # noqa: F841 - as in a strategy's frame
        task = play.tasks[0].block[0]
        variables = manager.get_vars(play=play, host=inventory.get_host("n1"), task=task)
        variables["ansible_inventory_sources"] = [str(source)]
        action = ActionModule(task, connection_loader.get("local", context), context, loader, Templar(loader))
        monkeypatch.setattr(Display(), "warning", warnings.append)
        hide(owner, names, monkeypatch.setattr)
        result = action.run(task_vars=variables)
        hosts = Run(process.private_directory()).hosts.all()
        return result, warnings, {name: host.settings.grace for name, host in hosts.items()}

    return prepare_


@pytest.mark.parametrize("fanout", ["ansible", "clustershell"])
def test_nothing_is_said_when_nothing_is_missing(prepare, fanout):
    assert prepare("task", [], fanout)[1:] == ([], HOSTS)


@pytest.mark.parametrize(("owner", "name"), NEEDED_NAMES)
def test_run_does_not_begin_without_a_name_that_it_needs(prepare, owner, name):
    result, _, graces = prepare(owner, [name])
    assert (result["failed"], graces) == (True, {})
    assert f"lacks {name} in its {owner}, so nothing was changed" in result["msg"]


@pytest.mark.parametrize(("owner", "name"), OPTIONAL_NAMES)
def test_run_warns_and_reads_the_same_settings_without_any_other(prepare, owner, name):
    _, (warning,), graces = prepare(owner, [name])
    assert name in warning
    assert graces == HOSTS


def test_clustershell_is_refused_if_the_logins_cannot_be_read(prepare):
    result, _, graces = prepare("block", ["_get_parent_attribute"], "clustershell")
    assert (result["failed"], graces) == (True, {})
    assert "cannot read logins" in result["msg"]


def test_every_private_name_in_use_is_checked():
    files = (ROOT / "plugins/plugin_utils/_ansible").glob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and not node.attr.startswith("__")]
    of_self = [node for node in attributes if isinstance(node.value, ast.Name) and node.value.id == "self"]
    own = {node.attr for node in of_self if isinstance(node.ctx, ast.Store)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    used = {node.attr for node in attributes if node.attr[0] == "_" and not (node in of_self and node.attr in own)}
    only_before_2_19 = {"_host", "_result"}
    assert used - only_before_2_19 <= {name for _, name in (*NEEDED_NAMES, *OPTIONAL_NAMES)}
