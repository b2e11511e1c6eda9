"""The steps of a sweep up to the kill: list the nodes, scan them, ask the scheduler, judge, kill."""

from __future__ import annotations

import functools
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from ...module_utils._assess import named_jobs, witnesses
from ...module_utils._assess.clients import Surroundings
from ...module_utils._assess.job_index import JobIndex
from ...module_utils._assess.overruling import with_overrule
from ...module_utils._assess.tracer import Scanned, Tracer, unexplained_here
from ...module_utils._entry.node import KillReply, Options, ScanReply
from ...module_utils._entry.outcome import Judged, judged_from
from ...module_utils._entry.scheduler import JobOptions, NodeOptions, NodeRecord, job_list
from ...module_utils._errors import ReaperError, SiteRuleError
from ...module_utils._history.aliases import alias_among
from ...module_utils._policy import Policy
from ...module_utils._scan import callers, proc
from ...module_utils._scan.summaries import Summary
from ...module_utils._schedulers.base import EndedRuns, JobList, short_name
from ...module_utils._schedulers.known import NONE
from ...module_utils._text import printable, shorten
from .. import _bundle
from .._settings.table import Settings
from . import narrowing, residue, triage
from .calls import JOBS, KILL, NODES, SCAN, Ask, Fanout, Fault
from .state import Run, Suspect, node_of

_PATIENCE = 2.0  # the longest that a node holds up the next in the hope that its kill ends
_CUT_OFF = Fault("the kill was cut off")


def list_nodes(run: Run, ask: Ask) -> None:
    """Read the nodes' states before the scan: a later drain is about something that the scan may not see."""
    if run.status.scheduler == NONE:
        return
    hosts = run.hosts.some(run.batch.hosts)
    drains = run.batch.has_drain_stage and any(host.settings.may_drain for host in hosts.values())
    options: NodeOptions = {**run.scheduler_options(), "check_drain_right": drains}
    answer = ask(NODES, options)
    if isinstance(answer, Fault):
        if run.settings.become or not run.status.scheduler:
            raise ReaperError(f"the nodes' states cannot be read, so nothing was changed: {answer.message}")
        return  # PrivateData=nodes hides them from an ordinary user, who drains nothing
    run.update_status(scheduler=answer["scheduler"])
    if answer.get("cannot_drain"):
        raise ReaperError(
            f"nodes could not be drained, so nothing was changed: on {run.settings.scheduler_host}, "
            f"{answer['cannot_drain']}. Set reaper_scheduler_become=true to use sudo there, "
            "or reaper_drain_on=none to kill without draining"
        )
    run.update_cluster(nodes=answer["nodes"])
    find = _NodeFinder(answer["nodes"])
    run.hosts.put(
        {
            name: host._replace(node=find(host.node_name) if host.node_name else find(name) or find(host.address))
            for name, host in hosts.items()
        }
    )


def find_remaining_nodes(run: Run) -> None:
    """A host that the inventory calls by another name and address than the scheduler does has now told its own name."""
    hosts = run.hosts.all()
    summaries = run.summaries.some([name for name, host in hosts.items() if not (host.node or host.node_name)])
    if not summaries:
        return
    find, taken = _NodeFinder(run.cluster.nodes), {host.node["name"] for host in hosts.values() if host.node}
    nodes = {name: find(each["hostname"]) for name, each in summaries.items() if not isinstance(each, Fault)}
    claims = Counter(node["name"] for node in nodes.values() if node)
    run.hosts.put(
        {
            name: hosts[name]._replace(node={**node, "responding": True})  # it was scanned, so it is not skipped
            for name, node in nodes.items()
            if node and node["name"] not in taken and claims[node["name"]] == 1
        }
    )


def scan(run: Run, names: Sequence[str], fanout: Fanout) -> Mapping[str, ScanReply | Fault]:
    settings, scheduler = run.settings, run.status.scheduler
    lists_holders = narrowing.lists_holders(run)

    @functools.cache
    def options_for(own: Settings) -> Options:
        return {
            **policy_options(own._replace(spare=(), keep_residue=(), remove_residue=()), scheduler),
            "summary_only": True,
            "holders": lists_holders,
            "user_names": [user for user in own.users if not user.isdigit()],
        }

    options = {name: options_for(host.settings) for name, host in run.hosts.some(names).items() if not host.is_skipped}
    replies = fanout(SCAN, options, settings.node_timeout)
    for name, reply in replies.items():
        if settings.become and not isinstance(reply, Fault) and reply["uid"] != 0:
            replies[name] = Fault("the scan did not run as root; an ordinary user's run needs reaper_become=false")
    _share_equal_members(each for each in replies.values() if not isinstance(each, Fault))
    run.summaries.put(replies)
    return replies


def _share_equal_members(summaries: Iterable[Summary]) -> None:
    """Most are empty, or the same on every node, and nothing changes them. The later steps hold all summaries."""
    shared: dict[tuple[str, str], object] = {}
    for summary in cast("Iterable[dict[str, object]]", summaries):
        for key, value in summary.items():
            if value in ([], {}) or key in ("residue_summary", "hooks"):
                summary[key] = shared.setdefault((key, repr(value)), value)


def ask_scheduler(run: Run, ask: Ask, controller: str = "") -> list[str]:
    """Return the hosts that need a closer look. ``controller`` is the process id of ansible-playbook."""
    summaries = {name: each for name, each in run.summaries.all().items() if not isinstance(each, Fault)}
    plan, index = run.plan, _job_index(run, ask, summaries)
    job_ids = plan.settings.job_ids
    if index:
        named_jobs.refuse_live(job_ids, index, "reaper_job_ids")
        run.update_cluster(
            stuck_jobs=[
                {
                    "job": job.id,
                    "alias": alias_among(job.aliases),
                    "user": job.user,
                    "nodes": job.nodes or "",
                    "seconds": round(job.ended_ago or 0),
                }
                for job in index.stuck(plan.settings.stuck_after)
            ]
        )
    hosts = run.hosts.some(run.batch.hosts)
    narrowing.refuse_unknown_users(hosts, summaries)
    tracer = functools.cache(lambda known: _tracer(run, known, summaries))  # a clean cluster seldom needs it
    found: dict[str, Suspect | None] = dict.fromkeys(filter(summaries.__contains__, hosts))
    scanned: dict[str, Scanned] = {}
    for name in found:
        summary, node, settings = summaries[name], hosts[name].node, hosts[name].settings
        names = {short_name(node["name"]), short_name(node["hostname"])} if node else None
        each = triage.scanned(summary, index, names, settings)
        if triage.needs_a_look(each, settings) or (index and unexplained_here(each) and tracer(index).candidates(each)):
            scanned[name] = each
    traced = tracer(index).complete(scanned, functools.partial(_accounting, run, ask)) if index and scanned else {}
    for name, each in scanned.items():
        summary, facts = each.summary, traced.get(name, each.facts)
        jobs = named_jobs.on_a_node(job_ids, summary, facts, index) if job_ids else None
        if hosts[name].settings.only_approved:
            jobs = [job for job in plan.approved if jobs is None or job in jobs]
        if plan.settings.overrule:
            facts = with_overrule(facts, plan.settings.overrule, jobs, plan.settings.overrule_after, plan.operator)
        if controller and summary["boot_id"] == proc.boot_id():
            facts = facts._replace(controller=controller)
        found[name] = Suspect(facts, jobs, summary)
    if scanned:
        around = tracer(index).places.surroundings() if index else _without_scheduler(summaries, scanned)
        run.surroundings.put({"": around})
        outside = around.busy.keys() - {node_of(name, hosts[name]) for name in found}
        run.update_batch(lacks_busy_nodes=not outside.isdisjoint(around.unjudged))
    run.triage.put(found)
    return sorted(scanned)


def _tracer(run: Run, index: JobIndex, summaries: Mapping[str, Summary]) -> Tracer:
    hosts = run.hosts.some(summaries).items()
    by_node = {short_name(host.node["name"]): summaries[name] for name, host in hosts if host.node}
    return Tracer(index, run.cluster.nodes, by_node, time.time() - run.plan.started)


def _without_scheduler(summaries: Mapping[str, Summary], suspects: Mapping[str, Scanned]) -> Surroundings:
    """The hosts stand for the nodes. Every job on one is live, but for those that were named as ended."""
    busy = {}
    for name, summary in summaries.items():
        ended = suspects[name].facts.jobs if name in suspects else {}
        busy[name] = " ".join(f"{row['job']}/{row['uid']}" for row in summary["jobs"] if row["job"] not in ended)
    addresses = {address: name for name, summary in summaries.items() for address in summary["addresses"]}
    return Surroundings(addresses, {name: jobs for name, jobs in busy.items() if jobs}, set(summaries))


def _accounting(run: Run, ask: Ask, question: EndedRuns) -> JobList:
    """Under ``serial``, accounting that has failed one batch is not waited for again."""
    if not run.status.accounting_fault:
        options: JobOptions = {**run.scheduler_options(), "own_jobs_suffice": True, "ended": question, "finished": None}
        answer = ask(JOBS, options)
        if not isinstance(answer, Fault):
            return job_list(answer)
        run.update_status(accounting_fault=shorten(printable(answer.message), 200))
    raise ReaperError(run.status.accounting_fault)


def judge(run: Run, names: list[str], fanout: Fanout) -> Mapping[str, Judged | Fault]:
    suspects, scheduler = {} if run.status.stopped else run.suspects(names), run.status.scheduler
    hosts, watch = run.hosts.some(suspects), bool(suspects) and run.batch.lacks_busy_nodes
    options: dict[str, Options] = {
        name: {
            **policy_options(hosts[name].settings, scheduler),
            "facts": suspect.facts._replace(remote_use=None).to_plain(),
            "blocked": suspect.summary["blocked"],
            "findings_only": not hosts[name].settings.users,
            "watch": watch,
            "residue_scope": residue.scope(suspect, hosts[name].settings),
        }
        for name, suspect in suspects.items()
    }
    looking = max((residue.look_time(each, hosts[name].settings) for name, each in suspects.items()), default=0)
    judged: dict[str, Judged | Fault] = {}
    replies = fanout(SCAN, options, run.settings.node_timeout + looking + watch * callers.WATCH)
    run.links.put(
        {name: each["links"] for name, each in replies.items() if not isinstance(each, Fault) and "links" in each}
    )
    for name, reply in replies.items():
        if isinstance(reply, Fault) and reply.kind == SiteRuleError.kind:
            run.update_status(stopped=reply.message)  # every node is judged before any is signalled
        judged[name] = reply if isinstance(reply, Fault) else _judged(reply, suspects[name], hosts[name].settings)
    run.triage.put({name: suspects[name]._replace(judged=each) for name, each in judged.items()})
    return judged


def _judged(reply: ScanReply, suspect: Suspect, settings: Settings) -> Judged:
    choice, doubt = narrowing.choose_among(reply["processes"], suspect, settings)
    return judged_from(reply, choice, doubt, settings.become)._replace(
        outliving=witnesses.outliving(reply, suspect.facts)
    )


def choose_again(run: Run, names: list[str]) -> None:
    """The kill stage may have settings of its own. They choose among what the judge stage left."""
    suspects = run.suspects(names)
    hosts, rows = run.hosts.some(suspects), {}
    for name, judged in _with_verdicts(suspects).items():
        choice, doubt = narrowing.choose_among(judged.choice.records, suspects[name], hosts[name].settings)
        whole_jobs = [job for job in choice.whole_jobs if job in judged.choice.whole_jobs]
        chosen = judged._replace(choice=choice._replace(whole_jobs=whole_jobs), doubt=judged.doubt or doubt)
        rows[name] = suspects[name]._replace(judged=chosen)
    run.triage.put(rows)


def _with_verdicts(suspects: Mapping[str, Suspect]) -> dict[str, Judged]:
    return {name: each.judged for name, each in suspects.items() if isinstance(each.judged, Judged)}


def kill_orders(run: Run, names: list[str]) -> dict[str, Options]:
    suspects, scheduler = {} if run.status.stopped else run.suspects(names), run.status.scheduler
    hosts = run.hosts.some(suspects)
    return {
        name: {
            **policy_options(hosts[name].settings, scheduler),
            "facts": suspects[name].facts.to_plain(),
            "blocked": judged.blocked,
            "processes": judged.choice.processes,
            "job_ids": judged.choice.whole_jobs,
            "judged_at": judged.uptime,
            "grace": hosts[name].settings.grace,
            "settle": hosts[name].settings.settle,
            "residue_scope": residue.scope(suspects[name], hosts[name].settings, judged.residue_unread),
        }
        for name, judged in _with_verdicts(suspects).items()
        if judged.has_work() and hosts[name].settings.may_change_nodes
    }


def kill(run: Run, orders: Mapping[str, Options], fanout: Fanout) -> Mapping[str, KillReply | Fault]:
    """Return the replies that have come. Where nodes must take turns, a slow kill is left for ``collect``."""
    # This stands if the task never gets to replace it.
    suspects = {name: each._replace(killed=_CUT_OFF) for name, each in run.suspects(orders).items()}
    run.triage.put(suspects)
    turns, ticket, calls = run.batch.kill_turns, secrets.token_hex(16), dict(orders)
    for name, host in run.hosts.some(orders).items():
        if turns > 1:
            # Most leftovers go at once, which saves a second call. All the turns wait a quarter of the grace for that.
            calls[name] = {**orders[name], "ticket": ticket, "wait": min(orders[name]["grace"] / 4 / turns, _PATIENCE)}
        elif host.gateways:
            calls[name] = {**orders[name], "ticket": ticket, "wait": _longest_kill(run, orders)}
    replies = fanout(KILL, calls, _longest_kill(run, orders))
    run.triage.put(
        {
            name: suspects[name]._replace(pending_kill=calls[name])
            if _is_pending(reply)
            else suspects[name]._replace(killed=reply)
            for name, reply in replies.items()
        }
    )
    return replies


def collect(run: Run, names: list[str], fanout: Fanout) -> Mapping[str, KillReply | Fault]:
    """Wait for the kills that go on by themselves. They all began at about one time, so they share one grace."""
    suspects = run.suspects(names)
    orders = {name: each.pending_kill for name, each in suspects.items() if each.pending_kill}
    timeout = _longest_kill(run, orders)
    calls: dict[str, Options] = {name: {**order, "wait": timeout} for name, order in orders.items()}
    replies = fanout(KILL, calls, timeout)
    results = {name: _CUT_OFF if _is_pending(reply) else reply for name, reply in replies.items()}
    run.triage.put({name: suspects[name]._replace(killed=each, pending_kill=None) for name, each in results.items()})
    return replies


def _is_pending(reply: KillReply | Fault) -> bool:
    return not isinstance(reply, Fault) and "pending" in reply


def _longest_kill(run: Run, orders: Mapping[str, Options]) -> float:
    """Containers have a grace of their own, before that of the other processes."""
    waits = (2 * order["grace"] + order["settle"] + residue.removal_time(order) for order in orders.values())
    return max(waits, default=0) + run.settings.node_timeout


def policy_options(settings: Settings, scheduler: str | None) -> Options:
    """Defaults are left out: every node would log them."""
    given, defaults = settings._asdict(), Settings._field_defaults
    names = [name for name in Policy._fields if name not in ("grace", "settle") and given[name] != defaults[name]]
    options = {name: list(given[name]) if isinstance(given[name], tuple) else given[name] for name in names}
    if settings.spare or settings.keep_residue:
        options["library"] = _bundle.packed_library("jmespath")
    return cast(Options, {**options, "scheduler": scheduler})


def _job_index(run: Run, ask: Ask, summaries: Mapping[str, Summary]) -> JobIndex | None:
    if run.status.scheduler == NONE:
        return None

    def jobs(finished: list[str] | None = None) -> JobList:
        own = not run.settings.become
        options: JobOptions = {**run.scheduler_options(), "own_jobs_suffice": own, "ended": None, "finished": finished}
        answer = ask(JOBS, options)
        if isinstance(answer, Fault):
            raise ReaperError(
                f"the scheduler is in doubt, so nothing was signalled, drained or returned: {answer.message}"
            )
        return job_list(answer)

    witnessed = triage.witnessed_jobs(summaries.values(), run.settings)
    return witnesses.job_index(jobs(), summaries.values(), witnessed, jobs)


class _NodeFinder:
    """Finds a host's node by name, and failing that by a host name or address that fits only one node."""

    def __init__(self, nodes: Iterable[NodeRecord]) -> None:
        self._by_name = {node["name"]: node for node in nodes}
        self._by_other: dict[str, NodeRecord | None] = {}
        for node in self._by_name.values():
            names = (node["name"], node["hostname"], node["address"], short_name(node["hostname"]))
            for key in set(map(str.lower, names)):
                self._by_other[key] = None if key in self._by_other else node

    def __call__(self, host: str) -> NodeRecord | None:
        short = None if host.replace(".", "").isdigit() else self._by_other.get(short_name(host))
        return self._by_name.get(host) or self._by_other.get(host.lower()) or short
