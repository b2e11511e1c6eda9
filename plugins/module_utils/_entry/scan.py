"""A node's scan: a summary, or a verdict on each process."""

from typing import Tuple, cast

from .. import _collector
from .._history import node_log
from .._judge.snapshot import TICKS, Snapshot
from .._judge.units import unit_of
from .._policy import Policy, policy_from
from .._scan import allocation_notes, holders, installation, logins, memory, names, proc, resources, summaries
from .._scan.residue import listing
from .._scan.scanner import Scanner
from .._schedulers import known
from .node import Options, ScanReply, assessor_for, facts_for


@_collector.paused()
def info(options: Options, _check_mode: bool = False) -> ScanReply:
    policy = policy_from(options)
    if options.get("clients") is not None:
        return _clients(options, policy)
    summary_only = bool(options.get("summary_only"))
    snapshot, listed = _look(options, policy, summary_only)
    in_reach = snapshot.processes
    if snapshot.own_uid != 0:
        in_reach = {pid: each for pid, each in in_reach.items() if snapshot.is_in_reach(each) or each.daemon_job}
    summary = summaries.summarize(snapshot._replace(processes=in_reach), policy)
    if summary_only:
        summaries.name_peers(summary["origins"], policy.read_timeout)
    saved_verdicts = memory.recall()
    gpu_holders = resources.gpus((each for each in in_reach.values() if not (each.tags or each.cgroup_jobs)), policy)
    residue = listing.summarize(listed)
    uids = [*{each.uid for each in in_reach.values()}, *map(int, residue["owners"]), *residue["job_owners"]]
    users = names.of_users(uids, policy.read_timeout)
    unclaimed = holders.unclaimed_units(snapshot)
    rootful = {key: members for key, members in unclaimed.items() if unit_of(key).uid == 0}
    epilogs = [path for scheduler in known.in_use(policy) for path in scheduler.usual_epilogs]
    whole: summaries.Summary = {
        **summary,
        "oddities": summary["oddities"] + len(saved_verdicts) + len(gpu_holders) + len(unclaimed) - len(rootful),
        "hostname": proc.hostname(),
        "boot_id": proc.boot_id(),
        "uptime": snapshot.uptime,
        "time": proc.time_at(snapshot.uptime),
        "addresses": logins.own_addresses(),
        "allocations": allocation_notes.read() if summary["origins"] else [],
        "uid": snapshot.own_uid,
        "users": {str(uid): name for uid, name in users.items()},
        "uids": names.uids_of(options.get("user_names") or (), policy.read_timeout),
        "blocked": snapshot.blocked(),
        "hooks": installation.status(epilogs) if snapshot.own_uid == 0 else None,
        "survivors": {
            key: round(snapshot.uptime - saved.killed_at, 2)
            for key, saved in saved_verdicts.items()
            if saved.killed_at is not None
        },
        "residue_summary": residue,
        "containers": holders.containers(rootful, policy) if summary_only else [],
        "holders": holders.holders(snapshot, policy) if options.get("holders") else [],
    }
    result = cast(ScanReply, whole)
    if options.get("log_after"):
        result["log"] = node_log.collect(options["log_after"], policy.read_timeout)
    if not summary_only:
        # Imported late, here and below: a clean node is only ever asked for its summary.
        from .._assess import findings
        from .._scan import callers
        from .residue_beside import of_scan

        assessor, facts = assessor_for(options, policy), facts_for(options, snapshot)
        only, alone = bool(options.get("findings_only")), not options.get("facts")
        result["processes"] = findings.judged(assessor, snapshot, facts, saved_verdicts, gpu_holders, only, alone)
        links = assessor.links(callers.recent()) if facts.remote_use is None else None
        if links:
            if links["callers"] and options.get("watch"):
                links["lapsed"] = sorted(set(links["callers"]).difference(callers.watch()))
            result["links"] = links
        result["blocked"] += sorted(assessor.reader.managers.hung)
        found = of_scan(options, policy, facts, snapshot, listed, result["processes"])
        result["residue"], result["residue_unread"] = found["residue"], found["residue_unread"]
    return result


def _clients(options: Options, policy: Policy) -> ScanReply:
    from .._judge.traces import Site
    from .._scan import connections, peers, sockets

    snapshot = Scanner(policy).scan()
    found = connections.read(snapshot, policy.read_timeout, set())
    site = Site(policy, known.traces_of(policy))
    reply: peers.PeerReply = {
        "clients": peers.clients(snapshot, found, options["clients"].split(), site),
        "uptime": snapshot.uptime - (snapshot.processes[1].start / TICKS if 1 in snapshot.processes else 0),
        "has_other_networks": connections.has_other_networks(snapshot, policy.is_system),
        "polled": sockets.polled(),
    }
    return cast(ScanReply, {"peer": reply})


def _look(options: Options, policy: Policy, summary_only: bool) -> Tuple[Snapshot, listing.Listing]:
    """Every node gives a summary, so there the processes and the residue share one reader."""
    scanner, skipped = Scanner(policy, options.get("blocked") or ()), (options.get("residue_scope") or {}).get("unread")
    if not summary_only:
        return scanner.scan(), listing.list_all(policy, skipped)
    search = listing.Search(policy, skipped)
    snapshot, answers = scanner.scan_and(search.reads, brief=True)
    return snapshot, search.listing(answers)
