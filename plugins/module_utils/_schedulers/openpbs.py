"""OpenPBS, through the JSON of qstat and pbsnodes.

The released clients write users' text unquoted or half escaped, so that one job can break a JSON parser or mislead it.
Every client does write one member a line, indented by its depth, and that is what is read here.
"""

import calendar
import json
import re
import time
from typing import Dict, List, Optional, Sequence, Tuple

from .._errors import ReaperError
from . import pbs
from .base import Job, JobList, Node, Scheduler

_FINAL_STATES = ("F", "X")
# A value's newline is printed raw only after a backslash, and no line of the structure ends in one.
_LINE_END = re.compile(r"(?<!\\)\n")
_MEMBER = re.compile(r'(\t+|(?:    )+)"([^"]*)":\s*(.*?),?', re.DOTALL)
_AMBIGUOUS = "?"
_PBSNODES_MAX_COMMENT = 79  # bytes; it cuts the rest off without a word

Objects = Dict[str, Dict[str, str]]


class OpenPBS(Scheduler):
    name = "openpbs"
    notes_outlive_drains = True

    def jobs(self) -> JobList:
        server, settings = parse_server(self._commands.run("qstat", "-B", "-f", "-F", "json"))
        # Without -t, array members are hidden.
        listing = pbs.job_list(parse_jobs(self._commands.run("qstat", "-f", "-F", "json", "-t")), server, settings)
        # Without flatuid, a job that was submitted from another host may count as somebody else's.
        return listing._replace(sees_own=listing.sees_all or settings.get("flatuid", "").lower() == "true")

    def nodes(self) -> List[Node]:
        return parse_nodes(self._commands.run("pbsnodes", "-a", "-F", "json"))

    def drain(self, names: Sequence[str], reason: str) -> None:
        self._mark("-o", names, reason)

    def undrain(self, names: Sequence[str], note: str) -> None:
        self._mark("-r", names, note)

    def _mark(self, flag: str, names: Sequence[str], comment: str) -> None:
        if len(comment.encode()) <= _PBSNODES_MAX_COMMENT:
            self._commands.run("pbsnodes", flag, "-C", comment, *names)
            return
        quote = next((each for each in "\"'" if each not in comment), None)
        if quote is None:
            raise ReaperError("its comment is too long for pbsnodes, and qmgr cannot write both kinds of quote")
        orders = [
            ("qmgr", "-c", f"set node {','.join(names)} comment = {quote}{comment}{quote}"),
            ("pbsnodes", flag, *names),
        ]
        # Cut off between the two, the node is in service: never offline without our reason.
        for order in orders if flag == "-o" else reversed(orders):
            self._commands.run(*order)


def parse_server(document: str) -> Tuple[str, Dict[str, str]]:
    _, servers = _read(document, "qstat -B")
    if len(servers) != 1:
        raise ReaperError("qstat -B does not describe one server")
    return next(iter(servers.items()))


def parse_jobs(document: str) -> List[Job]:
    header, objects = _read(document, "qstat")
    jobs = []
    for job_id, attributes in objects.items():
        if re.fullmatch(pbs.ID_FORM, job_id):
            # A variable's name can forge lines. What is said twice is not believed, so a forger can only spare a job.
            trusted = {} if _AMBIGUOUS in attributes else attributes
            ended = trusted.get("job_state") in _FINAL_STATES
            jobs.append(pbs.job(job_id, trusted, ended, trusted.get("run_count", ""), _age(header, trusted)))
        elif not jobs:  # no user's text comes before the first id
            raise ReaperError(f"qstat lists a job with the unexpected id {job_id[:60]!r}")
    return jobs


def parse_nodes(document: str) -> List[Node]:
    nodes = []
    for name, attributes in _read(document, "pbsnodes")[1].items():
        if "state" not in attributes:
            raise ReaperError(f"pbsnodes gives no state for {name[:60]!r}")
        queues = [attributes.get("queue", ""), *attributes.get("resources_available.Qlist", "").split(",")]
        features = [
            key.partition(".")[2]
            for key, value in attributes.items()
            if key.startswith("resources_available.") and value.lower() == "true"
        ]
        host = attributes.get("Mom", name).split(",")[0]
        note = attributes.get("comment", "")
        nodes.append(pbs.node(name, host, attributes["state"], note, list(filter(None, queues)), features))
    return nodes


def _age(header: Dict[str, str], attributes: Dict[str, str]) -> Optional[float]:
    try:
        return int(header["timestamp"]) - calendar.timegm(time.strptime(attributes["stime"]))  # the client runs in UTC
    except (KeyError, ValueError):
        return None


def _read(document: str, program: str) -> Tuple[Dict[str, str], Objects]:
    """Return the top-level values, and each job's, node's or server's, nested ones as ``outer.inner``."""
    lines = _LINE_END.split(document.rstrip())
    if lines[0] != "{" or lines[-1] != "}":
        raise ReaperError(f"the output of {program} is cut off or is not JSON")
    header: Dict[str, str] = {}
    objects: Objects = {}
    current: Dict[str, str] = {}
    outer = ""
    for member in filter(None, map(_MEMBER.fullmatch, lines)):
        indent, key, value = member.groups()
        depth = len(indent.expandtabs(4)) // 4
        if depth == 1:
            header.setdefault(key, _text(value))
        elif depth == 2:
            if key in objects:
                objects[key][_AMBIGUOUS] = key
            current = objects.setdefault(key, {})
        elif depth == 3:
            if key in current:
                current[_AMBIGUOUS] = key
            outer, current[key] = key, _text(value)
        elif outer == "resources_available":
            current[f"{outer}.{key}"] = _text(value)
    if "pbs_server" not in header:
        raise ReaperError(f"the output of {program} is not laid out as OpenPBS lays it out")
    return header, objects


def _text(value: str) -> str:
    if not value.startswith('"'):
        return value
    try:
        return str(json.loads(value, strict=False))
    except ValueError:
        return value.strip('"')
