import json
import os

import pytest

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.saved import SavedVerdict
from plugins.module_utils._scan import memory, proc

ALIVE = f"{os.getpid()}:{proc.own_start()}"
SAVED = {"verdict": "leftover", "job": "12", "why": "SLURM_JOB_ID=12; the job has ended", "killed_at": 5.0}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "directory", lambda: str(tmp_path))

    def store(**changes):
        content = {
            "version": 1,
            "boot_id": proc.boot_id(),
            "processes": {ALIVE: SAVED, f"{os.getpid()}:1": SAVED},
        }
        (tmp_path / "2:3.json").write_text(json.dumps({**content, **changes}))
        return tmp_path

    return store


def test_version_1_is_read_and_holds_only_what_still_runs(stored):
    stored()
    assert memory.recall() == {ALIVE: SavedVerdict(**SAVED)}


def test_reboot_forgets(stored):
    directory = stored(boot_id="an earlier boot")
    assert memory.recall() == {}
    memory.prune()
    assert list(directory.iterdir()) == []


def test_directory_that_others_can_write_is_not_believed(stored):
    stored().chmod(0o777)
    assert memory.recall() == {}


def test_later_version_is_refused(stored):
    stored(version=2)
    with pytest.raises(ReaperError, match="newer release"):
        memory.recall()
