"""The steps of ``setup``: builds the hooks from the core and the settings, and sums up what is left to do."""

from __future__ import annotations

import base64
import pprint
import zlib
from typing import Any

from ...module_utils._errors import ReaperError
from ...module_utils._hostlist import fold
from ...module_utils._policy import Policy
from ...module_utils._schedulers.dialects import DIALECTS
from ...module_utils._text import counted, printable
from .. import _bundle
from .._settings.table import Settings
from .state import Run
from .sweep import is_skipped

_HOOK_SETTINGS = (*Policy._fields, "spare", "drain_on", "max_drains", "epilog_timeout", "scheduler_path")
# Even a hook that cannot be imported must exit 0: Slurm drains a node whose hook does not.
_MAIN = """try:
    from {package}._hooks.hook import main
except Exception as error:
    import syslog

    syslog.openlog("hpcops.reaper")
    syslog.syslog(syslog.LOG_ERR, "the %s cannot start: %r" % (ROLE, error))
else:
    sys.exit(main(dict(CONFIG, role=ROLE)))"""


def program(settings: Settings, scheduler: str) -> str:
    dialect = DIALECTS[scheduler]
    config = {name: settings[name] for name in _HOOK_SETTINGS}
    config.update(
        scheduler=scheduler, job_variables=list(dialect.hook_variables), cluster_variable=dialect.cluster_variable
    )
    # reaper_spare must hold in the epilog too, and nodes have only the standard library.
    sources = {**_bundle.core("_hooks.hook"), **(_bundle.library("jmespath") if settings["spare"] else {})}
    return f"CONFIG = {pprint.pformat(config, width=120)}\n" + _bundle.program(
        sources, _MAIN.format(package=_bundle.PACKAGE)
    )


def node_options(run: Run, name: str) -> dict[str, Any] | None:
    host = run.store.get("hosts", name)
    if host["node"] is None or is_skipped(host):
        return None
    settings, scheduler = run.settings_of(host), run.notes["scheduler"]
    dialect = DIALECTS[scheduler]
    tagged = filter(
        None, (dialect.variables[0], dialect.cluster_variable, dialect.owner_variable, dialect.ssh_run_variable)
    )
    return {
        **_options(run, settings),
        "program": base64.b64encode(zlib.compress(program(settings, scheduler).encode())).decode(),
        "ssh_variables": list(tagged) if settings["ssh_tagging"] else [],
    }


def server_options(run: Run) -> dict[str, Any] | None:
    if run.notes["scheduler"] == "none" or not run.settings["become"]:
        raise ReaperError("setup needs a scheduler, and root on the nodes")
    if run.notes["scheduler"] != "openpbs":
        return None
    profiles = run.notes["profiles"]
    if len({(each["epilog_dir"], each["prolog_dir"]) for each in profiles}) > 1:
        raise ReaperError("on OpenPBS, reaper_epilog_dir and reaper_prolog_dir must be the same on all nodes")
    return {
        **_options(run, run.settings),
        "server_hooks": True,
        "budget": max(each["epilog_timeout"] for each in profiles),
    }


def advice(run: Run) -> list[str]:
    hosts, replies = run.store.all("hosts"), run.store.all("hooked")
    done = {name for name, reply in replies.items() if "fault" not in reply}
    failed = []
    todo: dict[str, list[str]] = {}
    for name, host in hosts.items():
        if host["node"] is None:
            texts = ["left alone: the scheduler does not list it as a node"]
        elif is_skipped(host):
            texts = ["not contacted: powered down or not responding"]
        elif name in done:
            texts = replies[name]["advice"]
        else:
            failed.append(name)
            texts = ["FAILED: " + replies.get(name, {}).get("msg", "no answer")]
        for text in texts:
            todo.setdefault(printable(text), []).append(name)
    run.note(problems=[f"setup failed on {fold(failed)}"] if failed else [])
    verb = "would be" if run.notes["check_mode"] else "are"
    headline = f"reaper setup: hooks {verb} {run.settings['hooks']} on {counted(len(done), 'node')}"
    return [headline, *(f"{fold(names)}: {text}" for text, names in todo.items())]


def _options(run: Run, settings: Settings) -> dict[str, Any]:
    directories = {name: settings[name] for name in ("epilog_dir", "prolog_dir") if settings[name]}
    return {**run.scheduler_options(), **directories, "state": settings["hooks"]}
