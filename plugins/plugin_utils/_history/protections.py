"""Compares each host's protections with those of its last cleanup: the site's rules, and ``reaper_mode: audit``.

They are taken as the scan sees them. What only a later role is given reaches only the hosts that have work there.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Sequence

from ...module_utils._exemptions import unpacked
from ...module_utils._history.protections import Protected
from ...module_utils._hostlist import fold
from ...module_utils._text import printable, shorten
from .._report.layout import LostProtection
from .._run.state import Host, Protection, Protections, Run

_AUDIT_ONLY = ("reaper_mode", "audit")


def compare(run: Run, last: Sequence[Protected]) -> None:
    before = {}
    for group in last:
        before.update(dict.fromkeys(group["hosts"], tuple((name, item) for name, item in group["protections"])))
    is_cleanup, compared = run.status.is_cleanup, functools.cache(_compared)
    hosts = run.hosts.some(run.batch.hosts).items()
    run.protections.put({name: compared(before.get(name, ()), _of(host, is_cleanup)) for name, host in hosts})


def is_audit_only(host: Host, is_cleanup: bool) -> bool:
    # The playbook audit gives every host that mode. A cleanup would see the one beneath.
    mode = host.settings.mode if is_cleanup else str(host.background.get("reaper_mode")).strip().lower()
    return mode == "audit"


def audit_only_hosts(run: Run) -> set[str]:
    return {name for name, host in run.hosts.all().items() if is_audit_only(host, run.status.is_cleanup)}


def _of(host: Host, is_cleanup: bool) -> tuple[Protection, ...]:
    return (
        *([_AUDIT_ONLY] if is_audit_only(host, is_cleanup) else []),
        *(("reaper_spare", item) for item in host.settings.spare),
        *(("reaper_keep_residue", item) for item in host.settings.keep_residue),
    )


def _compared(before: tuple[Protection, ...], present: tuple[Protection, ...]) -> Protections:
    """A rule is not lost when it has expired, or has got another date or reason."""
    kept, now = {(name, unpacked(item).rule) for name, item in present}, time.time()
    in_force = [(name, item) for name, item in before if not unpacked(item).has_expired(now)]
    return Protections(present, [(name, item) for name, item in in_force if (name, unpacked(item).rule) not in kept])


def present(run: Run) -> list[Protected]:
    hosts: dict[tuple[Protection, ...], list[str]] = {}
    for name, each in run.protections.all().items():
        hosts.setdefault(each.present, []).append(name)
    return [{"hosts": names, "protections": list(map(list, own))} for own, names in hosts.items()]


def lost(run: Run, names: Sequence[str] | None = None) -> list[LostProtection]:
    """Of these hosts, or of all batches so far."""
    hosts: dict[Protection, list[str]] = {}
    for name, each in (run.protections.all() if names is None else run.protections.some(names)).items():
        for protection in each.lost:
            hosts.setdefault(protection, []).append(name)
    return [
        {"hosts": fold(own), "variable": variable, "value": str(unpacked(item))}
        for (variable, item), own in sorted(hosts.items())
    ]


def words(each: LostProtection) -> str:
    return shorten(printable(f"{each['variable']}: {each['value']}"), 500)


def line(each: LostProtection) -> str:
    return f"NO LONGER PROTECTED: the last cleanup of {shorten(each['hosts'], 100)} had {words(each)}"
