"""What the inventory plugins share."""

from __future__ import annotations

import difflib
import re
import shlex
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils import _hostlist
from ..module_utils._errors import ReaperError
from ..module_utils._schedulers.base import Node
from ..module_utils._schedulers.commands import Commands
from ..module_utils._schedulers.registry import SCHEDULERS
from ._ansible.templating import as_data
from ._settings import values

_HOST = re.compile(r"\w[\w.:-]*")
_CACHE_VERSION = 1
# Ansible lets any value through as a string, and checks no item of a list.
_CHECKS: dict[str, values.Parser] = {
    "hostlist": values.hostlist,
    "scheduler_host": values.host,
    "scheduler_path": values.words(values.absolute_path),
    "domain": values.shaped(r"[\w.-]+", "a domain's name"),
    "timeout": values.timeout,
    **dict.fromkeys(("ssh_user", "ssh_private_key_file", "ssh_args", "node_file"), values.text),
}


class SchedulerInventory(BaseInventoryPlugin, Constructable, Cacheable):  # type: ignore[misc]
    NAME = ""
    PARTITION_PREFIX = ""
    FEATURE_PREFIX = ""

    def scheduler_name(self, commands: Commands | None) -> str:
        """``commands`` is None where no scheduler is to be asked; "" then leaves it to the playbooks."""
        raise NotImplementedError

    def literal_hostlist(self, source: str) -> str | None:
        hostlist = self.get_option("hostlist")
        return None if hostlist is None else ",".join(map(str, hostlist))

    def verify_file(self, path: str) -> bool:
        kind = self.NAME.rpartition(".")[2]
        return bool(super().verify_file(path)) and path.endswith((f"{kind}.yml", f"{kind}.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        try:
            config = self._read_config_data(path)
            self._refuse_unknown_options(config)
            _refuse_bad_values(config)
            self._populate(self._cluster(path, cache))
        except ReaperError as error:
            raise AnsibleParserError(f"{self.NAME}: {error}") from error

    def _refuse_unknown_options(self, config: dict[str, Any]) -> None:
        known = set(self.get_options())
        for option in sorted(map(str, set(config) - known)):
            if option.startswith("reaper_"):
                raise ReaperError(
                    f"{option} is a variable, not an option of this file; put it in group_vars/all.yml beside this file"
                )
            close = difflib.get_close_matches(option, known, 1)
            raise ReaperError(f"{option} is not an option" + (f"; did you mean {close[0]}?" if close else ""))

    def _cluster(self, path: str, may_use_cache: bool) -> dict[str, Any]:
        hostlist = self.literal_hostlist(path)
        if hostlist is not None:
            names = dict.fromkeys(_hostlist.expand(hostlist))
            nodes = [Node(name, name, name, [], "", drained=False, down=False, responding=True) for name in names]
            return {"scheduler": self.scheduler_name(None), "nodes": [node._asdict() for node in nodes]}
        key = f"{self.get_cache_key(path)}_v{_CACHE_VERSION}"
        if self.get_option("cache") and may_use_cache:
            try:
                return dict(self._cache[key])
            except KeyError:
                pass
        commands = Commands(self.get_option("timeout"), self.get_option("scheduler_path"), self._ssh())
        name = self.scheduler_name(commands)
        cluster = {"scheduler": name, "nodes": [node._asdict() for node in SCHEDULERS[name](commands).nodes()]}
        if self.get_option("cache"):
            self._cache[key] = cluster
        return cluster

    def _scheduler_host(self) -> str:
        return str(self.get_option("scheduler_host") or "localhost").strip()

    def _ssh(self) -> list[str]:
        host = self._scheduler_host()
        if host == "localhost":
            return []
        try:
            ssh = ["ssh", *shlex.split(self.get_option("ssh_args") or ""), "-o", "BatchMode=yes"]
        except ValueError as error:
            raise ReaperError(f"ssh_args: {error}") from error
        for flag, option in (("-l", "ssh_user"), ("-i", "ssh_private_key_file")):
            if self.get_option(option):
                ssh += [flag, self.get_option(option)]
        return [*ssh, "--", host]

    def _populate(self, cluster: dict[str, Any]) -> None:
        if not cluster["nodes"]:
            raise ReaperError("found no nodes")
        # Set on each host, so that a run can notice nodes of two clusters in one inventory.
        shared = {
            "reaper_scheduler": cluster["scheduler"],
            "reaper_scheduler_host": self._scheduler_host(),
            "reaper_scheduler_path": self.get_option("scheduler_path"),
        }
        shared = {name: value for name, value in shared.items() if value}
        domain = (self.get_option("domain") or "").strip().strip(".")
        constructs = any(self.get_option(option) for option in ("compose", "groups", "keyed_groups"))
        groups: dict[tuple[str, str], str] = {}
        for node in (Node(**each) for each in cluster["nodes"]):
            address = node.address
            if domain:
                address = node.hostname if node.hostname.endswith(f".{domain}") else f"{node.hostname}.{domain}"
            for name in (node.name, node.hostname, node.address):
                if not _HOST.fullmatch(name):  # Ansible would template it, or ssh read it as an option
                    raise ReaperError(f"{name[:60]!r} cannot be a host's name or address")
            self.inventory.add_host(node.name)
            variables = {
                **shared,
                "ansible_host": address,
                "reaper_node_name": node.name,
                "node_hostname": node.hostname,
                "node_address": node.address,
                "node_states": as_data(list(node.states)),
                "node_reason": as_data(node.reason),
                "node_partitions": as_data(list(node.partitions)),
                "node_features": as_data(list(node.features)),
            }
            self.inventory.get_host(node.name).vars.update(variables)
            memberships = (
                (self.PARTITION_PREFIX, node.partitions),
                (self.FEATURE_PREFIX, node.features),
                ("state", node.states),
            )
            for key in ((prefix, word) for prefix, words in memberships for word in words):
                if key not in groups:
                    groups[key] = self.inventory.add_group(re.sub(r"[^A-Za-z0-9_]", "_", "_".join(key)))
                self.inventory.add_child(groups[key], node.name)
            if constructs:
                self._construct(node.name, variables)

    def _construct(self, host: str, variables: dict[str, Any]) -> None:
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict=strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict=strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict=strict)


def _refuse_bad_values(config: dict[str, Any]) -> None:
    for option, check in _CHECKS.items():
        try:
            if config.get(option) not in (None, ""):
                check(config[option])
        except ReaperError as error:
            raise ReaperError(f"{option}: {error}") from None
