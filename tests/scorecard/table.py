"""The scorecard's results, as Markdown tables and as lines for whoever debugs a cell."""

from .programs import PROGRAMS, SERVICES
from .scenes import USED, WAYS
from .sites import COLUMNS, HOSTS

LEGEND = (
    "A cell counts the processes that stayed, for each way: {ways}. In `2→0`, the second number is the count once the "
    "live job had ended too. `r`: all were reported. `!`: the live job was harmed. `?`: the scene did not start."
)


def _count(scene):
    if scene.broken:
        return "?"
    counts = [len(scene.stayed), len(scene.stayed_for_good)] if scene.live else [len(scene.stayed)]
    reported = scene.stayed_for_good and not scene.unreported("audit", scene.stayed_for_good)
    text = "→".join(map(str, counts)) if any(counts) else "0"
    return text + "r" * bool(reported) + "!" * bool(scene.harm)


def _table(heading, recipes, ways, rounds):
    """``rounds`` holds one kind of host's round for each column."""
    cells = {}
    for name, played in rounds.items():
        for scene in (each for each in played.scenes if each.way in ways):
            if name == "collection":
                left = "?" if scene.broken else str(len(scene.left))
                cells.setdefault("proctrack/linuxproc", {}).setdefault(scene.program, []).append(left)
            cells.setdefault(COLUMNS[name].title, {}).setdefault(scene.program, []).append(_count(scene))
    rows = [
        f"| {recipe.title} | " + " | ".join(" / ".join(column.get(name, "-")) for column in cells.values()) + " |"
        for name, recipe in recipes.items()
        if any(name in column for column in cells.values())
    ]
    return [f"| {heading} | {' | '.join(cells)} |", "|---" * (len(cells) + 1) + "|", *rows, ""] if rows else []


def tables(rounds):
    """``rounds`` is keyed by the kind of host and the column."""
    ways = dict.fromkeys(scene.way for played in rounds.values() for scene in played.scenes if scene.way != USED)
    lines = [LEGEND.format(ways=" / ".join(ways or [USED])), ""]
    for recipes, some_ways in ((PROGRAMS, WAYS), (SERVICES, [USED])):
        for hosts, site in HOSTS.items():
            columns = {column: played for (kind, column), played in rounds.items() if kind == hosts}
            lines += _table(site.title, recipes, some_ways, columns)
    return "\n".join(lines)


def _in_order(processes):
    return sorted(processes, key=lambda each: (each.process.host.name, each.process.pid))


def details(played, everything=False):
    """Return each scene's counts, and why each process stayed. ``everything`` adds those that a sweep removed."""
    lines = [
        f"{name} run, exit status {run.status}: {run.output.splitlines()[-1]}" for name, run in played.runs.items()
    ]
    lines += [f"DRAINED {node}: {reason}" for node, reason in played.drained.items()]
    for scene in played.scenes:
        reported = scene.stayed - scene.unreported("first", scene.stayed)
        lines.append(
            f"{scene.user}: left {len(scene.left)}, removed {len(scene.left - scene.stayed)}, "
            f"reported {len(reported)}, at the end {len(scene.stayed_for_good)}"
        )
        faults = scene.faults() if played.column.sweeps else filter(None, [scene.broken, *scene.harm])
        lines += [f"  FAULT: {fault}" for fault in faults]
        shown = scene.stayed | scene.stayed_for_good if played.column.sweeps or everything else set()
        for each in _in_order(shown | scene.left if everything else shown):
            lines.append(f"    {each}" + f"  {each.facts}" * everything)
            stages = {"first": scene.stayed, "last": scene.stayed_for_good, "audit": scene.stayed_for_good}
            for name in (name for name in played.runs if each in stages[name]):
                lines.append(f"        {name}: {scene.reasons.get((name, each), 'not in the report')}")
    return "\n".join(lines)
