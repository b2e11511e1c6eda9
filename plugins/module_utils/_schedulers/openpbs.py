"""OpenPBS, through the JSON of qstat and pbsnodes.

The released clients write users' text unquoted or half escaped, so that one job can break a JSON parser or mislead it.
Every client does write one member a line, indented by its depth, and that is what is read here.
"""

import os
import re
import time
from typing import Dict, List, Mapping, Optional, Sequence, Tuple

from .._errors import ReaperError
from .._paths import OWN_COMMAND
from .._site_files import MARK, SiteFiles
from . import pbs, vnodes
from .base import EndedRuns, HookOptions, Job, JobList, Node, Scheduler, caller_is_root, caller_name
from .commands import Commands
from .pbs_presence import OpenPBSPresence, mom_home
from .vnodes import Vnode

_FINAL_STATES = ("F", "X")
# A value's newline is printed raw only after a backslash, and no line of the structure ends in one.
_LINE_END = re.compile(r"(?<!\\)\n")
_MEMBER = re.compile(r'(\t+|(?:    )+)"([^"]*)":\s*(.*?),?', re.DOTALL)
_CLOCK_SLACK = 2  # seconds
_UNKNOWN_JOB = 153  # qstat's exit status
_IDS_A_CALL = 500
_MAX_ENDED = 5000
_AMBIGUOUS = "?"
_VARIOUS = "<various>"
_HOST = "resources_available.host"
_PBSNODES_MAX_COMMENT = 79  # bytes; it cuts the rest off without a word

# Both run inside pbs_mom's own Python, and leave the work to the node's.
# A rejected job is requeued. After job.rerun(), the server would also requeue each later run at its end, 20 times.
_PROLOG = """# {mark}
import os
import subprocess

import pbs

event = pbs.event()
refused = False
try:
    directory = {directory!r} or os.path.join(pbs.pbs_conf.get("PBS_MOM_HOME") or pbs.pbs_conf["PBS_HOME"], "mom_priv")
    program = os.path.join(directory, "reaper-prolog")
    if os.path.exists(program):
        refused = subprocess.call([program, event.job.id], stdin=subprocess.DEVNULL) == 2
except Exception as error:
    pbs.logmsg(pbs.LOG_WARNING, "hpcops.reaper: %s" % error)
if refused:
    event.reject("hpcops.reaper: processes of an earlier job survive on this node")
event.accept()
"""
_CLEANUP = f"""# {MARK}
import os
import signal
import subprocess

import pbs

program = "{OWN_COMMAND}"
try:
    if os.access(program, os.X_OK):
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # pbs_mom hands its own down, with SIGTERM in it
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.Popen([program, "cleanup", "--detach"], cwd="/", close_fds=True, start_new_session=True, **streams)
except Exception as error:
    pbs.logmsg(pbs.LOG_WARNING, "hpcops.reaper: %s" % error)
pbs.event().accept()
"""

Objects = Dict[str, Dict[str, str]]


class OpenPBS(OpenPBSPresence, Scheduler):
    notes_outlive_drains = True
    has_server_hooks = True
    _vnodes: Mapping[str, List[Vnode]] = {}  # as ``nodes`` last read them

    @classmethod
    def is_installed(cls, commands: Commands) -> bool:
        return pbs.has_client(commands) and pbs.is_openpbs(commands)

    def _server(self) -> Tuple[str, Dict[str, str]]:
        return parse_server(self._commands.run("qstat", "-B", "-f", "-F", "json"))

    def jobs(self) -> JobList:
        server, settings = self._server()
        # Without -t, array members are hidden.
        asked = time.time()
        document = self._commands.run("qstat", "-f", "-F", "json", "-t")
        jobs = parse_jobs(document, asked, pbs.is_the_server(server, settings))
        listing = pbs.job_list(jobs, server, settings, time.time())
        # Without flatuid, a job that was submitted from another host may count as somebody else's.
        return listing._replace(sees_own=listing.sees_all or settings.get("flatuid", "").lower() == "true")

    def ended_runs(self, question: EndedRuns) -> JobList:
        server, settings = self._server()
        pbs.check_clock(server, settings)
        if settings.get("job_history_enable", "").lower() != "true":
            raise ReaperError("job_history_enable is off")
        now = time.time()
        since = time.strftime("%Y%m%d%H%M", time.gmtime(now - question["seconds"]))
        selected = self._commands.run("qselect", "-H", "-T", "-u", ",".join(question["users"]), f"-tm.gt.{since}")
        job_ids = [each for each in selected.split() if re.fullmatch(pbs.ID_FORM, each)]
        if len(job_ids) > _MAX_ENDED:
            raise ReaperError(f"the job history has more than {_MAX_ENDED} jobs of these users since then")
        return pbs.job_list(self._from_history(job_ids, now=now), server, settings, now)

    def finished_jobs(self, job_ids: Sequence[str]) -> JobList:
        # A user's text can forge a job that the server does not know, but not in an answer in which it knew them all.
        known = self._from_history(job_ids, tolerated=_UNKNOWN_JOB)
        return JobList(self._from_history([job.id for job in known]), caller_name(), True)

    def _from_history(self, job_ids: Sequence[str], tolerated: int = 0, now: Optional[float] = None) -> List[Job]:
        """With job history off, qstat lists nothing."""
        jobs: List[Job] = []
        for first in range(0, len(job_ids), _IDS_A_CALL):
            asked = job_ids[first : first + _IDS_A_CALL]
            document = self._commands.run("qstat", "-x", "-f", "-F", "json", *asked, tolerated=tolerated)
            jobs += (job for job in parse_jobs(document, now=now) if job.ended and job.id in asked)
        return jobs

    def nodes(self) -> List[Node]:
        hosts = self._commands.run("pbsnodes", "-a", "-F", "json")
        # That listing sums a host's vnodes up, and so hides which of them is offline, and why.
        has_vnodes = f'"{_VARIOUS}"' in hosts
        self._vnodes = parse_vnodes(hosts, self._commands.run("pbsnodes", "-av", "-F", "json")) if has_vnodes else {}
        return parse_nodes(hosts, self._vnodes)

    def why_cannot_drain(self) -> str:
        if caller_is_root():
            return ""
        return pbs.why_cannot_drain(*self._server())

    def drain(self, names: Sequence[str], reason: str) -> None:
        self._mark("-o", [name for name in names if name not in self._vnodes], reason)
        for name in filter(self._vnodes.__contains__, names):
            comments = vnodes.to_drain(self._vnodes[name], reason)
            self._qmgr(*_comment_orders(comments), f"set node {','.join(comments)} state += offline")

    def undrain(self, names: Sequence[str], note: str) -> None:
        self._mark("-r", [name for name in names if name not in self._vnodes], note)
        for name in filter(self._vnodes.__contains__, names):
            comments = vnodes.to_return(self._vnodes[name])
            self._qmgr(f"set node {','.join(comments)} state -= offline", *_comment_orders(comments))

    def _mark(self, flag: str, names: Sequence[str], comment: str) -> None:
        if not names:
            return
        if len(comment.encode()) <= _PBSNODES_MAX_COMMENT:
            self._commands.run("pbsnodes", flag, "-C", comment, *names)
            return
        (comment_order,) = _comment_orders(dict.fromkeys(names, comment))
        orders = [("qmgr", "-c", comment_order), ("pbsnodes", flag, *names)]
        # In this order, a run that is cut off between the two never leaves a node offline without our reason.
        for order in orders if flag == "-o" else reversed(orders):
            self._commands.run(*order)

    def _qmgr(self, *orders: str) -> None:
        for order in orders:
            self._commands.run("qmgr", "-c", order)

    def check_right_to_drain(self, for_image: bool) -> List[str]:
        return pbs.check_grant(for_image, self._server, cleans_itself=True)

    def manage_hooks(self, files: SiteFiles, options: HookOptions) -> List[str]:
        epilog, prolog = (
            os.path.join(pbs.hook_directory(files, options, role, f"{mom_home(files.at)}/mom_priv"), f"reaper-{role}")
            for role in ("epilog", "prolog")
        )
        files.remove(epilog)  # an earlier release's
        if options.present:
            files.install(prolog, options.program("prolog", options.budget), 0o700)
        else:
            files.remove(prolog)
        return []

    def manage_server_hooks(self, files: SiteFiles, options: HookOptions) -> List[str]:
        """The server hands these hooks to every pbs_mom."""
        prolog = _PROLOG.format(mark=MARK, directory=pbs.hook_directory(files, options, "prolog", ""))
        hooks: Dict[str, Tuple[str, Dict[str, str]]] = {
            # Earlier releases had it on execjob_end, where even an empty hook can make pbs_mom keep a job for good.
            "hpcops_reaper_epilog": ("", {}),
            # Not execjob_prologue: a hook on that silently disables the site's script.
            "hpcops_reaper_prolog": (prolog, {"event": "execjob_begin", "alarm": str(int(options.budget) + 10)}),
            "hpcops_reaper_cleanup": (_CLEANUP, {"event": "exechost_periodic"}),  # its freq is the admin's to change
        }
        listing = self._commands.run("qmgr", "-c", "list hook")
        for name, (script, settings) in hooks.items():
            orders = self._hook_orders(listing, name, script if options.present else "", settings)
            if orders:
                files.changed.append(f"hook {name}")
            for order in [] if files.check_mode else orders:
                self._commands.run("qmgr", "-c", order, stdin=script if order.startswith("import") else "")
        return []

    def _hook_orders(self, listing: str, name: str, script: str, settings: Mapping[str, str]) -> List[str]:
        """Without a script, the hook is to go."""
        found = re.search(rf"^Hook {name}\n((?:[ \t]+.*\n)*)", listing, re.MULTILINE)
        current = self._commands.run("qmgr", "-c", f"export hook {name} application/x-python default") if found else ""
        if current and MARK not in current:
            raise ReaperError(f"the hook {name} is the site's own, and was left alone")
        if not script:
            return _deletion_orders(name, settings) if found else []
        lines = [f"{key} = {value}" for key, value in {**settings, "enabled": "true"}.items()]
        if found and current == script and all(f"{line}\n" in found.group(1) for line in lines):
            return []
        orders = [] if found else [f"create hook {name}"]
        orders.append(f"import hook {name} application/x-python default -")
        return orders + [f"set hook {name} {line}" for line in lines]


def parse_server(document: str) -> Tuple[str, Dict[str, str]]:
    _, servers = _read(document, "qstat -B")
    if len(servers) != 1:
        raise ReaperError("qstat -B does not describe one server")
    return next(iter(servers.items()))


def parse_jobs(document: str, asked: float = 0, on_the_server: bool = True, now: Optional[float] = None) -> List[Job]:
    """Only with ``now`` do ended jobs get their times, since a listing of all jobs may hold a forged one."""
    header, objects = _read(document, "qstat")
    # qstat stamps its answer by this host's clock, so a time before the question means a copy of an earlier answer.
    lag = asked - int(header["timestamp"]) if header.get("timestamp", "").isdigit() else 0
    if lag > _CLOCK_SLACK:
        raise ReaperError(
            f"qstat gave a list that is {lag:.0f} s old, as from a cache; point reaper_scheduler_path at the real one"
        )
    jobs = []
    for job_id, attributes in objects.items():
        if re.fullmatch(pbs.ID_FORM, job_id):
            # A variable's name can forge lines. What is said twice is not believed, so a forger can only spare a job.
            trusted = {} if _AMBIGUOUS in attributes else attributes
            ended = trusted.get("job_state") in _FINAL_STATES
            age = _age(header, trusted, on_the_server)
            job = pbs.job(job_id, trusted, ended, trusted.get("run_count", ""), age)
            if ended and now is not None:
                job = pbs.with_times(job, _moment(trusted, "stime"), _moment(trusted, "obittime"), now)
            jobs.append(job)
        elif not jobs:  # no user's text comes before the first id
            raise ReaperError(f"qstat lists a job with the unexpected id {job_id[:60]!r}")
    return jobs


def parse_vnodes(hosts: str, document: str) -> Dict[str, List[Vnode]]:
    """Return the vnodes of the hosts that have several, by the host's name in the listing ``hosts``."""
    by_host: Dict[str, List[Vnode]] = {}
    for name, attributes in _nodes(document).items():
        vnode = Vnode(name, attributes["state"].replace(" ", "").split(","), attributes.get("comment", ""))
        by_host.setdefault(attributes.get(_HOST, name), []).append(vnode)
    groups = {name: by_host.get(attributes.get(_HOST, name), []) for name, attributes in _nodes(hosts).items()}
    return {name: group for name, group in groups.items() if len(group) > 1}


def parse_nodes(document: str, parts: Optional[Mapping[str, List[Vnode]]] = None) -> List[Node]:
    nodes = []
    for name, attributes in _nodes(document).items():
        queues = [attributes.get("queue", ""), *attributes.get("resources_available.Qlist", "").split(",")]
        features = [
            key.partition(".")[2]
            for key, value in attributes.items()
            if key.startswith("resources_available.") and value.lower() == "true"
        ]
        host = attributes.get("Mom", name).split(",")[0]
        state, note = attributes["state"], attributes.get("comment", "")
        if parts and name in parts:
            whole = vnodes.summed_up(parts[name])
            state, note = ",".join(whole.states), whole.comment
        nodes.append(pbs.node(name, host, state, note, [q for q in queues if q not in ("", _VARIOUS)], features))
    return nodes


def _nodes(document: str) -> Objects:
    nodes = _read(document, "pbsnodes")[1]
    for name, attributes in nodes.items():
        if "state" not in attributes:
            raise ReaperError(f"pbsnodes gives no state for {name[:60]!r}")
    return nodes


def _deletion_orders(name: str, settings: Mapping[str, str]) -> List[str]:
    """Setting ``freq`` starts a timer in the server, which a deletion stops only for the event ``periodic``.

    A timer that outlives its hook reads freed memory, and pbs_server then hangs.
    """
    has_freq = settings.get("event") == "exechost_periodic"
    # One order, or the nodes are sent the disabled hook, and keep its file.
    return [f"set hook {name} enabled = false, event = periodic"] * has_freq + [f"delete hook {name}"]


def _comment_orders(comments: Mapping[str, str]) -> List[str]:
    """Return what qmgr must be told to give each vnode its comment."""
    orders = []
    for comment in dict.fromkeys(comments.values()):
        names = ",".join(name for name in comments if comments[name] == comment)
        quote = next((each for each in "\"'" if each not in comment), None)
        if quote is None or re.search(r"[^ -~]|&", comment):
            raise ReaperError("qmgr cannot write a comment with &, non-ASCII text or both kinds of quote; change it")
        orders.append(
            f"set node {names} comment = {quote}{comment}{quote}" if comment else f"unset node {names} comment"
        )
    return orders


def _age(header: Dict[str, str], attributes: Dict[str, str], on_the_server: bool) -> Optional[float]:
    began = _moment(attributes, "stime")
    if began is None or not header.get("timestamp", "").isdigit():
        return None
    return pbs.age(int(header["timestamp"]) - began, attributes, on_the_server)


def _moment(attributes: Dict[str, str], name: str) -> Optional[int]:
    import calendar

    try:
        return calendar.timegm(time.strptime(attributes[name]))  # the client runs in UTC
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
        elif outer in ("resources_available", "resources_used"):
            current[f"{outer}.{key}"] = _text(value)
    if "pbs_server" not in header:
        raise ReaperError(f"the output of {program} is not laid out as OpenPBS lays it out")
    return header, objects


def _text(value: str) -> str:
    import json

    if not value.startswith('"'):
        return value
    try:
        return str(json.loads(value, strict=False))
    except ValueError:
        return value.strip('"')
