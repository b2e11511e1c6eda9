"""Describes running processes, with what they hold."""

from typing import Dict, Iterable, List, Mapping, Optional, Sequence

from .._judge.record import Record, bare_record
from .._judge.snapshot import Description, Process
from .._judge.units import SYSTEMD, owner_of
from .._judge.verdicts import KILLABLE, Verdict
from .._policy import Policy
from .._scan import freeable, gpu_drivers, names, proc, resources
from .._text import is_cut


def records(
    processes: Sequence[Process],
    verdicts: Mapping[int, Verdict],
    policy: Policy,
    detailed: Optional[Sequence[Process]] = None,
    units: Optional[Mapping[str, Description]] = None,
) -> List[Record]:
    """Details are slow to read, so by default only killable processes get them."""
    users = users_of(processes, policy)
    account = gpu_drivers.ask(policy.read_timeout) if processes and detailed is None else gpu_drivers.Account()
    gpus = resources.gpu_use(processes, policy, account)
    killable = [each for each in processes if verdicts[each.pid].verdict in KILLABLE]
    details = resources.details(killable if detailed is None else detailed, policy.read_timeout)
    frees = freeable.read(killable if detailed is None else (), policy.read_timeout)
    now = proc.uptime()
    described = [bare_record(each, verdicts[each.pid], users, now, (units or {}).get(each.unit)) for each in processes]
    for process, record in zip(processes, described):
        record["cpu_seconds"], record["memory"] = resources.usage(process)
        record["frees"] = frees.get(process.pid, 0)
        record["gpus"], record["gpus_used"], record["gpu_files"] = gpus[process.pid]
        record["details"] = details.get(process.pid, {})
    return described


def users_of(processes: Iterable[Process], policy: Policy) -> Dict[int, str]:
    return names.of_users((uid for each in processes for uid in (each.uid, owner_of(each))), policy.read_timeout)


def missing_from(record: Record) -> List[str]:
    """Return the fields that hold a stand-in, because the real value could not be read, or not whole."""
    is_nameless = record["manager"] not in ("", SYSTEMD) and not record["image"]
    lacking = {
        "owner": record["owner"] == str(record["owner_uid"]),
        "unit_name": is_nameless,
        "image": is_nameless,
        "user": record["user"] == str(record["uid"]),
        "command": record["unreadable"] == "blocked" or is_cut(record["command"]),
        "gpus": record["unreadable"] == "denied",
        "gpus_used": True,  # no driver is asked for a rule
        "gpu_files": True,
        "details": "ports" not in record["details"],
    }
    return [field for field, is_lacking in lacking.items() if is_lacking]
