"""Torque, through the XML of qstat and pbsnodes.

One job's control character makes that XML ill-formed, so no XML parser reads it. But Torque escapes every "<" in a
value, so no user can write a tag, and the tags alone give the structure.
"""

import html
import re
import time
from typing import Dict, List, Optional, Sequence, Tuple

from .._errors import ReaperError
from . import pbs
from .base import Job, JobList, Node, Scheduler

_TAG = re.compile(r"<(/?)([^<>]*)>([^<]*)")


class Torque(Scheduler):
    name = "torque"
    notes_outlive_drains = True

    def jobs(self) -> JobList:
        server, settings = parse_server(self._commands.run("qstat", "-B", "-f"))
        # Without -t, array members are hidden.
        return pbs.job_list(parse_jobs(self._commands.run("qstat", "-x", "-t"), time.time()), server, settings)

    def nodes(self) -> List[Node]:
        return parse_nodes(self._commands.run("pbsnodes", "-x"))

    def drain(self, names: Sequence[str], reason: str) -> None:
        self._commands.run("pbsnodes", "-o", "-N", reason, *names)

    def undrain(self, names: Sequence[str], note: str) -> None:
        # -r would mark the node down until its next report.
        self._commands.run("pbsnodes", "-c", "-N", note, *names)


def parse_server(text: str) -> Tuple[str, Dict[str, str]]:
    text = text.replace("\n\t", "")
    server = re.match(r"Server: (\S+)\n", text)
    if not server or not text.endswith("\n"):
        raise ReaperError("the output of qstat -B -f is cut off or unexpected")
    return server.group(1), dict(re.findall(r"^    (\S+) = (.*)$", text, re.MULTILINE))


def parse_jobs(document: str, now: float) -> List[Job]:
    jobs = []
    for attributes in _elements(document, "Job", "qstat"):
        job_id = attributes.get("Job_Id", "")
        if not re.fullmatch(pbs.ID_FORM, job_id):
            raise ReaperError(f"qstat lists a job with the unexpected id {job_id[:60]!r}")
        ended = attributes.get("job_state") == "C"
        jobs.append(pbs.job(job_id, attributes, ended, attributes.get("start_count", ""), _age(attributes, now)))
    return jobs


def parse_nodes(document: str) -> List[Node]:
    nodes = []
    for attributes in _elements(document, "Node", "pbsnodes"):
        if "name" not in attributes or "state" not in attributes:
            raise ReaperError("pbsnodes lists a node without a name or a state")
        name, properties = attributes["name"], list(filter(None, attributes.get("properties", "").split(",")))
        node = pbs.node(name, name, attributes["state"], attributes.get("note", ""), [], properties)
        if attributes.get("power_state", "Running") != "Running":
            node = node._replace(states=[*node.states, "powered_down"], responding=False)
        nodes.append(node)
    return nodes


def _age(attributes: Dict[str, str], now: float) -> Optional[float]:
    """The server works the remaining time out by its own clock, so prefer it to this host's."""
    limit, remaining = attributes.get("Resource_List.walltime", ""), attributes.get("Walltime.Remaining", "")
    if re.fullmatch(r"[0-9]+:[0-9]+:[0-9]+", limit) and re.fullmatch(r"-?[0-9]+", remaining):
        hours, minutes, seconds = map(int, limit.split(":"))
        return hours * 3600 + minutes * 60 + seconds - int(remaining)
    start = attributes.get("start_time", "")
    return now - int(start) if start.isdigit() else None


def _elements(document: str, name: str, program: str) -> List[Dict[str, str]]:
    """Return each <Data><name> element's values, nested ones as ``outer.inner``."""
    elements: List[Dict[str, str]] = []
    path: List[str] = []
    closed = False
    for closing, tag, text in _TAG.findall(document):
        if tag.startswith("?"):
            continue
        if (
            closed
            or (closing and path[-1:] != [tag])
            or (not closing and len(path) < 2 and tag != ("Data", name)[len(path)])
        ):
            raise ReaperError(f"{program} printed an unexpected tag, {tag[:60]!r}")
        if closing:
            path.pop()
            closed = not path
        elif not tag.endswith("/"):
            path.append(tag)
            if len(path) == 2:
                elements.append({})
            elif len(path) > 2:
                elements[-1].setdefault(".".join(path[2:]), html.unescape(text))
    if not closed:
        raise ReaperError(f"{program}'s output is cut off")
    return elements
