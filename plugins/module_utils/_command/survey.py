"""Looks at this node as a sweep does: scans it, asks the scheduler afterwards, and judges. It changes nothing."""

import os
import shlex
import site
import sys
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence, Set, cast

from .._assess import alone, node_facts, witnesses
from .._assess.job_index import JobIndex
from .._assess.places import Places
from .._assess.remaining import Remainder, remainders
from .._assess.tracer import Scanned, Tracer
from .._entry import node, scan, scheduler
from .._errors import ReaperError
from .._judge.facts import Facts, RemoteUse
from .._judge.record import Record
from .._policy import policy_from
from .._residue.records import ResidueRecord
from .._scan import proc
from .._scan.summaries import Summary
from .._schedulers.base import EndedRuns, JobList, short_name

Config = Mapping[str, Any]  # the settings that setup has built in


class Survey(NamedTuple):
    host: str
    processes: List[Record]  # parents first
    survivors: Dict[str, str]  # by process id: its state and wait channel
    residue: List[ResidueRecord]
    unread: Dict[str, str]  # places where residue could not be listed, and why
    unanswered: str  # why the scheduler's jobs are not known; "" if they are
    notes: List[str]
    drain_reason: str
    remaining: Sequence[Remainder] = ()


class Look:
    """Scans the node. Until ``ask`` has had an answer, every job counts as live."""

    def __init__(self, config: Config, timeout: float, blocked: Sequence[str] = ()) -> None:
        if sys.flags.no_site:  # as in a sweep, the site's psutil gives the details that a rule may read
            site.main()
        self.policy = policy_from(config)
        self.how: scheduler.SchedulerOptions = {
            "scheduler": self.policy.scheduler,
            "path": config["scheduler_path"],
            "timeout": timeout,
        }
        self.summary: Summary = self._scan(summary_only=True, blocked=blocked)
        self.facts = node_facts.without_answer(self.summary)
        self.index: Optional[JobIndex] = None
        self.own_nodes: List[scheduler.NodeRecord] = []  # all that may be this host; too many can only spare more
        self.notes: List[str] = []
        self._places: Optional[Places] = None

    def ask(self, witnessed: Mapping[str, Set[int]], needs_nodes: bool) -> None:
        """``witnessed`` adds to the jobs that have a step daemon or a job file here. It raises ReaperError."""
        summary, policy = self.summary, self.policy
        witnessed = {**witnessed, **node_facts.witnessed_jobs([summary], policy.min_uid)}
        index = witnesses.job_index(self._job_list(), [summary], witnessed, lambda ids: self._job_list(finished=ids))
        since_the_scan = proc.uptime() - summary["uptime"]
        node_facts.check_caller(summary, index)
        doubt = f"the scheduler lists no node on the host {summary['hostname']}"
        try:
            nodes = scheduler.node_info(cast(scheduler.NodeOptions, {**self.how, "check_drain_right": False}))["nodes"]
        except ReaperError as error:
            nodes, doubt = [], f"the scheduler's nodes cannot be read: {error}"
            if needs_nodes:
                raise ReaperError(doubt) from error
        own = [each for each in nodes if short_name(summary["hostname"]) in _names_of(each)]
        names = {name for each in own for name in _names_of(each)} or None
        tracer = Tracer(index, nodes, {short_name(each["name"]): summary for each in own}, since_the_scan)
        facts = node_facts.from_answer(summary, index, names)
        scanned = Scanned(summary, names, facts, policy.clock_margin, policy.kill_by_allocation)
        self.facts = tracer.complete({"": scanned}, self._job_list)[""]
        self.index, self.own_nodes, self._places = index, own, tracer.places
        self.notes += [] if own else [f"strays cannot be told from other processes: {doubt}"]

    def judge(self, residue_scope: Mapping[str, object], watch: bool = False) -> node.ScanReply:
        """This also settles, in ``facts``, what clients on other hosts keep alive. A ``watch`` spares fewer."""

        def with_use(use: Optional[RemoteUse]) -> node.ScanReply:
            facts = self.facts._replace(remote_use=use).to_plain()
            return self._scan(facts=facts, blocked=self.summary["blocked"], residue_scope=residue_scope, watch=watch)

        judged = with_use(None if self._places else RemoteUse())
        if self._places and "links" in judged:
            self.facts = self.facts._replace(remote_use=alone.remote_use(judged["links"], self.facts, self._places))
            judged = with_use(self.facts.remote_use)
        outliving = {self.summary["hostname"]: witnesses.outliving(judged, self.facts)}
        self.notes += witnesses.warnings(outliving, self.policy.scheduler)
        return judged

    def _scan(self, **options: object) -> node.ScanReply:
        return scan.info(cast(node.Options, {**self.policy._asdict(), **options}))

    def _job_list(self, ended: Optional[EndedRuns] = None, finished: Optional[List[str]] = None) -> JobList:
        own = self.summary["uid"] != 0
        options: scheduler.JobOptions = {**self.how, "own_jobs_suffice": own, "ended": ended, "finished": finished}
        return scheduler.job_list(scheduler.job_info(options))


def survey(config: Config, timeout: Optional[float], with_residue: bool) -> Survey:
    """With no ``timeout``, the scheduler is not asked."""
    look, unanswered = Look(config, timeout or 0), ""
    try:
        if timeout is None:
            raise ReaperError("--offline was given")
        look.ask({}, needs_nodes=False)
    except ReaperError as error:
        unanswered = str(error)
    summary = look.summary
    owners = [] if not with_residue else None if summary["uid"] == 0 else [summary["uid"]]
    judged = look.judge({"uids": owners, "unread": summary["residue_summary"]["unread"]})
    processes = [each for each in judged["processes"] if may_see(each["uid"]) and each["pid"] != os.getpid()]
    survivors = {
        each["id"]: f"state {each['state']}, waiting in {proc.wait_channel(each['pid']) or '?'}"
        for each in processes
        if judged["survivors"].get(each["id"], -1) >= look.policy.settle
    }
    return Survey(
        host=summary["hostname"],
        processes=processes,
        survivors=survivors,
        residue=judged["residue"],
        unread=judged["residue_unread"],
        unanswered=unanswered,
        notes=[*look.notes, *(f"{place} was not read: {why}" for place, why in judged["residue_unread"].items())],
        drain_reason="; ".join(each["reason"] for each in look.own_nodes if each["drained"]),
        remaining=remaining([each for each in processes if each["id"] not in survivors], look.facts),
    )


def remaining(records: Sequence[Record], facts: Facts) -> List[Remainder]:
    """Each job that could be overruled gets its one command. It repeats what this run has overruled."""
    found, tried = remainders(records, facts.ends), facts.overrule
    for each in found:
        vetoes = {veto for other in found if other["job"] == each["job"] for veto in other["overrule"]}
        if each["job"] in tried.jobs and set(each["overrule"]).issubset(tried.vetoes):
            each["overrule"] = []
        elif each["overrule"]:
            names = ",".join(sorted(vetoes.union(tried.vetoes))).replace(" ", "_")
            each["command"] = f"hpcops-reaper cleanup --job {shlex.quote(each['job'])} --overrule {names}"
    return found


def may_see(uid: int) -> bool:
    return os.geteuid() in (0, uid)


def _names_of(record: scheduler.NodeRecord) -> Set[str]:
    return {short_name(record["name"]), short_name(record["hostname"])}
