"""Finds job ids in a process's environment, cgroups and title. Nothing else is taken from an environment."""

import re
import zlib
from typing import Dict, Sequence, Tuple

from .._judge.snapshot import Tags
from .._judge.traces import ANY_ID, Traces
from .._policy import Policy
from .._text import decode

MAX_ID_LENGTH = 200
# A systemd service, other than those whose cgroups jobs and logins inherit.
_SERVICE = r"^/system\.slice/(?:[^/]+\.slice/)*(?!ssh|slurm|pbs|torque)([^/]+\.service)(?:/|$)"

Cgroups = Tuple[Tuple[str, ...], str]  # the jobs, and the system service or ""


class Evidence:
    """Parsers for one scheduler's traces. The processes of a job look alike, so answers are cached."""

    def __init__(self, policy: Policy, traces: Sequence[Traces]) -> None:
        self._traces = traces
        own = [name for traces in self._traces for name in traces.variables]
        if policy.scheduler == "none":
            names, id_form = list(policy.tag_variables) or own, ANY_ID
        else:
            # A site can only add to its scheduler's variables: without them a live job would lose evidence.
            names, id_form = own + list(policy.tag_variables), self._traces[0].id_form
        self._needles = [(name, _needle(name)) for name in sorted(set(names), key=names.index)]
        self._id_form = re.compile(id_form.encode())
        self._cgroup_patterns = [re.compile(each) for traces in self._traces for each in traces.cgroups]
        self._ids: Dict[bytes, str] = {}
        self._cgroups: Dict[bytes, Cgroups] = {}
        self.daemons = {traces.daemon for traces in self._traces}

    def tags(self, environ: bytes) -> Tags:
        """``environ`` starts with a NUL, so that a value which merely contains ``NAME=`` is never taken for it."""
        tags: Tags = ()
        for name, needle in self._needles:
            at = environ.find(needle)
            if at >= 0:
                at += len(needle)
                value = environ[at : at + MAX_ID_LENGTH + 1].partition(b"\0")[0]
                job = self._ids.get(value)
                if job is None:
                    is_id = len(value) <= MAX_ID_LENGTH and self._id_form.fullmatch(value)
                    job = self._ids[value] = value.decode() if is_id else ""
                if job:
                    tags += ((name, job),)
        return tags

    def origin(self, environ: bytes) -> Tuple[str, int, int]:
        """Return a Process's ``cluster``, ``job_owner`` and ``run``."""
        cluster = b"".join(_value(environ, traces.cluster_variable) for traces in self._traces)
        owner = b"".join(_value(environ, traces.owner_variable) for traces in self._traces)
        # PBS's run variable is a credential, so only a digest of it is kept.
        run = zlib.crc32(b"".join(_value(environ, traces.run_variable) for traces in self._traces))
        return decode(cluster), int(owner) if owner.isdigit() else -1, run

    @staticmethod
    def is_multiplexed(environ: bytes) -> bool:
        """Whether it descends from a pane of tmux or screen, here or where its job was submitted."""
        return b"\0TMUX=" in environ or b"\0STY=" in environ

    def alias(self, environ: bytes) -> str:
        for traces in self._traces:
            parts = [_value(environ, name) for name in traces.array_variables]
            if parts and all(part.isdigit() for part in parts):
                return b"_".join(parts).decode()
        return ""

    def cgroups(self, cgroup_file: bytes) -> Cgroups:
        cgroups = self._cgroups.get(cgroup_file)
        if cgroups is None:
            found, service = set(), ""
            for line in cgroup_file.splitlines():
                path = decode(line.split(b":", 2)[-1])
                match = next(filter(None, (pattern.search(path) for pattern in self._cgroup_patterns)), None)
                if match:
                    found.add(_systemd_unescape(match.group(1))[:MAX_ID_LENGTH])
                unit = re.search(_SERVICE, path)
                service = unit.group(1) if unit else service
            cgroups = self._cgroups[cgroup_file] = (tuple(sorted(found)), service)
        return cgroups

    def daemon_job(self, command: str) -> str:
        """Return the job that a step daemon serves, or "" where its title does not say."""
        for traces in self._traces:
            match = re.match(traces.daemon_title, command) if traces.daemon_title else None
            if match:
                return match.group(1)
        return ""


def _needle(name: str) -> bytes:
    return b"\0" + name.encode() + b"="


def _value(environ: bytes, name: str) -> bytes:
    at = environ.find(_needle(name)) if name else -1
    if at < 0:
        return b""
    at += len(name) + 2
    return environ[at : at + MAX_ID_LENGTH].partition(b"\0")[0]


def _systemd_unescape(name: str) -> str:
    name = re.sub(r"\\x([0-9a-f]{2})", lambda match: chr(int(match.group(1), 16)), name)
    return re.sub(r"[^A-Za-z0-9_.\[\]-]", "?", name)
