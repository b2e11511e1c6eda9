"""Makes ansible-core look, to the collection alone, as if it lacked some private names. Ansible still needs them."""

import inspect
import sys

from ansible.executor.play_iterator import PlayIterator
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.task import Task
from ansible.plugins.action import ActionBase
from ansible.vars.manager import VariableManager

# As _ansible/internals.py calls them.
OWNERS = {
    "action": [ActionBase],
    "task": [Task],
    "block": [Block],
    "play": [Play],
    "variable manager": [VariableManager],
    "loader": [DataLoader],
    "strategy": [PlayIterator, Play],
}


def hide(owner, names, patch=setattr):
    get_vars = VariableManager.get_vars

    def without_parameters(*args, **given):
        assert not (_is_called_by_the_collection() and given.keys() & names)
        return get_vars(*args, **given)

    def without_attributes(self, name):
        if name in names and _is_called_by_the_collection():
            raise AttributeError(name)
        return object.__getattribute__(self, name)

    if owner == "get_vars":
        kept = [each for each in inspect.signature(get_vars).parameters.values() if each.name not in names]
        without_parameters.__signature__ = inspect.Signature(kept)
        patch(VariableManager, "get_vars", without_parameters)
        return
    for kind in OWNERS[owner]:
        patch(kind, "__getattribute__", without_attributes)


def _is_called_by_the_collection():
    path = sys._getframe(2).f_code.co_filename
    return "/plugin_utils/" in path or path.endswith("/action/step.py")
