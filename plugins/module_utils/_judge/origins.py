"""Works out where each process came from: over ssh from some address, or through the scheduler's daemon."""

from typing import Dict, Hashable, List, NamedTuple, Sequence, Tuple

from .snapshot import SSHD, Process, Snapshot
from .traces import Site
from .tree import Tree

_TERMINAL_SERVERS = (*SSHD, "login", "mosh-server")


class Origin(NamedTuple):
    """What the processes of one login, or of one tree outside any login, have in common."""

    began: int  # clock ticks after boot
    peers: Tuple[str, ...]  # the addresses that its ssh connection is said to have come from; nearly always one or none
    is_from_the_daemon: bool
    is_connected: bool  # its ssh connection is up
    terminals: Sequence[Process]  # the leaders of its sessions whose terminal may have a person at it


class Origins:
    def __init__(self, snapshot: Snapshot, tree: Tree, site: Site) -> None:
        self._snapshot, self._tree, self._site = snapshot, tree, site
        roots = [each for each in tree.top_down if each.uid == 0]
        daemons = [each for each in roots if each.name in site.daemons or each.name in site.services]
        self._daemons = [each for each in daemons if not each.cgroup_jobs]
        self._sshds = [each for each in roots if each.name in SSHD]
        self._no_logins = {-1, *(each.audit_session for each in roots if each.pid == 1 or each in daemons)}
        self._tops: Dict[int, Process] = {}
        self._members: Dict[Hashable, List[Process]] = {}
        self._origins: Dict[Hashable, Origin] = {}
        for process in tree.top_down:
            parent = tree.parent(process)
            is_users = parent and not site.policy.is_system(parent.uid)
            self._tops[process.pid] = self._tops[parent.pid] if parent and is_users else process
            self._members.setdefault(self._key(process), []).append(process)

    def of(self, process: Process) -> Origin:
        key = self._key(process)
        if key not in self._origins:
            self._origins[key] = self._trace(self._members[key], is_a_login=not isinstance(key, int))
        return self._origins[key]

    def _key(self, process: Process) -> Hashable:
        """An audit session and logind's scope are inherited, and outlast both sshd and a wiped environment."""
        if process.audit_session not in self._no_logins:
            return "audit", process.audit_session
        if _scope_of(process) and all(each.home != process.home for each in self._daemons):
            return "scope", process.home
        return self._tops[process.pid].pid

    def _trace(self, members: Sequence[Process], is_a_login: bool) -> Origin:
        top, processes = members[0], self._snapshot.processes
        leaders = {each.session: processes[each.session] for each in members if each.session in processes}
        starts = [each.start for each in (*members, *leaders.values()) if each.uid == top.uid or is_a_login]
        peers = {each.ssh_peer for each in members}
        for name in {_scope_of(each) for each in members if is_a_login} & self._snapshot.logins.keys():
            starts.append(self._snapshot.logins[name].start)
            peers.add(self._snapshot.logins[name].peer)
        parent = self._tree.parent(top)
        is_below_sshd = not is_a_login and parent is not None and parent.name in SSHD
        is_connected = is_below_sshd or any(self._is_a_connection(each) for each in members if each.name in SSHD)
        from_the_daemon = not (is_a_login or is_connected) and self._is_from_the_daemon(top)
        return Origin(
            began=min(starts),
            # A job's processes carry the ssh variables of the shell that submitted it.
            peers=() if from_the_daemon else tuple(sorted(peers - {""})),
            is_from_the_daemon=from_the_daemon,
            is_connected=is_connected,
            terminals=[each for each in leaders.values() if each.terminal and self._may_have_a_person(each)],
        )

    def _is_a_connection(self, process: Process) -> bool:
        """A user's own sshd only listens. Its children are the connections."""
        parent = self._tree.parent(process)
        is_served = self._site.policy.is_system(process.uid) or not parent or parent.name in SSHD
        return is_served or bool(self._tree.children(process))

    def _may_have_a_person(self, leader: Process) -> bool:
        """The terminal of a pane, a notebook or ``srun --pty`` has another program at its other end."""
        parent, is_system = self._tree.parent(leader), self._site.policy.is_system
        if leader.daemon_job is not None or (parent and (parent.daemon_job is not None or parent.pid == 1)):
            return leader.daemon_job is None and is_system(leader.uid) and not (leader.tags or leader.cgroup_jobs)
        return not parent or parent.name in _TERMINAL_SERVERS or (is_system(parent.uid) and not leader.unit)

    def _is_from_the_daemon(self, top: Process) -> bool:
        """It has the daemon's cgroup and audit session, and nothing that came over ssh could have both."""
        parent = self._tree.parent(top)
        if parent and parent.daemon_job is not None:
            return True
        if parent and parent.pid != 1:
            return False
        in_its_unit = any(part.partition(".")[0].endswith(tuple(self._site.units)) for part in top.home.split("/"))
        if not any(
            each.audit_session == top.audit_session and (in_its_unit or each.home == top.home) for each in self._daemons
        ):
            return False
        return all(each.home != top.home for each in self._sshds) or self._logins_get_audit_sessions()

    def _logins_get_audit_sessions(self) -> bool:
        """The settings say so, and no login on the node shows that they do not work."""
        unmarked = [each for each in self._sshds if each.audit_session in self._no_logins]
        return self._snapshot.has_pam_loginuid and not any(map(self._runs_a_command, unmarked))

    def _runs_a_command(self, sshd: Process) -> bool:
        """Until then, a login may not have got as far as PAM's session."""
        children = [each for each in self._tree.children(sshd) if each.audit_session in self._no_logins]
        return any(each.name not in SSHD or self._runs_a_command(each) for each in children)


def _scope_of(process: Process) -> str:
    """Return the id of the logind session in whose scope it is, or ""."""
    name = process.home.rpartition("/")[2]
    return name[len("session-") : -len(".scope")] if name.startswith("session-") and name.endswith(".scope") else ""
