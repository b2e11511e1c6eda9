"""The options and replies of a node's scan and kill, which the modules and the ClusterShell fan-out share."""

from typing import TYPE_CHECKING, Any, Dict, List, Optional

from .._errors import ReaperError, StaleFactsError
from .._history import node_log
from .._judge.facts import Facts, facts_from
from .._judge.snapshot import Snapshot
from .._policy import Policy
from .._scan import proc, summaries
from .._typing import TypedDict

if TYPE_CHECKING:
    from .._assess.assessor import Assessor
    from .._assess.links import Links
    from .._judge.record import KillRecord, Record
    from .._residue.records import ResidueRecord
    from .._scan.peers import PeerReply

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
    clients: str
    watch: bool
    log_after: str
    residue_scope: Dict[str, Any]
    grace: float
    settle: float
    ticket: str
    wait: float


class ScanReply(summaries.Summary, total=False):
    processes: "List[Record]"
    links: "Links"
    peer: "PeerReply"
    log: node_log.Collected
    residue: "List[ResidueRecord]"
    residue_unread: Dict[str, str]


class KillReply(TypedDict, total=False):
    changed: bool
    processes: "List[KillRecord]"
    survivors: List[str]
    events: List[Dict[str, object]]
    log: node_log.Collected
    residue: "List[ResidueRecord]"
    residue_unread: Dict[str, str]
    warnings: List[str]
    failed: bool
    msg: str


def assessor_for(options: Options, policy: Policy) -> "Assessor":
    from .._assess.assessor import Assessor
    from .._assess.reader import Reader

    if options.get("library"):  # it makes jmespath importable: nodes have only the standard library
        import base64
        import zlib

        exec(zlib.decompress(base64.b64decode(options["library"])), {})
    return Assessor(Reader(policy, options.get("blocked") or ()))


def facts_for(options: Options, snapshot: Optional[Snapshot]) -> Facts:
    if options.get("facts"):
        try:
            facts = facts_from(options["facts"])
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            raise ReaperError(f"facts is not what the hpcops.reaper.scan role makes: {error}") from error
        if facts.boot_id != proc.boot_id():
            raise StaleFactsError(NOT_THE_SAME_NODE)
        if proc.uptime() - facts.as_of > MAX_ANSWER_AGE:
            raise StaleFactsError(ANSWER_TOO_OLD)
        return facts
    from .._assess import node_facts

    job_ids = [job.strip() for job in options.get("job_ids") or ()]
    return node_facts.from_job_ids(snapshot or Snapshot({}, 0), job_ids, proc.uptime())
