"""The private parts of Ansible that this folder uses, and the check that the running ansible-core still has them.

A run refuses to begin without one that it needs. Without any other, it warns and takes a plainer way.
"""

from __future__ import annotations

import inspect
import traceback
from typing import Any

from ansible import release

from ...module_utils._errors import ReaperError

NEEDED = {
    "action": ("_task", "_templar", "_connection", "_play_context", "_execute_module"),
    "task": ("_parent", "_role", "_uuid"),
    "play": ("_uuid",),
    "variable manager": ("_inventory",),
    "loader": ("_FILE_CACHE",),
}
HOST_CACHES = ("_vars_cache", "_nonpersistent_fact_cache", "_fact_cache")
HOST_LISTS = ("_hosts", "_hosts_all")
# Each with what happens without it.
OPTIONAL = {
    "variable manager": (HOST_CACHES, "each host's variables are worked out separately, which is slower"),
    "get_vars": (HOST_LISTS, "Ansible lists all hosts again for each host, which is slower"),
    "block": (("_get_parent_attribute",), "reaper_fanout=clustershell cannot be used"),
    "strategy": (
        ("_play", "_removed_hosts"),
        "each play is for all its hosts, even with ClusterShell, which is slower",
    ),
}


def require(action: Any) -> None:
    """Raise ReaperError if a run cannot work on this ansible-core."""
    _require("action", action)
    _require("task", action._task)
    _require("play", action._task.get_play())
    _require("variable manager", action._task.get_variable_manager())
    _require("loader", action._task.get_loader())


def warnings(action: Any) -> list[str]:
    task, manager = action._task, action._task.get_variable_manager()
    is_there = {
        "variable manager": has_host_caches(manager),
        "get_vars": takes_host_lists(manager),
        "block": has_raw_keywords(task._parent),
        "strategy": failed_hosts() is not None,
    }
    return [f"{_lacks(owner, names)}, so {so}" for owner, (names, so) in OPTIONAL.items() if not is_there[owner]]


def has_host_caches(manager: Any) -> bool:
    return all(hasattr(manager, name) for name in HOST_CACHES)


def takes_host_lists(manager: Any) -> bool:
    return set(HOST_LISTS) <= set(inspect.signature(manager.get_vars).parameters)


def has_raw_keywords(block: Any) -> bool:
    return hasattr(block, "_get_parent_attribute")


def failed_hosts() -> set[str] | None:
    """Return the hosts that earlier plays have lost. Only the strategy knows them, and this process is a fork of it."""
    for frame, _ in traceback.walk_stack(None):
        play = getattr(frame.f_locals.get("iterator"), "_play", None)
        if play is not None and hasattr(play, "_removed_hosts"):
            return set(play._removed_hosts)
    return None


def _require(owner: str, value: object) -> None:
    missing = tuple(name for name in NEEDED[owner] if not hasattr(value, name))
    if missing:
        raise ReaperError(
            f"{_lacks(owner, missing)}, so nothing was changed; upgrade hpcops.reaper, or use an earlier ansible-core"
        )


def _lacks(owner: str, names: tuple[str, ...]) -> str:
    return f"ansible-core {release.__version__} lacks {' or '.join(names)} in its {owner}"
