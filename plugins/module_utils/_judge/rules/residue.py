"""The rules for residue. "Nobody holds it" can be proved, but "nobody will open it again" cannot.

docs/residue.md has the same table in words. No row asks for an item's kind.
"""

from typing import Iterable, List

from ..decide import LEFTOVER, LIVE, SPARED, UNKNOWN, Rule, Table
from ..facts import ENDED, number_of
from ..item import CGROUP, FILE, PRIVATE_SEGMENT, TREE, Item
from ..residue_case import AWAITED, MOUNTED, NAMED, SITE_RULES
from ..residue_case import ResidueCase as Case

_ONLY_LEFTOVERS = "only leftovers"


def _all(case: Case) -> Iterable[int]:
    return case.subjects


def _of_jobs(case: Case) -> List[int]:
    return case.of_jobs


def _of_users(case: Case) -> List[int]:
    return case.of_users


def _held(case: Case) -> List[int]:
    return case.held


def _only_unclaimed(case: Case) -> List[int]:
    return [key for key in case.of_users if all(each.rule != _ONLY_LEFTOVERS for each in case.proofs.get(key, ()))]


def _not_only_leftovers(case: Case) -> List[int]:
    return [*case.of_jobs, *_only_unclaimed(case)]


def _ended_job(case: Case, item: Item) -> str:
    return f"job {item.job} has ended" if case.view.job(item.job).status == ENDED else ""


def _only_leftovers(case: Case, item: Item) -> str:
    """Nothing that could open it again was there when it was last changed, and it is nobody's input."""
    if item.form not in (FILE, PRIVATE_SEGMENT) or not case.is_released(item):
        return ""
    if case.job_could_have_changed(item, item.is_shared) or case.process_could_have_changed(item):
        return ""
    return "" if item.is_input and case.who_may_open(item) else "only leftovers held it"


def _unclaimed(case: Case, item: Item) -> str:
    return "nothing holds it, and its owner has nothing here"


def _live_job(case: Case, item: Item) -> str:
    if item.job:
        job = case.view.job(item.job)
        return f"job {item.job} is {job.state or 'not known to have ended'}" if job.status == LIVE else ""
    is_its_own = case.job_could_have_changed(item, anybodys=False) and not case.is_released(item)
    return "a live job of its owner could have made it" if is_its_own else ""


def _held_by_a_job(case: Case, item: Item) -> str:
    for process in filter(None, map(case.view.running.get, case.holders(item))):
        if any(case.view.job(seen).status == LIVE for seen in case.jobs_of(process)):
            return f"held by process {process.pid} ({process.name}) of a live job"
    return ""


def _job_in_doubt(case: Case, item: Item) -> str:
    view, job = case.view, case.view.job(item.job)
    may_be_live = job.status != LIVE and (job.status != ENDED or view.is_witnessed(job) or view.has_a_later_run(job))
    return f"the scheduler does not list job {item.job} as live, but it may be" if may_be_live else ""


def _jobs_unknown(case: Case, item: Item) -> str:
    is_known = case.facts.busy is not None or item.uid in case.evidence.known_uids
    return "" if is_known else "no scheduler was asked whether its owner has a job here"


def _no_node(case: Case, item: Item) -> str:
    return "not a compute node" if case.facts.busy is not None and not case.facts.compute_node else ""


def _job_still_here(case: Case, item: Item) -> str:
    is_here = number_of(case.view.job(item.job).id) in case.jobs_here
    return f"job {item.job} still has processes here, or has started again" if is_here else ""


def _live_part(case: Case, item: Item) -> str:
    has_one = case.view.job(item.job).has_live_part
    return f"{item.job} is an array or a heterogeneous job with a part that has not ended" if has_one else ""


def _may_be_requeued(case: Case, item: Item) -> str:
    may_be = case.evidence.is_stale and case.view.job(item.job).state
    return f"job {item.job} can still be requeued, and this node cannot ask whether it was" if may_be else ""


def _is_held(case: Case, item: Item) -> str:
    holders = case.holders(item)
    for process in filter(None, map(case.view.running.get, holders)):
        return f"held by process {process.pid} ({process.name})"
    return "held by a process that this scan did not see" if holders or (item.is_busy and not item.holders) else ""


def _named(case: Case, item: Item) -> str:
    pid = (case.evidence.named or {}).get(item.path)
    return f"process {pid} ({case.view.snapshot.processes[pid].name}) names it" if pid else ""


def _mounted(case: Case, item: Item) -> str:
    return (case.evidence.mounted or {}).get(item.path, "")


def _doubt(case: Case, item: Item) -> str:
    return item.doubt


def _awaited(case: Case, item: Item) -> str:
    if item.path in case.evidence.job_directories or item.alias in case.evidence.job_directories:
        return "a live or waiting job has its working directory there"
    return "a waiting job of its owner asks for this node" if item.uid in case.waiting.asking else ""


def _may_be_wanted(case: Case, item: Item) -> str:
    return case.who_may_open(item)


def _young(case: Case, item: Item) -> str:
    """What leftovers held is never old, nor is what a job has left when its epilog comes."""
    age = case.age(item)
    if age >= case.policy.residue_min_age or (item.job and (case.is_released(item) or case.facts.in_epilog)):
        return ""
    return "changed since the scheduler answered" if age < 0 else "younger than reaper_residue_min_age"


def _live_change(case: Case, item: Item) -> str:
    if case.age(item) >= case.policy.residue_min_age:
        return ""
    others_may = item.is_shared and (item.is_open or item.form not in (TREE, CGROUP))
    could_have = case.job_could_have_changed(item, others_may) or case.process_could_have_changed(item)
    return "it changed within reaper_residue_min_age, and live work could have changed it" if could_have else ""


def _site_rule(case: Case, item: Item) -> str:
    return (case.evidence.site_rules or {}).get(item.path, "")


TABLE: Table = (
    (
        Rule("ended job", LEFTOVER, _of_jobs, _ended_job),
        Rule(_ONLY_LEFTOVERS, LEFTOVER, _of_users, _only_leftovers),
        Rule("unclaimed", LEFTOVER, _of_users, _unclaimed),
    ),
    (
        Rule("live job", LIVE, _all, _live_job),
        Rule("held by a job", LIVE, _held, _held_by_a_job),
        Rule("job in doubt", UNKNOWN, _of_jobs, _job_in_doubt),
        Rule("jobs unknown", UNKNOWN, _of_users, _jobs_unknown),
        Rule("no node", SPARED, _all, _no_node),
        Rule("job still here", SPARED, _of_jobs, _job_still_here),
        Rule("live part", SPARED, _of_jobs, _live_part),
        Rule("may be requeued", SPARED, _of_jobs, _may_be_requeued),
        Rule("held", SPARED, _held, _is_held),
        Rule("named", SPARED, _all, _named, needs=[NAMED]),
        Rule("mounted", SPARED, _all, _mounted, needs=[MOUNTED]),
        Rule("doubt", SPARED, _all, _doubt),
        Rule("awaited", SPARED, _all, _awaited, needs=[AWAITED]),
        Rule("may be wanted", SPARED, _only_unclaimed, _may_be_wanted),
        Rule("live change", SPARED, _all, _live_change),
        Rule("young", SPARED, _not_only_leftovers, _young),
        Rule("site rule", SPARED, _all, _site_rule, needs=[SITE_RULES]),
    ),
)
