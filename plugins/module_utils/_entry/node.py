"""A node's scan, and what it shares with the kill. The modules and the ClusterShell fan-out give the same options."""

from typing import TYPE_CHECKING, Any, Dict, List, Optional, Tuple, cast

from .. import _collector
from .._errors import ReaperError
from .._history import node_log
from .._judge.facts import Facts, facts_from, taken_as_ended
from .._judge.snapshot import Snapshot
from .._judge.units import unit_of
from .._policy import Policy, policy_from
from .._scan import holders, installation, memory, names, proc, resources, summaries
from .._scan.residue import listing
from .._scan.scanner import Scanner
from .._schedulers import registry
from .._typing import TypedDict

if TYPE_CHECKING:
    from .._assess.assessor import Assessor
    from .._judge.record import KillRecord, Record
    from .._residue.records import ResidueRecord

# A node cannot see every job that starts after the scheduler answered, so an answer does not hold for ever.
MAX_ANSWER_AGE = 1800
ANSWER_TOO_OLD = f"the scan is more than {MAX_ANSWER_AGE} s old; raise forks, or sweep fewer nodes a run"
NOT_THE_SAME_NODE = "the node has rebooted since it was scanned, or another node answers at its address"


class Options(TypedDict, total=False):
    """Those of job_process_info and job_process_kill. The fields of a Policy are options too."""

    job_ids: List[str]
    facts: Dict[str, Any]
    blocked: List[str]
    summary_only: bool
    findings_only: bool
    holders: bool
    processes: List[str]
    judged_at: float
    user_names: List[str]
    library: str
    log_after: str
    residue_scope: Dict[str, Any]
    grace: float
    settle: float
    ticket: str
    wait: float


class ScanReply(summaries.Summary, total=False):
    processes: "List[Record]"
    log: node_log.Collected
    residue: "List[ResidueRecord]"
    residue_unread: Dict[str, str]


class KillReply(TypedDict, total=False):
    changed: bool
    processes: "List[KillRecord]"
    survivors: List[str]
    events: List[Dict[str, object]]
    residue: "List[ResidueRecord]"
    residue_unread: Dict[str, str]
    warnings: List[str]
    failed: bool
    msg: str


@_collector.paused()
def info(options: Options, _check_mode: bool = False) -> ScanReply:
    policy = policy_from(options)
    summary_only = bool(options.get("summary_only"))
    snapshot, listed = _look(options, policy, summary_only)
    in_reach = snapshot.processes
    if snapshot.own_uid != 0:
        in_reach = {pid: each for pid, each in in_reach.items() if snapshot.is_in_reach(each) or each.daemon_job}
    summary = summaries.summarize(snapshot._replace(processes=in_reach), policy)
    saved_verdicts = memory.recall()
    gpu_holders = resources.gpus((each for each in in_reach.values() if not (each.tags or each.cgroup_jobs)), policy)
    residue = listing.summarize(listed)
    uids = [*{each.uid for each in in_reach.values()}, *map(int, residue["owners"])]
    users = names.of_users(uids, policy.read_timeout)
    unclaimed = holders.unclaimed_units(snapshot)
    rootful = {key: members for key, members in unclaimed.items() if unit_of(key).uid == 0}
    epilogs = [path for scheduler in registry.in_use(policy) for path in scheduler.usual_epilogs]
    whole: summaries.Summary = {
        **summary,
        "oddities": summary["oddities"] + len(saved_verdicts) + len(gpu_holders) + len(unclaimed) - len(rootful),
        "hostname": proc.hostname(),
        "boot_id": proc.boot_id(),
        "uptime": snapshot.uptime,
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
        from .residue import of_scan

        assessor, facts = assessor_for(options, policy), facts_for(options, snapshot)
        only = bool(options.get("findings_only"))
        result["processes"] = findings.judged(assessor, snapshot, facts, saved_verdicts, gpu_holders, only)
        result["blocked"] += sorted(assessor.managers.hung)
        found = of_scan(options, policy, facts, snapshot, listed, result["processes"])
        result["residue"], result["residue_unread"] = found["residue"], found["residue_unread"]
    return result


def _look(options: Options, policy: Policy, summary_only: bool) -> Tuple[Snapshot, listing.Listing]:
    """Every node gives a summary, so there the processes and the residue share one reader."""
    scanner, skipped = Scanner(policy, options.get("blocked") or ()), (options.get("residue_scope") or {}).get("unread")
    if not summary_only:
        return scanner.scan(), listing.list_all(policy, skipped)
    search = listing.Search(policy, skipped)
    snapshot, answers = scanner.scan_and(search.reads, brief=True)
    return snapshot, search.listing(answers)


def assessor_for(options: Options, policy: Policy) -> "Assessor":
    from .._assess.assessor import Assessor

    if options.get("library"):  # it makes jmespath importable: nodes have only the standard library
        import base64
        import zlib

        exec(zlib.decompress(base64.b64decode(options["library"])), {})
    return Assessor(policy, options.get("blocked") or ())


def facts_for(options: Options, snapshot: Optional[Snapshot]) -> Facts:
    if options.get("facts"):
        try:
            facts = facts_from(options["facts"])
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            raise ReaperError(f"facts is not what the hpcops.reaper.scan role makes: {error}") from error
        if facts.boot_id != proc.boot_id():
            raise ReaperError(NOT_THE_SAME_NODE)
        if proc.uptime() - facts.as_of > MAX_ANSWER_AGE:
            raise ReaperError(ANSWER_TOO_OLD)
        return facts
    rows = summaries.jobs_seen(snapshot) if snapshot else []
    seen = [row["job"] for row in rows] + list(snapshot.job_files if snapshot else ())
    job_ids = [job.strip() for job in options.get("job_ids") or ()]
    return Facts(
        taken_as_ended(job_ids, seen, summaries.aliases(rows)), proc.uptime(), families=summaries.families(rows)
    )
