"""Hosts share the work of finding their variables, and each still gets what Ansible itself would give it."""

import json
import random

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play import Play
from ansible.vars.manager import VariableManager

from plugins.plugin_utils._ansible.host_variables import Resolver

HOSTS = [f"n{number}.example" for number in range(60)]
NAMES = "abcdef"
WATCHED = [*NAMES, "inventory_hostname", "inventory_hostname_short", "group_names"]


@pytest.mark.parametrize("seed", range(8))
def test_shared_variables_are_those_that_ansible_gives_each_host(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)

    def some(share, names=NAMES):
        # Few values, so that one which outranks another is often the very same object.
        return {name: chance.choice([True, False, 1, "text", [seed]]) for name in names if chance.random() < share}

    def write(path, content):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(json.dumps(content))

    groups = {name: {"hosts": dict.fromkeys(chance.sample(HOSTS, 30)), "vars": some(0.4)} for name in ("x", "y")}
    own = {host: some(1, chance.choice(["ab", "abcd"])) for host in HOSTS}
    write("inventory/hosts.yml", {"all": {"hosts": own, "vars": some(0.5), "children": groups}})
    write("inventory/group_vars/x.yml", some(0.3))
    for path in ("inventory/host_vars/{}", "inventory/host_vars/{}.json", "play/host_vars/{}/main.yml"):
        write(path.format(HOSTS[len(path)]), some(1))
    loader = DataLoader()
    loader.set_basedir(str(tmp_path / "play"))
    inventory = InventoryManager(loader, [str(tmp_path / "inventory/hosts.yml")])
    manager = VariableManager(loader, inventory)
    manager._extra_vars = some(0.15)
    for setter in (manager.set_host_facts, manager.set_nonpersistent_facts):
        for host in chance.sample(HOSTS, 5):
            setter(host, some(0.5))
    source = {"hosts": "all", "vars": some(0.15), "tasks": [{"meta": "noop", "vars": some(0.15)}]}
    play = Play.load(source, variable_manager=manager, loader=loader)
    task = play.tasks[0].block[0]
    get_vars, asked = manager.get_vars, []
    monkeypatch.setattr(manager, "get_vars", lambda **given: asked.append(given) or get_vars(**given))
    lists = dict.fromkeys(("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all"), HOSTS)
    resolver = Resolver(task, {**lists, "ansible_inventory_sources": [str(tmp_path / "inventory/hosts.yml")]}, False)

    for host in HOSTS:
        ours, theirs = resolver.of(host), get_vars(play=play, host=inventory.get_host(host), task=task)
        assert [repr(ours.get(name)) for name in WATCHED] == [repr(theirs.get(name)) for name in WATCHED]
    assert len(asked) < len(HOSTS) / 2
