"""The judge's only caller. It reads each costly part of the evidence once the judge says that a verdict hangs on it."""

from typing import Collection, Dict, Mapping, Optional, Sequence

from .._judge.case import Processes
from .._judge.decide import LIVE, Table
from .._judge.facts import Facts
from .._judge.rules.table import TABLE
from .._judge.saved import SavedVerdict
from .._judge.services import peers_of_live_work, services_of
from .._judge.snapshot import SSHD, Connections, Process, Snapshot
from .._judge.verdicts import ZOMBIE, Judgement, Verdict
from .._judge.view import Site
from .._schedulers import known
from .links import MAX_LOOKUPS, Links, pack
from .reader import Reader

Saved = Mapping[str, SavedVerdict]


class Assessor:
    def __init__(self, reader: Reader, table: Table = TABLE) -> None:
        self.reader = reader
        self.policy = reader.policy
        self.site = Site(self.policy, known.traces_of(self.policy))
        self.evidence = Snapshot({}, 0)  # the last snapshot that was judged, with all that was read for it
        self._table = table
        self._case: Optional[Processes] = None
        self._polls: Optional[Mapping[int, Sequence[float]]] = None

    def judge(self, snapshot: Snapshot, facts: Facts, saved: Saved) -> Dict[int, Verdict]:
        """Return the verdicts by pid."""
        processes = snapshot.processes.values()
        # A job's processes carry the ssh variables of the shell that submitted it, which say nothing about this node.
        sshds = {each.pid for each in processes if each.name in SSHD}
        users = (each for each in processes if not self.policy.is_system(each.uid))
        logins = (each for each in users if each.terminal or not each.tags or each.ppid in sshds)
        peers = {*(each.ssh_peer for each in logins), *(each.peer for each in snapshot.logins.values())}
        may_accuse = facts.jobs or facts.compute_node or facts.allocations or saved
        self.evidence = snapshot._replace(
            peer_names=self.reader.peer_names(peers - {""} - facts.peers.keys() if facts.nodes else ()),
            may_have_remote_links=not may_accuse or self.reader.may_have_remote_links(snapshot),
            servers=self.reader.servers_among(processes),
            site_rules=None if self.policy.spare else {},
            units=None if any(each.unit for each in processes) else {},
        )
        seeks_links = facts.remote_use is None and self.evidence.may_have_remote_links
        has_old_runs = any(job.status != LIVE or job.restarts for job in facts.jobs.values())
        judgement = Judgement(self.evidence, facts, self.site, saved, self._table)
        while True:
            at_stake = [pid for pid in judgement.case.at_stake if not judgement.is_dying(pid)]
            # What is spared here may keep leftovers on other nodes, so its connections count too.
            wants_links = (
                seeks_links and (has_old_runs or judgement.case.proofs) and "connections" in judgement.case.unread
            )
            if not (at_stake or wants_links):
                self._case = judgement.case
                return judgement.verdicts()
            self.evidence = self._with_what_is_unread(judgement, at_stake)
            judgement.add(self.evidence)

    def links(self, callers: Sequence[str] = ()) -> Optional[Links]:
        """Describe the last judged snapshot's services that other hosts are connected to, or ``callers`` may poll."""
        services = services_of(self._case, bool(callers)) if self._case else []
        if not (self._case and services):
            return None
        peers = sorted({link.peer for each in services for link in each.links})
        callers = callers if any(each.ports for each in services) else ()
        names = self.reader.peer_names({*peers[:MAX_LOOKUPS], *(each.split()[0] for each in callers[:MAX_LOOKUPS])})
        return pack(services, self.evidence.processes, names, peers_of_live_work(self._case), callers)

    def judge_newborn(
        self, newborn: Process, relatives: Dict[int, Process], facts: Facts, saved: Saved, condemned: Collection[int]
    ) -> Optional[Verdict]:
        """Judge a process before it can fork again, by its ``relatives`` and the last evidence, in which some pids were
        ``condemned``. What cannot be read at once stays unread, and so spares it."""
        last = self.evidence
        new = [each for pid, each in relatives.items() if last.processes.get(pid) != each]
        glimpse = last._replace(
            processes=relatives,
            servers={*(last.servers or ()), *self.reader.servers_among(new)},
            site_rules=None if self.policy.spare else {},
            connections=Connections() if self._has_no_users(newborn, condemned) else None,
            units=last.units or {},
        )
        judgement = Judgement(glimpse, facts, self.site, saved, self._table)
        if self.policy.spare and last.site_rules is not None:
            verdicts = judgement.verdicts(if_all_were_read=True)
            rules = {
                each.pid: self.reader.try_rules_at_once(each, verdicts[each.pid])
                for each in new
                if each.pid in verdicts
            }
            matched = {pid: rule for pid, rule in {**last.site_rules, **rules}.items() if rule}
            judgement.add(glimpse._replace(site_rules=matched))
        return judgement.verdicts().get(newborn.pid)

    def _with_what_is_unread(self, judgement: Judgement, at_stake: Collection[int]) -> Snapshot:
        snapshot, unread = self.evidence, judgement.case.unread
        if "units" in unread:
            wanted = {snapshot.processes[pid].unit for pid in at_stake} - {""}
            snapshot = snapshot._replace(units=self.reader.units(snapshot, wanted))
        if (
            "site_rules" in unread
        ):  # on more than those at stake: a rule protects a process's children, and what it uses
            verdicts = judgement.verdicts(if_all_were_read=True)
            pids = [
                pid
                for pid, each in verdicts.items()
                if (each.proof or each.verdict not in (LIVE, ZOMBIE)) and not each.dying
            ]
            tried = [snapshot.processes[pid] for pid in dict.fromkeys((*at_stake, *pids)) if pid in verdicts]
            snapshot = snapshot._replace(
                site_rules=self.reader.try_rules(tried, verdicts, self.reader.labels(snapshot, tried))
            )
        if "connections" in unread or (snapshot.site_rules and snapshot.connections is None):
            snapshot = snapshot._replace(connections=self._read_connections(snapshot))
        return snapshot

    def _read_connections(self, snapshot: Snapshot) -> Connections:
        """Polls are those of the first reading. The kernel soon forgets them, and a kill closes connections itself."""
        found = self.reader.connections(snapshot)
        if self._polls is None:
            self._polls = found.closed
        return found._replace(closed=self._polls)

    def _has_no_users(self, newborn: Process, condemned: Collection[int]) -> bool:
        pipes, known = self.reader.pipes_of(newborn), self.evidence.connections
        if pipes is None or (pipes and known is None):
            return False
        ends = [(pipe, side) for pipe in pipes for side in ("read", "write")]
        return all(pid in condemned for end in ends for pid in (known or Connections()).holders.get(end, ()))
