"""Judges a snapshot, and first reads the costly things that the vetoes need, but only where a process is at stake."""

from typing import Collection, Dict, List, Mapping, Set, Tuple

from .._judge.facts import LIVE, Facts
from .._judge.site_rules import SiteRules
from .._judge.snapshot import Connections, Description, Process, Snapshot
from .._judge.units import members_by_unit, unit_of
from .._judge.verdicts import KILLABLE, Verdict, judge
from .._judge.view import SavedVerdict, Site
from .._patterns import Patterns
from .._policy import Policy
from .._scan import connections, holders, names
from .._scan.managers import Managers
from .._schedulers import registry
from .records import missing_from, records


class Assessor:
    """A kill judges many snapshots, so what does not change for a process is worked out once."""

    def __init__(self, policy: Policy, blocked: Collection[str] = ()) -> None:
        self.managers = Managers(policy, blocked)
        self.site = Site(policy, registry.traces_of(policy))
        self.site_rules = SiteRules(policy.spare)
        self._policy = policy
        self._servers = Patterns(policy.shared_servers)
        self._labels: Dict[str, Description] = {}
        self._hung_paths: Set[str] = set()
        self._protected: Dict[str, str] = {}  # the rule, or ""

    def judge(self, snapshot: Snapshot, facts: Facts, saved: Mapping[str, SavedVerdict]) -> Dict[int, Verdict]:
        policy = self._policy
        # A job's processes carry the ssh variables of the shell that submitted it, which say nothing about this node.
        logins = [each for each in snapshot.processes.values() if each.terminal or not each.tags]
        peers = {each.ssh_peer for each in logins if each.ssh_peer and not policy.is_system(each.uid)}
        snapshot = snapshot._replace(peer_names=names.of_hosts(peers if facts.nodes else (), policy.read_timeout))
        verdicts, may_have_users = judge(snapshot, facts, self.site, saved)
        accused = [snapshot.processes[pid] for pid, each in verdicts.items() if each.proof and not each.dying]
        at_stake = [each for each in accused if verdicts[each.pid].verdict in KILLABLE]
        if not at_stake:
            return verdicts
        closer = snapshot._replace(servers=self.servers_among(accused))
        closer = closer._replace(units=self.managers.describe(_units_to_ask_about(snapshot, at_stake)))
        if policy.spare:  # on more than those at stake: a rule protects a process's children, and what it uses
            others = [snapshot.processes[pid] for pid, each in verdicts.items() if each.verdict != LIVE or each.proof]
            tried = {
                each.pid: each for each in (*at_stake, *others) if each.state != "Z" and not verdicts[each.pid].dying
            }
            closer = closer._replace(
                site_rules=self.try_rules(list(tried.values()), verdicts, self.labels(snapshot, list(tried.values())))
            )
        if may_have_users or closer.site_rules:
            closer = closer._replace(connections=self.connections(snapshot))
        return judge(closer, facts, self.site, saved).verdicts if closer != snapshot else verdicts

    def connections(self, snapshot: Snapshot) -> Connections:
        return connections.read(snapshot, self._policy.read_timeout, self._hung_paths)

    def servers_among(self, processes: List[Process]) -> Tuple[int, ...]:
        found = self._servers.search((each.uid, each.command or each.name) for each in processes)
        return tuple(each.pid for each in processes if found[each.uid, each.command or each.name] is not False)

    def labels(self, snapshot: Snapshot, processes: List[Process]) -> Dict[str, Description]:
        """Find the names and images of their containers. Root reads no user's files, but asks their podman."""
        wanted = {each.unit for each in processes}
        units = {key: each for key, each in members_by_unit(snapshot.processes.values()).items() if key in wanted}
        rootless = {key: each for key, each in units.items() if unit_of(key).is_container and unit_of(key).uid}
        described = {key: each for key, each in self.managers.describe(rootless).items() if each.name}
        unnamed = {key: each for key, each in units.items() if key not in described and key not in self._labels}
        self._labels.update(holders.labels_of(unnamed, self._policy.read_timeout))
        return {**self._labels, **described}

    def try_rules(
        self, processes: List[Process], verdicts: Mapping[int, Verdict], units: Mapping[str, Description]
    ) -> Dict[int, str]:
        """Return, by pid, the rule of ``reaper_spare`` that protects each of these that has one."""
        # A process keeps its id when it runs another program.
        keys = {each.pid: f"{each.id} {each.name} {each.command}" for each in processes}
        new = [each for each in processes if keys[each.pid] not in self._protected]
        for record in records(new, verdicts, self._policy, new, units):
            self._protected[keys[record["pid"]]] = self.site_rules.protecting(record, missing_from(record))
        return {pid: self._protected[key] for pid, key in keys.items() if self._protected[key]}


def _units_to_ask_about(snapshot: Snapshot, at_stake: List[Process]) -> Dict[str, List[Process]]:
    """A container's neighbours too: only they can say whether they have its namespaces."""
    wanted = {each.unit for each in at_stake if each.unit}
    managers = {unit[:2] for unit in map(unit_of, wanted) if unit.is_container}
    units = members_by_unit(snapshot.processes.values() if wanted else ())
    return {key: members for key, members in units.items() if key in wanted or unit_of(key)[:2] in managers}
