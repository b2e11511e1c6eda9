"""A seeded sample of the histories that ``make soak`` runs a million of."""

import random

import pytest

from plugins.module_utils._judge.vetoes import VETOES
from tests.soak.histories import MECHANISMS, History
from tests.soak.simulator import sweep, tally

SAMPLE = 3000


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
    histories = [History(seed) for seed in range(1000)]
    idle = [each for each in histories if not each.innocent and not each.on_n2 and not each.is_users_run]
    idle = [each for each in idle if all(state == "COMPLETED" for _, state, *_ in each.listing)]
    assert len(idle) > 20
    assert {reason for each in idle for reason in sweep(each).missed} <= {"no proof", "login"}


def test_order_of_the_vetoes_decides_nothing():
    for seed in range(300):
        shuffled = random.Random(seed).sample(VETOES, len(VETOES))
        assert sweep(History(seed), shuffled)[:2] == sweep(History(seed))[:2]
