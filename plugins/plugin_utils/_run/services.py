"""The steps between judging and killing: keep the services that live jobs on other nodes are using."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...module_utils._assess.clients import LinkedNode, Matching
from ...module_utils._assess.links import as_text
from ...module_utils._entry.node import Options
from ...module_utils._entry.outcome import Judged
from ...module_utils._judge.case import IN_USE
from ...module_utils._judge.facts import RemoteUse
from ...module_utils._judge.gpus import DOUBTFUL
from ...module_utils._judge.record import Record
from ...module_utils._judge.verdicts import KILLABLE, SPARED
from ...module_utils._scan.peers import PeerReply
from .calls import SCAN, Fanout, Fault
from .state import Peer, Run, Suspect, node_of
from .sweep import policy_options


def match(run: Run, names: Collection[str]) -> list[str]:
    """Return the hosts that must be asked about their clients. If there are none, all is settled."""
    matching = _matching(run, names)
    if matching is None:
        return []
    questions = matching.questions()
    hosts = {node_of(name, host): name for name, host in run.hosts.some(run.batch.hosts).items()} if questions else {}
    summaries = run.summaries.some([hosts[node] for node in questions if node in hosts])
    peers = {
        hosts[node]: Peer(as_text(digests))
        for node, digests in questions.items()
        if isinstance(summaries.get(hosts.get(node, "")), dict)
    }
    run.peers.put(peers)
    if not peers:
        _conclude(run, matching, {})
    return sorted(peers)


def ask_peers(run: Run, names: Sequence[str], fanout: Fanout) -> None:
    """A peer that does not answer is no fault of its own: its clients then count as live."""
    peers, hosts = run.peers.some(names), run.hosts.some(names)
    options: dict[str, Options] = {
        name: {
            **policy_options(hosts[name].settings._replace(spare=(), keep_residue=()), run.status.scheduler),
            "clients": peer.question,
        }
        for name, peer in peers.items()
    }
    replies = fanout(SCAN, options, run.settings.node_timeout)
    run.peers.put({name: Peer("", each["peer"]) for name, each in replies.items() if not isinstance(each, Fault)})


def settle(run: Run, names: Collection[str]) -> None:
    """Settle those of these hosts that are not yet, with the answers that there are. Other nodes count as unjudged."""
    matching = _matching(run, names)
    if matching:
        peers = run.peers.some(run.batch.hosts)
        hosts = run.hosts.some(peers)
        _conclude(
            run, matching, {node_of(name, hosts[name]): each.answer for name, each in peers.items() if each.answer}
        )


def _matching(run: Run, names: Collection[str]) -> Matching | None:
    suspects = run.suspects(names)
    linked = {
        name: each for name, each in suspects.items() if isinstance(each.judged, Judged) and each.judged.is_unsettled
    }
    if not linked:
        return None
    links, around = run.links.some(linked), run.surroundings.all()[""]
    everywhere = run.triage.some(run.batch.hosts)
    looked_at = [
        name
        for name, each in everywhere.items()
        if each is None or (isinstance(each.judged, Judged) and (name in linked or not each.judged.has_links))
    ]
    seen = {node_of(name, host) for name, host in run.hosts.some(looked_at).items()}
    nodes = [LinkedNode(name, links[name], each.facts) for name, each in sorted(linked.items())]
    return Matching(nodes, around._replace(unjudged=set(around.unjudged) - seen))


def _conclude(run: Run, matching: Matching, answers: Mapping[str, PeerReply]) -> None:
    uses = matching.conclude(answers)
    if matching.past_the_lookups:
        run.update_status(past_the_lookups={*run.status.past_the_lookups, *matching.past_the_lookups})
    run.triage.put({name: _with(suspect, uses[name]) for name, suspect in run.suspects(uses).items()})


def _with(suspect: Suspect, use: RemoteUse) -> Suspect:
    """The kill judges again with these facts, and comes to the same verdicts."""
    judged = suspect.judged
    if not isinstance(judged, Judged):
        return suspect
    overruled = set(use.overruled)
    records = [_overruled(each) if each["id"] in overruled else each for each in judged.choice.records]
    choice = judged.choice._replace(
        records=[_kept(each, use.kept[each["id"]]) if each["id"] in use.kept else each for each in records],
        processes=[each for each in judged.choice.processes if each not in use.kept],
    )
    return suspect._replace(
        facts=suspect.facts._replace(remote_use=use), judged=judged._replace(choice=choice, is_unsettled=False)
    )


def _kept(record: Record, why: str) -> Record:
    if record["dying"]:
        return record
    record = {**record, "vetoes": sorted({*record["vetoes"], IN_USE})}
    if record["verdict"] not in KILLABLE:
        return record
    gpu_use = DOUBTFUL if record["gpus"] else ""
    return {**record, "verdict": SPARED, "veto": IN_USE, "rule": why, "frees": 0, "gpu_use": gpu_use, "overruled": []}


def _overruled(record: Record) -> Record:
    return {**record, "overruled": sorted({*record["overruled"], IN_USE})} if record["verdict"] in KILLABLE else record
