"""Says of each scanned node whether its hooks are current."""

from __future__ import annotations

from ...module_utils._exemptions import in_force
from ...module_utils._scan.installation import HookStatus
from .._settings.table import Settings
from .calls import Fault
from .setup import build
from .state import Run


def hook_status(run: Run) -> dict[str, str]:
    """Return nothing until some node has hooks: a site may have chosen to do without them."""
    hosts = run.hosts.all()
    scanned = {
        name: summary["hooks"]
        for name, summary in run.summaries.all().items()
        if not isinstance(summary, Fault) and hosts[name].node and hosts[name].settings.hooks != "absent"
    }
    if not any(scanned.values()):
        return {}
    found = {}
    for name, hooks in scanned.items():
        if hooks is None:
            found[name] = "missing"
        elif hooks["build"] != build() or lacking_rules(hooks, hosts[name].settings):
            found[name] = "stale"
        else:
            found[name] = hooks["state"]
    return found


def lacking_rules(hooks: HookStatus, settings: Settings) -> list[str]:
    """Return, in words, the site's rules that are in force and that the hooks do not have."""
    lacking = {
        "reaper_spare": [each for each in settings.spare if each not in hooks["spare"]],
        "reaper_keep_residue": [each for each in settings.keep_residue if each not in hooks["keep_residue"]],
    }
    return [f"{variable}: {each}" for variable, items in lacking.items() for each in in_force(items)]
