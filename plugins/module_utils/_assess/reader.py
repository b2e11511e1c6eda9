"""Reads the parts of the evidence that cost more than a scan. A kill asks often, so what cannot change is kept."""

from typing import Collection, Dict, Iterable, List, Mapping, Optional, Sequence, Set

from .._exemptions import in_force
from .._judge.record import bare_record
from .._judge.site_rules import SiteRules
from .._judge.snapshot import Connections, Description, Process, Snapshot
from .._judge.units import members_by_unit, unit_of
from .._judge.verdicts import Verdict
from .._patterns import Patterns
from .._policy import Policy
from .._scan import connections, holders, names, proc
from .._scan.managers import Managers
from .records import missing_from, records, users_of

_MEASURED = ("cpu_seconds", "memory", "gpus")


class Reader:
    def __init__(self, policy: Policy, blocked: Collection[str] = ()) -> None:
        self.policy = policy
        self.managers = Managers(policy, blocked)
        self.site_rules = SiteRules(in_force(policy.spare))
        self._servers = Patterns(policy.shared_servers)
        self._labels: Dict[str, Description] = {}
        self._hung_paths: Set[str] = set()
        self._protected: Dict[str, str] = {}  # the rule, or ""

    def peer_names(self, peers: Iterable[str]) -> Mapping[str, Sequence[str]]:
        return names.of_hosts(peers, self.policy.read_timeout)

    def connections(self, snapshot: Snapshot) -> Connections:
        return connections.read(snapshot, self.policy.read_timeout, self._hung_paths)

    def may_have_remote_links(self, snapshot: Snapshot) -> bool:
        return connections.may_have_remote_links(snapshot, self.policy.is_system)

    def pipes_of(self, process: Process) -> Optional[List[str]]:
        """Return None if it may be connected in any other way."""
        return connections.only_pipes(process.pid)

    def servers_among(self, processes: Collection[Process]) -> Set[int]:
        found = self._servers.search((each.uid, each.command or each.name) for each in processes)
        return {each.pid for each in processes if found[each.uid, each.command or each.name] is not False}

    def units(self, snapshot: Snapshot, wanted: Collection[str]) -> Mapping[str, Description]:
        """Describe a container's neighbours too: only they can say whether they have its namespaces."""
        managers = {unit[:2] for unit in map(unit_of, wanted) if unit.is_container}
        units = members_by_unit(snapshot.processes.values() if wanted else ())
        return self.managers.describe(
            {k: each for k, each in units.items() if k in wanted or unit_of(k)[:2] in managers}
        )

    def labels(self, snapshot: Snapshot, processes: List[Process]) -> Dict[str, Description]:
        """Find the names and images of their containers. Root reads no user's files, but asks their podman."""
        wanted = {each.unit for each in processes}
        units = {key: each for key, each in members_by_unit(snapshot.processes.values()).items() if key in wanted}
        rootless = {key: each for key, each in units.items() if unit_of(key).is_container and unit_of(key).uid}
        described = {key: each for key, each in self.managers.describe(rootless).items() if each.name}
        unnamed = {key: each for key, each in units.items() if key not in described and key not in self._labels}
        self._labels.update(holders.labels_of(unnamed, self.policy.read_timeout))
        return {**self._labels, **described}

    def try_rules(
        self, processes: List[Process], verdicts: Mapping[int, Verdict], units: Mapping[str, Description]
    ) -> Dict[int, str]:
        """Return, by pid, the rule of ``reaper_spare`` that protects each of these that has one."""
        # A process keeps its id when it runs another program.
        keys = {each.pid: f"{each.id} {each.name} {each.command}" for each in processes}
        new = [each for each in processes if keys[each.pid] not in self._protected]
        for record in records(new, verdicts, self.policy, new, units):
            self._protected[keys[record["pid"]]] = self.site_rules.protecting(record, missing_from(record))
        return {pid: self._protected[key] for pid, key in keys.items() if self._protected[key]}

    def try_rules_at_once(self, process: Process, verdict: Verdict) -> str:
        """There is no time to measure anything, so a rule that asks for a measurement protects it."""
        record = bare_record(process, verdict, users_of([process], self.policy), proc.uptime())
        return self.site_rules.protecting(record, [*missing_from(record), *_MEASURED])
