"""The report as one screen of text, worst first."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal

from ...module_utils._holdings import gpu_words, gpus_of, held_by
from ...module_utils._hostlist import fold
from ...module_utils._text import counted, duration, printable, shorten, size
from . import remaining, residue
from .layout import Finding, Holder, ProcessEntry, Report, hosts_with

WIDTH = 120
_MAX_ROWS = 12
_MIN_ELASTIC = 16
_MAX_UNITS = 6
_MAX_UNITS_TO_STOP = 50  # under --check, which is read to see what would be stopped
_MAX_HOLDERS = 12  # rows for all nodes together, besides those with a GPU
_MAX_REMAINING = 4
_MAX_NOTES = 3  # lines of one kind
_MAX_LISTED = 5000
_NODE_WORDS = {"survivors": "with survivors", "leftovers": "with leftovers", "kill_failed": "where the kill failed"}
_UNLISTED = "the scheduler lists no such node; if it is one, set reaper_node_name"
_SERVICE = {
    "failed": ("NOT CHANGED", "NOT CHANGED"),
    "over_cap": ("OVER THE CAP", "OVER THE CAP"),
    "drained": ("drained", "would drain"),
    "unchanged": ("as before", "as before"),
    "held": ("held", "held"),
    "returned": ("returned", "would return"),
}


def render(report: Report, every_process: bool = False, arguments: bool = True) -> list[str]:
    table = _process_table(report, arguments) if every_process else _job_table(report)
    left = _table(residue.HEADER, residue.WIDTHS, residue.rows(report["residue"], report["mode"] == "check"))
    lines = _fitted([_headline(report), *_totals(report)], table, _unit_table(report))
    lines += _remaining_table(report)
    lines += _fitted(left + residue.small_line(report["residue"]), _holder_table(report), _node_notes(report))
    lines += map(printable, report["advice"][:_MAX_ROWS])  # commands are never cut short
    lines += _more(len(report["advice"]) - _MAX_ROWS)
    if report["ok"]:
        lost = len(report["lost_protections"])
        return [*lines, remaining.last_line(report) + f"; {counted(lost, 'protection')} lost" * bool(lost)]
    return [*lines, *(f"NEEDS A PERSON: {shorten(problem, 4 * WIDTH)}" for problem in report["problems"])]


def _fitted(*blocks: list[str]) -> list[str]:
    return [shorten(printable(line), WIDTH) for block in blocks if block for line in (*block, "")]


def _remaining_table(report: Report) -> list[str]:
    """The largest have a row and what would release them. Their commands are never cut short."""
    spreads = remaining.spreads(report["nodes"])
    if not spreads:
        return []
    shown, rest = spreads[:_MAX_REMAINING], spreads[_MAX_REMAINING:]
    cells = list(map(remaining.cells, shown))
    header, *rows = _fitted(_table(remaining.HEADER, remaining.WIDTHS, cells, elastic="PROCESSES"))
    lines = [header]
    for row, (_, largest) in zip(rows, shown):
        words = f"{shorten(printable(largest['why']), 2 * WIDTH)}; {largest['release']}"
        lines += [row, *textwrap.wrap(words, WIDTH, initial_indent="    ", subsequent_indent="    ")]
        lines += [printable(f"    to end it now: {largest['command']}")] if largest["command"] else []
    lines += [f"and {len(rest)} smaller; reaper_report_dir gets them all"] if rest else []
    others = [each for each in rest if each.largest["command"]]
    for total, largest in others[:_MAX_ROWS]:
        lines.append(printable(f"    for {total['user']} on {shorten(total['hosts'], 30)}: {largest['command']}"))
    more = [f"    and {len(others) - _MAX_ROWS} more commands, in the report"] if len(others) > _MAX_ROWS else []
    return [*lines, *more, ""]


def _headline(report: Report) -> str:
    counts = [f"{number} {_NODE_WORDS.get(word, word)}" for word, number in report["totals"]["nodes"].items() if number]
    mode = ("cleanup --check" if report["mode"] == "check" else report["mode"]) + " (narrowed)" * report["narrowed"]
    return f"reaper {mode} of {counted(len(report['nodes']), 'node')}: {', '.join(counts)}"


def _totals(report: Report) -> list[str]:
    totals = report["totals"]
    found = ", ".join(f"{number} {verdict}" for verdict, number in totals["verdicts"].items() if number)
    outcomes = ", ".join(
        f"{n} {each.replace('_', ' ')}"
        for each, n in totals["processes"].items()
        if n and each not in ("reported", "found")
    )
    lines = [f"processes:  {found}{'; ' + outcomes if outcomes else ''}"] if found else []
    lines += residue.headline(totals["residue"])
    has_other_holders = any(each["gpus"] and each["outcome"] == "reported" for each in report["findings"])
    sums = {"won back:  ": totals["won_back"], "still held:": totals["still_held"], "remaining: ": totals["remaining"]}
    for label, held in sums.items():
        if any(held.values()):
            # These are the leftovers' GPUs. Other holders have a line of their own, which a 0 would seem to deny.
            is_denial = held is totals["still_held"] and not held["gpus"] and has_other_holders
            gpus = "" if is_denial else f", {gpu_words(held['gpus'], held['gpu_files'])}"
            lines.append(f"{label} {held['cores']:.1f} CPU cores, {size(held['memory'])} of memory{gpus}")
    return lines


def _job_table(report: Report) -> list[str]:
    """A row for each job, user and outcome. Where they are many, each outcome ends with one row for the rest."""
    outcomes: dict[str, dict[tuple[str, str], list[Finding]]] = {}
    for finding in report["findings"]:
        if finding["remains"] and finding["outcome"] == "reported":  # it is in a table of its own
            continue
        jobs = outcomes.setdefault(_outcome(finding, finding), {})
        jobs.setdefault((finding["job"], finding["user"]), []).append(finding)
    crowded = sum(map(len, outcomes.values())) > _MAX_ROWS
    rows = []
    for outcome, jobs in outcomes.items():
        groups = sorted(jobs.values(), key=lambda findings: -sum(len(each["processes"]) for each in findings))
        if crowded:
            alone = max(_MAX_ROWS // len(outcomes) - 1, 0)
            groups[alone:] = [[finding for group in groups[alone:] for finding in group]]
        rows += [_job_row(findings, outcome) for findings in groups if findings]
    return _table(("NODE", "JOB", "USER", "PROCESSES", "OUTCOME"), (24, 28, 12, 36, 50), rows[:_MAX_ROWS]) + _more(
        len(rows) - _MAX_ROWS
    )


def _more(left_out: int) -> list[str]:
    return [f"and {left_out} more; reaper_report_dir gets them all"] if left_out > 0 else []


def _job_row(findings: list[Finding], outcome: str) -> tuple[str, ...]:
    def one_or_count(key: Literal["job", "user"]) -> str:
        values = {finding[key] for finding in findings}
        return counted(len(values), key) if len(values) > 1 else values.pop() or "-"

    processes = [process for finding in findings for process in finding["processes"]]
    named = " ".join(f"{process['name']}[{process['pid']}]" for process in processes[:8])
    hosts = fold(finding["host"] for finding in findings)
    held = held_by([{**each, "host": f["host"]} for f in findings if f["gpus"] for each in f["processes"]])
    is_told = held["gpus"] and findings[0]["outcome"] == "reported"
    holding = f", {gpu_words(held['gpus'], held['gpu_files'])}" if is_told else ""
    return hosts, one_or_count("job"), one_or_count("user"), f"{len(processes)}: {named}", outcome + holding


def _unit_table(report: Report) -> list[str]:
    """A site's own container has one row for all the nodes that it is on."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for finding in report["findings"]:
        if unit := finding["unit"]:
            what = f"{unit['manager']} {unit['name']}" + (f" ({unit['image']})" if unit["image"] else "")
            outcome = _outcome(finding, finding).replace("killed", "stopped").replace("would kill", "would stop")
            groups.setdefault((finding["job"] or "-", finding["user"], what, outcome), []).append(finding)
    rows = [
        (
            fold(each["host"] for each in findings),
            job,
            user,
            what,
            size(sum(each["memory"] for each in findings)),
            _gpus((gpu for each in findings for gpu in each["gpus"]), any(each["gpu_files"] for each in findings)),
            outcome,
        )
        for (job, user, what, outcome), findings in groups.items()
    ]
    limit = _MAX_UNITS_TO_STOP if report["mode"] == "check" else _MAX_UNITS
    header = ("NODE", "JOB", "USER", "CONTAINER OR UNIT", "MEMORY", "GPUS", "OUTCOME")
    return _table(header, (16, 16, 12, 60, 10, 16, 50), rows[:limit], elastic="CONTAINER OR UNIT") + _more(
        len(rows) - limit
    )


def _holder_table(report: Report) -> list[str]:
    """Every holder of a GPU, and the largest holders of memory."""
    nodes = [node for node in report["nodes"] if node["holders"]]
    rows = [
        _holder_row(node["host"], holder)
        for node in nodes
        for rank, holder in enumerate(node["holders"])
        if holder["gpus"] or rank < max(_MAX_HOLDERS // len(nodes), 2)
    ]
    header = ("HOLDERS ON", "JOB", "USER", "VERDICT", "MEMORY", "GPUS", "AGE", "LARGEST")
    return _table(header, (20, 20, 12, 8, 10, 32, 8, 50), rows) + _more(
        sum(len(node["holders"]) for node in nodes) - len(rows)
    )


def _holder_row(host: str, holder: Holder) -> tuple[str, ...]:
    others = f" and {holder['processes'] - 1} more" if holder["processes"] > 1 else ""
    return (
        host,
        holder["job"] or "-",
        holder["user"],
        holder["verdict"] or "-",
        size(holder["memory"]),
        _gpus(holder["gpus"], bool(holder["gpu_files"])),
        duration(holder["age"]),
        f"{holder['name']}[{holder['pid']}]{others}",
    )


def _gpus(paths: Iterable[str], may_be_only_open: bool) -> str:
    return "open: " * may_be_only_open + ",".join(sorted({path.rpartition("/")[2] for path in paths})) or "-"


def _process_table(report: Report, arguments: bool) -> list[str]:
    rows = [
        (
            finding["host"],
            finding["job"] or "-",
            finding["user"],
            str(process["pid"]),
            _outcome(finding, process),
            process["command"] if arguments else process["name"],
            size(process["memory"]),
            _gpus(gpus_of([process]), bool(process["gpu_files"])),
            duration(process["age"]),
        )
        for finding in report["findings"]
        for process in finding["processes"]
    ]
    more = _more(len(rows) - _MAX_LISTED)
    header = ("NODE", "JOB", "USER", "PID", "OUTCOME", "COMMAND", "MEMORY", "GPUS", "AGE")
    return _table(header, (20, 28, 12, 8, 32, 80, 10, 20, 8), rows[:_MAX_LISTED], elastic="COMMAND") + more


def _outcome(finding: Finding, subject: Finding | ProcessEntry) -> str:
    if subject["outcome"] in ("reported", "found"):
        reason = finding["veto"] or finding["rule"]
        return f"{finding['verdict']}: {reason}" if reason and finding["verdict"] != "live" else finding["verdict"]
    outcome = (
        subject["outcome"].upper()
        if subject["outcome"] in ("survived", "failed")
        else subject["outcome"].replace("_", " ")
    )
    if subject["overruled"]:
        return f"{outcome} (overruled: {', '.join(subject['overruled'])})"
    return f"{outcome} (stray)" if finding["verdict"] == "stray" else str(outcome)


def _table(header: Sequence[str], limits: Sequence[int], rows: Sequence[Sequence[str]], elastic: str = "") -> list[str]:
    """The ``elastic`` column gives way, so that those after it stay on the screen."""
    if not rows:
        return []
    cells = [[shorten(cell, limit) for cell, limit in zip(row, limits)] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    if elastic:
        at, excess = header.index(elastic), sum(widths) + 2 * (len(widths) - 1) - WIDTH
        widths[at] = min(widths[at], max(widths[at] - excess, _MIN_ELASTIC))
    return ["  ".join(shorten(cell, width).ljust(width) for cell, width in zip(row, widths)).rstrip() for row in cells]


def _node_notes(report: Report) -> list[str]:
    nodes = report["nodes"]
    lines = []
    for outcome, label in (("kill_failed", "KILL FAILED"), ("unconfirmed", "UNCONFIRMED")):
        lines += _notes(label, ((node["host"], node["detail"]) for node in nodes if node["outcome"] == outcome))
    lines += _notes("GPU HELD", ((node["host"], node["detail"]) for node in nodes if node["cause"] == "gpu_held"))
    for change, labels in _SERVICE.items():
        changed = (
            (node["host"], node["service"])
            for node in nodes
            if node["service"] and node["service"]["outcome"] == change and not (change == "held" and node["outage"])
        )
        texts = (
            (host, each["detail"] if change in ("failed", "over_cap") else each["reason"]) for host, each in changed
        )
        lines += _notes(labels[report["mode"] == "check"], texts)
    lines += _cycle_notes(report)
    for by, label in (("reaper", "still out"), ("scheduler", "by scheduler")):
        outages = ((node["host"], node["outage"]) for node in nodes)
        lines += _notes(label, ((host, each["detail"]) for host, each in outages if each and each["by"] == by))
    returned = set(hosts_with(nodes, service="returned"))
    ready = (node["host"] for node in nodes if node["kill_task_failed_but_clean"] and node["host"] not in returned)
    lines += _notes(
        "clean now", ((host, 'drained with "Kill task failed"; see reaper_return_kill_task_failed') for host in ready)
    )
    lines += _notes("not contacted", ((node["host"], node["detail"]) for node in nodes if node["outcome"] == "skipped"))
    lines += _notes("never drained", ((node["host"], _UNLISTED) for node in nodes if node["unlisted"]))
    stuck = report["stuck_jobs"]
    if stuck:
        jobs = ", ".join(f"{job['job']} ({duration(job['seconds'])} on {job['nodes'] or '?'})" for job in stuck[:10])
        lines.append(f"{'stuck':<14}{counted(len(stuck), 'job')} completing: {jobs}{', ...' * (len(stuck) > 10)}")
    return lines


def _cycle_notes(report: Report) -> list[str]:
    held, checks, reboots, hooks = [], [], [], []
    for node in report["nodes"]:
        host, check, reboot = node["host"], node["return_check"], node["reboot"]
        if node["held"] and not node["service"]:
            held.append((host, node["reason"]))
        if node["hooks"] in ("missing", "stale"):
            hooks.append((host, f"{node['hooks']}; run the playbook setup"))
        if check and not check["passed"]:
            checks.append((host, ": ".join([check["detail"], *check["output"].splitlines()[-1:]])))
        if reboot:
            is_preview = report["mode"] == "check" and reboot["outcome"] == "requested"
            words = ("would be requested" if is_preview else reboot["outcome"], reboot["detail"])
            reboots.append((host, ": ".join(filter(None, words))))
    return _notes("held", held) + _notes("CHECK FAILED", checks) + _notes("reboot", reboots) + _notes("hooks", hooks)


def _notes(label: str, texts: Iterable[tuple[str, str]]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for host, text in texts:
        groups.setdefault(text, []).append(host)
    if len(groups) > _MAX_NOTES:
        groups = {f"such as: {next(iter(groups))}": [host for hosts in groups.values() for host in hosts]}
    return [f"{label:<14}{shorten(fold(hosts), 50)}  {text}".rstrip() for text, hosts in groups.items()]
