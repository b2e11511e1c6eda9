"""The groups of processes on which a row's test is tried. A narrow group keeps a crowded node quick to judge."""

from typing import Callable, Dict, Iterable, List

from .case import Processes, above_live_jobs, live_work
from .claims import IN_DOUBT, LATER
from .decide import LIVE, once
from .facts import ENDED, RemoteUse
from .sessions import ended_jobs_session
from .snapshot import Connections, Process

__all__ = ["above_live_jobs", "live_work"]


def _claimed(status: str) -> Callable[[Processes], Iterable[int]]:
    return lambda case: case.claims_by_status[status]


# By the job that a process's own cgroup, variables or step daemon name.
of_ended_jobs, of_live_jobs, of_later_runs, of_jobs_in_doubt = map(_claimed, (ENDED, LIVE, LATER, IN_DOUBT))


def unclaimed(case: Processes) -> Iterable[int]:
    """Those that carry no job's evidence themselves."""
    return [pid for pid in case.subjects if pid not in case.claims]


def remembered(case: Processes) -> Iterable[int]:
    return case.view.saved


def accused(case: Processes) -> Iterable[int]:
    """Those that have a proof."""
    return case.proofs


def accused_parents(case: Processes) -> Iterable[int]:
    return case.proofs.keys() & case.view.tree.parents


def accused_newborns(case: Processes) -> Iterable[int]:
    return [pid for pid in case.view.newborns if pid in case.proofs]


def accused_near_ssh(case: Processes) -> Iterable[int]:
    """The accused, on a node where a user's ssh connection is up."""
    return case.proofs if any(not case.view.is_system(each) for each in case.view.ssh_above.values()) else ()


@once
def accused_units(case: Processes) -> List[int]:
    """The first accused process of each container or unit."""
    firsts = (next((each for each in members if each.pid in case.proofs), None) for members in case.view.units.values())
    return [each.pid for each in firsts if each]


def in_units(case: Processes) -> Iterable[int]:
    return [each.pid for members in case.view.units.values() for each in members]


def beside_units(case: Processes) -> Iterable[int]:
    """On a node that has containers or units, live work and all that is not accused, even root's."""
    return (case.subjects.keys() - case.proofs.keys()) | live_work(case).keys() if case.view.units else ()


def near_pbs_mom(case: Processes) -> Iterable[int]:
    """Everything, on a node whose scheduler's daemon does not name the job that it serves."""
    return case.subjects if any(each.daemon_job == "" for each in case.view.daemons) else ()


def near_hidden(case: Processes) -> Iterable[int]:
    hidden = case.view.snapshot.hidden
    return (
        [pid for pid, each in case.subjects.items() if each.ppid in hidden or each.session in hidden] if hidden else ()
    )


def unreadable(case: Processes) -> Iterable[int]:
    return [pid for pid, each in case.subjects.items() if each.unreadable]


@once
def of_the_system(case: Processes) -> List[int]:
    """Those that have a system account, a service's cgroup, or the name of one of the scheduler's programs."""
    site, is_system = case.view.site, case.view.policy.is_system
    names, uids = {*site.daemons, *site.services}, set(filter(is_system, {each.uid for each in case.subjects.values()}))
    return [
        pid
        for pid, p in case.subjects.items()
        if p.uid in uids or p.service or p.name in names or not p.uid or pid == 1
    ]


def clients(case: Processes) -> Iterable[int]:
    """The scheduler's."""
    names = case.view.site.clients
    return [pid for pid, each in case.subjects.items() if each.name in names]


def servers(case: Processes) -> Iterable[int]:
    """The accused that are on the site's list of shared servers."""
    return [pid for pid in case.view.snapshot.servers or () if pid in case.proofs]


@once
def in_servers(case: Processes) -> Dict[int, Process]:
    """Those servers and all below them, each with its server."""
    return case.view.tree.downwards({pid: case.subjects[pid] for pid in servers(case)})


def near_terminals(case: Processes) -> Iterable[int]:
    """Everything, on a node where some process has a terminal."""
    return case.subjects if any(each.terminal for each in case.subjects.values()) else ()


def users(case: Processes) -> Iterable[int]:
    """Live work, but not what has launched an ended job's processes: an MPI proxy does not use its ranks."""
    ended = [case.subjects[pid] for pid in case.claims_by_status[ENDED]]
    above = (case.subjects[pid] for pid in case.view.tree.above(ended) if pid not in case.objections)
    return live_work(case).keys() - {each.pid for each in above if ended_jobs_session(case, each)}


def matched(case: Processes) -> Iterable[int]:
    """Those that a site's rule matches."""
    return filter(case.subjects.__contains__, case.view.snapshot.site_rules or ())


def with_unseen_clients(case: Processes) -> Iterable[int]:
    connections = case.view.snapshot.connections
    return filter(case.proofs.__contains__, connections.unread if connections else ())


def with_remote_links(case: Processes) -> Iterable[int]:
    """The accused that are connected to another host, unless the verdicts are only for finding those."""
    connections = case.view.snapshot.connections
    return connections.remote.keys() & case.proofs.keys() if connections and case.view.facts.remote_use else ()


def polled(case: Processes) -> Iterable[int]:
    """The accused that have lately had many short connections from this node."""
    return (case.view.snapshot.connections or Connections()).closed.keys() & case.proofs.keys()


def kept(case: Processes) -> Iterable[int]:
    """The accused that another node has been found to use."""
    ids = (case.view.facts.remote_use or RemoteUse()).kept
    return [pid for pid in case.proofs if case.subjects[pid].id in ids] if ids else ()


def staying(case: Processes) -> Iterable[int]:
    """The users' processes that have an objection or are in an ssh session, except live work."""
    pids = {*case.objections, *(pid for pid in case.view.ssh_above if pid not in case.proofs)} - live_work(case).keys()
    return [pid for pid in pids if case.is_a_users(case.subjects[pid])]
