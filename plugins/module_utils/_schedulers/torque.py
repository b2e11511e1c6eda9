"""Torque, through the XML of qstat and pbsnodes.

One job's control character makes that XML ill-formed, so no XML parser reads it. But Torque escapes every "<" in a
value, so no user can write a tag, and the tags alone give the structure.
"""

import os
import re
import time
from typing import Dict, List, Optional, Sequence, Tuple

from .._errors import ReaperError
from .._site_files import SiteFiles
from . import pbs, reasons
from .base import EndedRuns, HookOptions, Job, JobList, Node, Scheduler, caller_is_root
from .commands import Commands
from .pbs_presence import TORQUE_HOME, TorquePresence

_TAG = re.compile(r"<(/?)([^<>]*)>([^<]*)")


class Torque(TorquePresence, Scheduler):
    notes_outlive_drains = True
    _refused: Sequence[str] = ()  # as ``nodes`` last read them

    @classmethod
    def is_installed(cls, commands: Commands) -> bool:
        return pbs.has_client(commands) and not pbs.is_openpbs(commands)

    @classmethod
    def shows_every_job(cls) -> bool:
        return bool(cls.job_files())  # the ending job's own file proves that they can be read

    def jobs(self) -> JobList:
        server, settings = parse_server(self._commands.run("qstat", "-B", "-f"))
        # Without -t, array members are hidden.
        listing = self._commands.run("qstat", "-x", "-t")
        # Before 2016, qstat printed nothing when there were no jobs. The server's own count shows that this is why.
        is_idle = not listing.strip() and settings.get("total_jobs") == "0"
        now = time.time()
        jobs = [] if is_idle else parse_jobs(listing, now, pbs.is_the_server(server, settings))
        return pbs.job_list(jobs, server, settings, now)

    def ended_runs(self, _question: EndedRuns) -> JobList:
        pbs.check_clock(*parse_server(self._commands.run("qstat", "-B", "-f")))
        raise ReaperError("Torque lists an ended job only for as long as keep_completed says")

    def nodes(self) -> List[Node]:
        nodes = parse_nodes(self._commands.run("pbsnodes", "-x"))
        self._refused = [node.name for node in nodes if _is_down_for_our_refusal(node)]
        return [node._replace(down=False, responding=True) if node.name in self._refused else node for node in nodes]

    def why_cannot_drain(self) -> str:
        if caller_is_root():
            return ""
        return pbs.why_cannot_drain(*parse_server(self._commands.run("qstat", "-B", "-f")))

    def drain(self, names: Sequence[str], reason: str) -> None:
        self._commands.run("pbsnodes", "-o", "-N", reason, *names)

    def undrain(self, names: Sequence[str], note: str) -> None:
        for name in filter(self._refused.__contains__, names):
            self._commands.run("momctl", "-h", name, "-q", "clearmsg")
        # -r would mark the node down until its next report.
        self._commands.run("pbsnodes", "-c", "-N", note, *names)

    @classmethod
    def may_refuse(cls, prolog: str) -> bool:
        """A refusal on a sister marks the node down, and pbs_mom answers nobody while that prologue runs."""
        return ".parallel" not in os.path.basename(prolog)

    def check_right_to_drain(self, for_image: bool) -> List[str]:
        return pbs.check_grant(for_image, lambda: parse_server(self._commands.run("qstat", "-B", "-f")))

    def manage_hooks(self, files: SiteFiles, options: HookOptions) -> List[str]:
        advice = []
        for role, script in (("epilog", "epilogue"), ("prolog", "prologue")):
            for name in (script, f"{script}.parallel"):  # on a job's first node, and on the others
                path = os.path.join(pbs.hook_directory(files, options, role, f"{TORQUE_HOME}/mom_priv"), name)
                beside = path + ".reaper"
                if not files.is_the_sites(path):
                    if options.present:
                        files.install(path, options.program(role, options.budget), 0o700)
                    else:
                        files.remove(path)
                    files.remove(beside)
                elif options.present:
                    files.install(beside, options.program(role, options.budget), 0o700)
                    if not files.mentions(path, os.path.basename(beside)):
                        call = f'{beside} "$@"' + (" || exit" if role == "prolog" else "")
                        advice.append(f"{path} is the site's own; add to it: {call}")
                elif files.disable(beside):
                    advice.append(f"{beside} now does nothing. {path} may run it; delete it once nothing calls it")
        return advice


def parse_server(text: str) -> Tuple[str, Dict[str, str]]:
    text = text.replace("\n\t", "")
    server = re.match(r"Server: (\S+)\n", text)
    if not server or not text.endswith("\n"):
        raise ReaperError("the output of qstat -B -f is cut off or unexpected")
    return server.group(1), dict(re.findall(r"^    (\S+) = (.*)$", text, re.MULTILINE))


def parse_jobs(document: str, now: float, on_the_server: bool = True) -> List[Job]:
    jobs = []
    for attributes in _elements(document, "Job", "qstat"):
        job_id = attributes.get("Job_Id", "")
        if not re.fullmatch(pbs.ID_FORM, job_id):
            raise ReaperError(f"qstat lists a job with the unexpected id {job_id[:60]!r}")
        ended = attributes.get("job_state") == "C"
        age = _age(attributes, now, on_the_server)
        job = pbs.job(job_id, attributes, ended, attributes.get("start_count", ""), age)
        start, end = (attributes.get(name, "") for name in ("start_time", "comp_time"))
        has_times = ended and start.isdigit() and end.isdigit()
        jobs.append(pbs.with_times(job, int(start), int(end), now) if has_times else job)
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


def _is_down_for_our_refusal(node: Node) -> bool:
    """When a sister's prologue refuses a job, pbs_mom keeps the error, and its node is down until that is cleared."""
    return (
        sorted(node.states) == ["down", "offline"]
        and reasons.is_ours(node.reason)
        and bool(re.search(f"{reasons.TORQUE_REFUSAL}$", node.reason))
    )


def _age(attributes: Dict[str, str], now: float, on_the_server: bool) -> Optional[float]:
    """The server works the remaining time out by its own clock, so prefer it to this host's."""
    limit, remaining = (
        pbs.seconds(attributes.get("Resource_List.walltime", "")),
        attributes.get("Walltime.Remaining", ""),
    )
    if limit is not None and re.fullmatch(r"-?[0-9]+", remaining):
        return limit - int(remaining)
    start = attributes.get("start_time", "")
    return pbs.age(now - int(start), attributes, on_the_server) if start.isdigit() else None


def _elements(document: str, name: str, program: str) -> List[Dict[str, str]]:
    """Return each <Data><name> element's values, nested ones as ``outer.inner``."""
    import html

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
