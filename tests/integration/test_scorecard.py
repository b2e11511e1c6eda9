"""The scorecard's cheap programs. ``make scorecard`` runs them all, with the default waits."""

import pytest

from tests.scorecard.play import Round
from tests.scorecard.scenes import USED, scenes_of
from tests.scorecard.sites import COLUMNS, HOSTS
from tests.scorecard.table import details

PROGRAMS = ("pdsh", "redis", "pool", "screen", "tmux", "ssh-tmux", "person-tmux")


@pytest.mark.parametrize(("hosts", "column"), [("plain", "collection"), ("systemd", "clustershell")])
def test_real_programs_go_and_live_jobs_finish(build, hosts, column):
    scenes = scenes_of(PROGRAMS, ("cancelled", "crashed", "twin", USED))
    users = {scene.user: scene.uid for scene in scenes}
    lab = build(HOSTS[hosts], column=COLUMNS[column], users=users, root="trixie")
    lab.variables.update(reaper_clock_margin=2, reaper_grace=1, reaper_settle=5)

    played = Round(COLUMNS[column], scenes, patience=90).play(lab)

    print(details(played, everything=True))
    assert [scene.user for scene in scenes if not scene.left] == []
    assert {scene.user: scene.faults() for scene in scenes if scene.faults()} == {}
    assert played.drained == {}
