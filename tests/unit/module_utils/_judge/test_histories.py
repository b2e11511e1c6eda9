"""A seeded sample of the histories that ``make soak`` runs a million of."""

import random

import pytest

from plugins.module_utils._judge.rules.table import TABLE
from plugins.module_utils._judge.verdicts import KILLABLE, Judgement
from tests.soak.histories import MECHANISMS, History
from tests.soak.simulator import scene_of, sweep, tally
from tests.unit.scenes import without

SAMPLE = 3000
PARTS = ("peer_names", "connections", "servers", "site_rules", "units")


@pytest.fixture(scope="module")
def sample():
    return tally(range(SAMPLE))


def test_no_live_work_or_anything_that_it_needs_is_condemned(sample):
    counts, wrong = sample
    assert [sweep(History(seed)).wrong for seed in wrong[:3]] == []
    assert counts["killed"] > 3 * SAMPLE


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_mechanism_is_reached_in_at_least_one_history_in_25(sample, mechanism):
    assert sample[0][f"reached: {mechanism}"] >= SAMPLE / 25


def test_node_that_gets_no_closer_look_has_nothing_to_kill(sample):
    assert sample[0]["overlooked"] == 0


def test_every_tagged_leftover_dies_when_nothing_is_live():
    histories = [History(seed) for seed in range(5000)]
    idle = [each for each in histories if not each.innocent and not each.on_n2 and not each.is_users_run]
    idle = [each for each in idle if all(state == "COMPLETED" for _, state, *_ in each.listing)]
    assert len(idle) > 20
    assert {reason for each in idle for reason in sweep(each).missed} <= {"no proof", "login"}


@pytest.mark.parametrize("veto", sorted({rule.name for stage in TABLE for rule in stage if not rule.is_proof}))
def test_simulator_notices_the_loss_of_any_veto(veto):
    table = without(veto)
    assert any(sweep(History(seed), table).wrong for seed in range(SAMPLE))


def decisions(history, table):
    scene = scene_of(history, table)
    verdicts = scene.assessor.judge(scene.snapshot, scene.facts, history.saved)
    return {pid: (each.verdict, each.job, each.vetoes, each.quiet, each.dying) for pid, each in verdicts.items()}


def test_order_of_the_rows_changes_no_decision():
    for seed in range(500):
        shuffled = [random.Random(seed).sample(stage, len(stage)) for stage in TABLE]
        assert decisions(History(seed), shuffled) == decisions(History(seed), TABLE), seed


def condemned(history, scene, evidence):
    verdicts = Judgement(evidence, scene.facts, scene.assessor.site, history.saved).verdicts()
    return {pid for pid, each in verdicts.items() if each.verdict in KILLABLE}


def test_evidence_that_is_not_read_never_condemns_more():
    fewer = set()
    for seed in range(500):
        history = History(seed)
        scene = scene_of(history)
        scene.assessor.judge(scene.snapshot, scene.facts, history.saved)
        read = scene.assessor.evidence
        whole = read._replace(connections=history.connections, units=history.units, site_rules=read.site_rules or {})
        with_all = condemned(history, scene, whole)
        for parts in (*([part] for part in PARTS), random.Random(seed).sample(PARTS, 3)):
            with_less = condemned(history, scene, whole._replace(**dict.fromkeys(parts)))
            assert with_less <= with_all, (seed, parts)
            fewer.update(parts if with_less < with_all and len(parts) == 1 else ())
    assert fewer == set(PARTS)
