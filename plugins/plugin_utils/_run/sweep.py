"""The steps of a sweep up to the kill: list the nodes, scan them, ask the scheduler, judge, kill."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._errors import ReaperError
from ...module_utils._judge.selection import Selection, choose
from ...module_utils._schedulers.base import Job, JobList, short_name
from .._settings.table import scan_options
from . import triage
from .job_index import JobIndex
from .state import Ask, Fanout, Reply, Run, fault


def list_nodes(run: Run, ask: Ask) -> None:
    """Read the nodes' states before the scan: a later drain is about something that the scan may not see."""
    if run.notes["scheduler"] == "none":
        return
    answer = ask("node_info", run.scheduler_options())
    if "fault" in answer:
        if run.settings["become"] or not run.notes["scheduler"]:
            raise ReaperError(f"the nodes' states cannot be read, so nothing was changed: {answer['msg']}")
        return  # PrivateData=nodes hides them from an ordinary user, who drains nothing
    run.note(scheduler=answer["scheduler"])
    hosts = run.store.all("hosts")
    find = _NodeFinder(answer["nodes"])
    for name, host in hosts.items():
        host["node"] = find(host["node_name"]) if host["node_name"] else find(name) or find(host["address"])
    run.store.put("hosts", hosts)


def scan(run: Run, names: list[str], fanout: Fanout) -> dict[str, Reply]:
    options = {
        name: {**_scan_options(run, host), "summary_only": True}
        for name, host in run.rows("hosts", names).items()
        if not is_skipped(host)
    }
    replies = fanout("job_process_info", options, run.settings["node_timeout"])
    for name, reply in replies.items():
        if run.settings["become"] and reply.get("uid", 0) != 0:
            replies[name] = fault(
                "failed", "the scan did not run as root; an ordinary user's run needs reaper_become=false"
            )
    run.store.put("summary", replies)
    return replies


def ask_scheduler(run: Run, ask: Ask) -> list[str]:
    """Return the hosts that need a closer look."""
    settings = run.settings
    index = _job_index(run, ask)
    job_ids = settings["job_ids"]
    if index:
        triage.refuse_live_jobs(job_ids, index)
        stuck = index.stuck(settings["stuck_after"])
        run.note(
            stuck_jobs=[
                {"job": j.id, "user": j.user, "nodes": j.nodes or "", "seconds": round(j.ended_ago or 0)} for j in stuck
            ]
        )
    hosts = run.store.all("hosts")
    suspects = {}
    for name, summary in run.store.all("summary").items():
        if "fault" in summary:
            continue
        if index:
            triage.check_caller(summary, index)
        host = hosts[name]
        node = host["node"]
        names = {short_name(node["name"]), short_name(node["hostname"])} if node else None
        facts = triage.facts_for(summary, index, names, run.settings_of(host))
        if triage.needs_a_look(summary, facts, run.settings_of(host)):
            jobs = triage.selected_jobs(job_ids, summary, facts, index) if job_ids else None
            if settings["only_approved"]:
                jobs = [job for job in run.notes["approved"] if jobs is None or job in jobs]
            suspects[name] = {"facts": facts.to_plain(), "jobs": jobs, "blocked": summary["blocked"]}
    run.store.put("triage", suspects)
    run.note(answered=True)
    return sorted(suspects)


def judge(run: Run, names: list[str], fanout: Fanout) -> dict[str, Reply]:
    suspects, hosts = run.rows("triage", names), run.rows("hosts", names)
    options = {
        name: {
            **_scan_options(run, hosts[name]),
            "facts": triaged["facts"],
            "blocked": triaged["blocked"],
            "findings_only": not run.settings["users"],
        }
        for name, triaged in suspects.items()
    }
    replies = fanout("job_process_info", options, run.settings["node_timeout"])
    for name, reply in replies.items():
        if "fault" in reply:
            continue
        settings = run.settings_of(hosts[name])
        selection = Selection(
            suspects[name]["jobs"], settings["users"], settings["match"], settings["spare"], settings["kill_strays"]
        )
        try:
            choice = choose([record for record in reply["processes"] if record["rule"] != "this run"], selection)
        except ReaperError as error:
            run.note(stopped=str(error))  # every node is judged before any is signalled
            replies[name] = fault("failed", str(error))
            continue
        # An ordinary user is denied some of their own environments, such as ssh-agent's. Root never should be.
        faults = ("blocked", "denied") if settings["become"] else ("blocked",)
        unread = [
            each["pid"] for each in reply["processes"] if each["verdict"] == "unknown" and each["unreadable"] in faults
        ]
        replies[name] = {**choice._asdict(), "uptime": reply["uptime"], "blocked": reply["blocked"], "unread": unread}
    run.store.put("judged", replies)
    return replies


def kill_orders(run: Run, names: list[str]) -> dict[str, dict[str, Any]]:
    if run.notes.get("stopped"):
        return {}
    suspects, hosts = run.rows("triage", names), run.rows("hosts", names)
    return {
        name: {
            **_scan_options(run, hosts[name]),
            "facts": suspects[name]["facts"],
            "blocked": judged["blocked"],
            "processes": judged["processes"],
            "job_ids": judged["whole_jobs"],
            "judged_at": judged["uptime"],
            "grace": run.settings_of(hosts[name])["grace"],
            "settle": run.settings_of(hosts[name])["settle"],
        }
        for name, judged in run.rows("judged", names).items()
        if judged.get("processes")
    }


def kill(run: Run, orders: Mapping[str, dict[str, Any]], fanout: Fanout) -> dict[str, Reply]:
    # This stands if the task never gets to replace it.
    run.store.put("killed", dict.fromkeys(orders, fault("failed", "the kill was cut off")))
    replies = fanout("job_process_kill", orders, run.kill_timeout())
    run.store.put("killed", replies)
    return replies


def is_skipped(host: Mapping[str, Any]) -> bool:
    return host["node"] is not None and not host["node"]["responding"]


def _scan_options(run: Run, host: Mapping[str, Any]) -> dict[str, Any]:
    return scan_options(run.settings_of(host), run.notes["scheduler"])


def _job_index(run: Run, ask: Ask) -> JobIndex | None:
    if run.notes["scheduler"] == "none":
        return None
    answer = ask("job_info", {**run.scheduler_options(), "own_jobs_suffice": not run.settings["become"]})
    if "fault" in answer:
        raise ReaperError(f"the scheduler is in doubt, so nothing was signalled, drained or returned: {answer['msg']}")
    listing = JobList(**{field: answer[field] for field in JobList._fields})
    return JobIndex(listing._replace(jobs=[Job(**job) for job in answer["jobs"]]))


class _NodeFinder:
    """Finds a host's node by name, and failing that by a host name or address that fits only one node."""

    def __init__(self, nodes: Iterable[dict[str, Any]]) -> None:
        self._by_name = {node["name"]: node for node in nodes}
        self._by_other: dict[str, dict[str, Any] | None] = {}
        for node in self._by_name.values():
            for key in {node[field].lower() for field in ("name", "hostname", "address")} | {
                short_name(node["hostname"])
            }:
                self._by_other[key] = None if key in self._by_other else node

    def __call__(self, host: str) -> dict[str, Any] | None:
        short = None if host.replace(".", "").isdigit() else self._by_other.get(short_name(host))
        return self._by_name.get(host) or self._by_other.get(host.lower()) or short
