"""Advice about the site's rules: those that have expired, and those that the hooks lack."""

from __future__ import annotations

import time

from ...module_utils._exemptions import unpacked
from ...module_utils._hostlist import fold
from ...module_utils._text import shorten
from .._run.calls import Fault
from .._run.hook_status import lacking_rules
from .._run.state import Run


def advice(run: Run, playbook: str) -> list[str]:
    hosts = {name: host for name, host in run.hosts.all().items() if host.settings.spare or host.settings.keep_residue}
    lacking: dict[str, list[str]] = {}
    for name, summary in run.summaries.some(hosts).items():
        if not isinstance(summary, Fault) and summary["hooks"] and hosts[name].settings.hooks != "absent":
            for rule in lacking_rules(summary["hooks"], hosts[name].settings):
                lacking.setdefault(rule, []).append(name)
    lines = [
        f"the hooks on {shorten(fold(names), 100)} may end what this rule protects, because they lack it: {rule}"
        for rule, names in lacking.items()
    ]
    lines += [f"to give the hooks the site's rules: {playbook} hpcops.reaper.setup"] * bool(lacking)
    items = {
        (f"reaper_{field}", item)
        for settings in {host.settings for host in hosts.values()}
        for field in ("spare", "keep_residue")
        for item in getattr(settings, field)
    }
    return lines + [
        f"expired, and protects nothing now: {variable}: {unpacked(item)}"
        for variable, item in sorted(items)
        if unpacked(item).has_expired(time.time())
    ]
