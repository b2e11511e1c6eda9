"""The vetoes. Each can only spare, so their order cannot decide whether a process dies. docs/verdicts.md lists them."""

from typing import Callable, Dict, List, Optional, Sequence, Set

from .case import SPARED, UNKNOWN, Case, Objection, Objections, Veto, claimed, with_descendants
from .claims import CGROUP, IN_DOUBT, LATER
from .facts import LIVE
from .proofs import STRAY
from .snapshot import SSHD, Process
from .unit_vetoes import bound_to, driven_by, entrants, foreign_unit, silent_manager
from .units import CONMON, unit_of
from .usage import used_by
from .view import NodeView

THIS_RUN = "this run"
NEWER = "newer than the answer"
SILENT = "silent manager"
ROOT_CONTAINER = "system account; see reaper_stop_root_containers"
_SSH_CLIENTS = ("ssh", "ssh-agent", "sshpass")


def live_job(case: Case) -> Objections:
    """It, or anything above or below it, has evidence of a live job."""
    view, live = case.view, dict(case.objections(_of_live_jobs))
    for pid, below in view.tree.above([view.running[pid] for pid in live]).items():
        if pid not in live and (pid in case.proofs or not view.is_system(view.running[pid])):
            live[pid] = live[below.pid]._replace(why=f"above process {below.pid}, which is live: {live[below.pid].why}")
    return live


def submitter(case: Case) -> Objections:
    """It is a client of the scheduler that may hold a live job, whatever variables it carries."""
    view = case.view
    clients = {
        process.pid: Objection(LIVE, f"{process.name} may hold one of its owner's live jobs")
        for process in view.tree.top_down
        if process.name in view.site.clients
        and not view.is_system(process)
        and (view.owner_may_be_busy(process) or view.age(process) < 0)
    }
    return with_descendants(view, clients)


def unseen(case: Case) -> Objections:
    """Something that a proof or a veto needs could not be seen."""
    view, doubts = case.view, claimed(case, IN_DOUBT, UNKNOWN)
    harmless = {each.pid for each in view.this_run}  # an unreadable login above this run would cast doubt on all
    for process in view.tree.top_down:
        matters = process.pid not in harmless and (process.pid in case.proofs or not view.is_system(process))
        why = _what_is_unseen(case, process) if matters else ""
        if why:
            doubts.setdefault(process.pid, Objection(UNKNOWN, why))
    return with_descendants(view, doubts)


def service(case: Case) -> Objections:
    """It belongs to a system account or service, to a user's service manager, or to this run."""
    view = case.view
    # Jobs and logins inherit the unit of the daemon that starts them, whatever a site has named it.
    launchers = {*SSHD, *view.site.daemons, *view.site.services}
    inherited = {each.service for each in view.tree.top_down if each.uid == 0 and each.name in launchers}
    rules = dict.fromkeys(_helpers(case), "scheduler's helper")
    for process in view.tree.top_down:
        is_stray = not _is_tied_to_a_job(case, process)
        if (
            (view.is_system(process) and not _may_be_stopped(case, process))
            or process.pid == 1
            or (process.uid == 0 and is_stray)
        ):
            is_roots_container = process.unit and process.pid in case.proofs and unit_of(process.unit).is_container
            rules[process.pid] = ROOT_CONTAINER if is_roots_container else "system account"
        elif process.service and (is_stray or process.service not in inherited):
            rules[process.pid] = f"system service {process.service}"
        elif process.name in view.site.services and is_stray:
            rules[process.pid] = f"system service {process.name}"
    rules.update(dict.fromkeys(_of_this_run(case), THIS_RUN))
    return {pid: Objection(SPARED, rule) for pid, rule in rules.items()}


def login(case: Case) -> Objections:
    """It is below a terminal login that no job opened, or in an ssh session still connected from outside."""
    view, proofs = case.view, case.proofs
    terminals = {pid: each for pid, each in view.running.items() if each.terminal and not _opened_by_job(case, each)}
    # What a person detaches stays in the login's audit session.
    sessions = {(each.uid, each.audit_session) for each in terminals.values() if each.audit_session >= 0}
    terminals.update((pid, each) for pid, each in view.running.items() if (each.uid, each.audit_session) in sessions)
    rules = {
        pid: "login with a terminal"
        for pid in view.tree.downwards(terminals, lambda parent, _: parent.name not in SSHD or parent.uid != 0)
        if pid not in proofs or proofs[pid].basis != CGROUP
    }
    for pid, sshd in view.ssh_above.items():
        if pid in proofs and proofs[pid].basis in (STRAY, "session") and _is_from_outside(view, sshd):
            rules.setdefault(pid, "login that is still connected")
    return {pid: Objection(SPARED, rule) for pid, rule in rules.items()}


def in_use(case: Case) -> Objections:
    """A live job's process is its client, is at the other end of its pipe, or runs in its container or below it."""
    view, proofs = case.view, case.proofs
    work = case.objections(_live_work)
    # It has started a live job's process, so it is that job's server.
    live = case.objections(_of_live_jobs)
    servers = {
        pid: below
        for pid, below in view.tree.above([view.running[pid] for pid in live]).items()
        if pid in proofs and pid not in live and view.running[pid].name not in SSHD
    }
    used = view.tree.downwards(servers, lambda parent, _: parent.name not in SSHD)
    users = [view.running[pid] for pid in (*work, *used)]
    used = {**used_by(view, users, _passes(case), _parts(case)), **used}
    used = {**driven_by(case, users), **used}
    objections = {pid: Objection(SPARED, f"in use by process {user.pid} ({user.name})") for pid, user in used.items()}
    return {pid: each for pid, each in {**entrants(case), **objections}.items() if pid in proofs and pid not in work}


def shared_server(case: Case) -> Objections:
    """It is on the site's list of servers that later jobs reuse, and its owner has a live job here."""
    view = case.view
    below = view.tree.downwards({pid: view.running[pid] for pid in view.snapshot.servers if pid in view.running})
    # A job that began after the scheduler was asked may have nothing else on this node.
    wanted = {
        server.pid
        for pid, server in below.items()
        if view.owner_has_job(server) or (view.age(view.running[pid]) < 0 and server.uid in (view.facts.busy or ()))
    }
    below = {pid: server for pid, server in below.items() if server.pid in wanted}
    # What a live job starts in an old job's tmux keeps that job's evidence, even after it has left its pane.
    by_evidence = {(each.uid, trace): each for each in below.values() for trace in (*each.tags, *each.cgroup_jobs)}
    for process in view.tree.top_down if by_evidence else ():
        may_be_detached = process.multiplexed or not process.tags
        for trace in process.tags or process.cgroup_jobs:
            if may_be_detached and (process.uid, trace) in by_evidence and view.live_job_could_have_started(process):
                below.setdefault(process.pid, by_evidence[process.uid, trace])
    rules = {pid: f"shared server {each.name}" for pid, each in view.tree.downwards(below).items()}
    for pid, sshd in view.ssh_above.items():  # its other end may be a control master
        if pid == sshd.pid and pid in case.proofs and view.owner_has_job(sshd):
            rules.setdefault(pid, "ssh connection that may be shared")
    return {pid: Objection(SPARED, rule) for pid, rule in rules.items()}


def site_rule(case: Case) -> Objections:
    """A ``reaper_spare`` expression matches it or a process above it, or cannot be decided."""
    matches = case.view.snapshot.site_rules
    rules = {**case.view.tree.downwards({pid: rule for pid, rule in matches.items() if pid in case.proofs}), **matches}
    return {pid: Objection(SPARED, rule) for pid, rule in rules.items()}


def newer_than_the_answer(case: Case) -> Objections:
    """It was born after the scheduler answered and descends from nothing condemned, or it is of a later run."""
    view, proofs = case.view, case.proofs
    newer = dict(with_descendants(view, claimed(case, LATER, LIVE)))
    old = {pid for pid in proofs if view.age(view.running[pid]) >= 0 or pid in view.saved}
    sessions = {view.running[pid].session for pid in old} - {0}
    families = {*view.facts.families, *(view.running[pid].family for pid in old)} - {0}
    for process in view.tree.top_down if len(old) < len(proofs) else ():
        if process.pid not in proofs or process.pid in old:
            continue
        parent = view.tree.parent(process)
        if parent and parent.name in SSHD:
            descends = False
        elif parent and (parent.pid in proofs or parent.daemon_job is not None):
            descends = parent.pid in old
        else:  # an orphan keeps the session and the family that it was born in
            descends = process.session in sessions or process.family in families
        if descends:
            old.add(process.pid)
        else:
            newer.setdefault(process.pid, Objection(SPARED, NEWER))
    return newer


def collateral(case: Case) -> Objections:
    """Ending it would end something that is spared."""
    spared = _spared_otherwise(case)
    objections: Dict[int, Objection] = {}
    while True:  # a unit stays whole, and then so does all that its other processes need
        objections.update(bound_to(case, {**spared, **objections}))
        needed = _needed_by(case, {**spared, **objections})
        objections.update(needed)
        if not (case.view.units and (needed or bound_to(case, {**spared, **objections}))):
            return objections


def _needed_by(case: Case, spared: Objections) -> Dict[int, Objection]:
    view = case.view
    # A live process goes first, so that it is the one that its ancestors' verdicts name.
    wards = [view.running[pid] for pid in sorted(spared, key=lambda pid: (spared[pid].verdict != LIVE, pid))]
    # A unit can be in use through its manager, and then its connections have not been followed yet.
    covered = {*case.objections(_live_work), *(pid for pid in case.objections(in_use) if not view.running[pid].unit)}
    used = used_by(view, [each for each in wards if each.pid not in covered], _passes(case), _parts(case))
    above_used = {pid: used[each.pid] for pid, each in view.tree.above([view.running[pid] for pid in used]).items()}
    objections = {}
    for pid, ward in {**above_used, **used, **view.tree.above(wards)}.items():
        if pid in case.proofs and pid not in spared:
            theirs = spared[ward.pid]
            why = f"needed by process {ward.pid}, which is {theirs.verdict}: {theirs.why}"
            objections[pid] = theirs._replace(why=why)
    return objections


# When several hold, a report names the first.
VETOES: Sequence[Veto] = (
    live_job,
    submitter,
    unseen,
    silent_manager,
    service,
    site_rule,
    shared_server,
    in_use,
    login,
    newer_than_the_answer,
    foreign_unit,
    collateral,
)


def may_have_users(case: Case) -> bool:
    """Whether a live job or a person could be using a leftover. If not, its connections need not be read."""
    view = case.view
    own = {each.pid for each in view.this_run}
    others = [sshd for pid, sshd in view.ssh_above.items() if pid == sshd.pid and pid not in own]
    has_login = any(not view.is_system(sshd) and _is_from_outside(view, sshd) for sshd in others)
    return view.has_a_job() or has_login or bool(case.objections(_live_work) or case.objections(login))


def _spared_otherwise(case: Case) -> Objections:
    """Return the users' processes that stay for another reason than ``collateral``."""
    view = case.view
    # Any session that stays keeps its ssh connection.
    spared = {pid: Objection(SPARED, "no job claims it") for pid in view.ssh_above if pid not in case.proofs}
    for veto in (*reversed(case.vetoes), _live_work):
        if veto is not collateral:
            spared.update(case.objections(veto))
    return {pid: each for pid, each in spared.items() if pid in case.proofs or not view.is_system(view.running[pid])}


def _of_live_jobs(case: Case) -> Objections:
    """Return the processes that have a live job's evidence themselves, or above them."""
    view = case.view
    live = claimed(case, LIVE, LIVE)
    helpers = _helpers(case)
    for process in view.tree.top_down:
        if process.pid in live or process.pid in helpers:
            continue
        daemon = view.daemon_above.get(process.pid) or view.daemon_above.get(process.session)
        if daemon and daemon.daemon_job == "" and not view.is_system(process) and _may_be_launched(case, process):
            live[process.pid] = Objection(LIVE, "descends from the scheduler's daemon")
    return with_descendants(view, live)


def _may_be_launched(case: Case, process: Process) -> bool:
    """pbs_mom does not say for which job it has started a process."""
    view = case.view
    if process.pid not in case.claims and process.pid not in view.saved:
        return not _is_tied_to_a_job(case, view.tree.parent(process))
    # By the time of its epilog, pbs_mom has killed what it started for that run.
    next_run = view.facts.in_epilog and process.state != "D" and process.pid not in view.saved
    return next_run or view.owner_has_job(process) or view.facts.own_jobs_only


def _live_work(case: Case) -> Objections:
    """Return the processes that may be working for a live job."""
    view = case.view
    work = {
        pid: Objection(LIVE, "no job claims it, but a live job of its owner could have started it")
        for pid, process in view.running.items()
        if pid not in case.proofs
        and not (view.is_system(process) or process.service)
        and view.live_job_could_have_started(process)
    }
    for veto in (newer_than_the_answer, unseen, submitter, live_job):
        work.update(case.objections(veto))
    return {pid: each for pid, each in work.items() if view.running[pid].daemon_job is None}


def _what_is_unseen(case: Case, process: Process) -> str:
    view, snapshot, proof = case.view, case.view.snapshot, case.proofs.get(process.pid)
    if (process.ppid in snapshot.hidden or process.session in snapshot.hidden) and (proof or not process.terminal):
        return "its parent is hidden, and may be a live job's step daemon"
    if proof and process.pid in snapshot.connections.unread:
        return "it may have a client that this run cannot see"
    if not process.unreadable or process.service or (process.name in SSHD and process.unreadable == "denied"):
        return ""
    # Its environment may name a live job, unless other evidence settles the matter.
    if proof and (proof.name == CGROUP or process.pid in view.saved):
        return ""
    if _is_tied_to_a_job(case, process) and not view.live_job_could_have_started(process):
        return ""
    if process.unreadable == "blocked":
        return f"reading its environment blocked (state {process.state})"
    return "only root may read its environment"


def _may_be_stopped(case: Case, process: Process) -> bool:
    """Whether a system account's process is in a container that may go all the same."""
    if not (process.unit and unit_of(process.unit).is_container and process.pid in case.proofs):
        return False
    # Rootful podman's conmon runs as root whatever the container does, and so does its command to tidy up.
    parent = case.view.tree.parent(process)
    is_podmans = process.name == CONMON or (parent and parent.name == CONMON and parent.session == process.session)
    return case.view.policy.stop_root_containers or bool(is_podmans)


def _helpers(case: Case) -> Set[int]:
    """Return such processes as the pbs_mom that copies a job's output as its owner, with their untagged children."""
    view = case.view
    tops = {pid: each for pid, each in view.running.items() if each.name in view.site.daemons and each.uid != 0}
    return set(view.tree.downwards(tops, lambda parent, child: parent.uid == child.uid and not child.tags))


def _of_this_run(case: Case) -> List[int]:
    """The controller may be a compute node. Its ssh control masters are then orphans here."""
    view = case.view
    controller = view.running.get(int(view.facts.controller.partition(":")[0] or 0))
    controller = controller if controller and controller.id == view.facts.controller else None
    tops = [each for each in (*view.this_run[:1], controller) if each]
    pids = [*view.tree.downwards({each.pid: each for each in tops}), *view.tree.above(tops)]
    if controller:
        for each in view.tree.top_down:
            is_ssh = each.uid == controller.uid and each.name in _SSH_CLIENTS
            if is_ssh and (not _is_tied_to_a_job(case, each) or each.start >= controller.start):
                pids.append(each.pid)
    return pids


def _is_tied_to_a_job(case: Case, process: Optional[Process]) -> bool:
    proof = case.proofs.get(process.pid) if process else None
    return proof is not None and proof.verdict != STRAY


def _opened_by_job(case: Case, process: Process) -> bool:
    """Whether a job opened this process's terminal."""
    view = case.view
    leader = view.running.get(process.session, process)
    parent = view.tree.parent(leader)
    if not (leader.pid in case.claims or _is_tied_to_a_job(case, leader)):
        return False
    # A person's shell can replace itself with one that has a job's variables.
    return not (parent and (parent.name == "login" or (parent.name in SSHD and _is_from_outside(view, parent))))


def _is_from_outside(view: NodeView, sshd: Process) -> bool:
    """The controller counts as outside for the user that it logs in as, even if it is a compute node."""
    logins = [each for each in view.this_run if each.name in SSHD and each.uid == sshd.uid]
    like_this_run = any(view.peer_of(each) == view.peer_of(sshd) for each in logins)
    return like_this_run or not view.came_from(sshd, view.facts.nodes)


def _passes(case: Case) -> Callable[[Process], bool]:
    """System daemons serve everybody, so what they are connected to says nothing about one job."""
    view, work = case.view, case.objections(_live_work)
    return lambda each: each.pid in work or bool(each.unit) or not (view.is_system(each) or each.service)


def _parts(case: Case) -> Callable[[Process], List[Process]]:
    """A server is not whole without its children, and the orphans in a session that it leads."""
    view = case.view
    sessions: Dict[int, List[Process]] = {}
    for process in view.tree.top_down if view.snapshot.connections.uses else ():
        sessions.setdefault(process.session, []).append(process)
    return lambda each: (
        [*view.tree.children(each), *sessions.get(each.pid, ())]
        if each.pid in case.proofs and each.name not in SSHD
        else []
    )
