import json
import os

import pytest

from plugins.module_utils import _ledger, _proc
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._scene import Sentence

ALIVE = f"{os.getpid()}:{_proc.own_start()}"
SENTENCE = {"verdict": "leftover", "job": "12", "why": "SLURM_JOB_ID=12; the job has ended", "killed_at": 5.0}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(_ledger, "directory", lambda: str(tmp_path))

    def store(**changes):
        content = {
            "version": 1,
            "boot_id": _proc.boot_id(),
            "processes": {ALIVE: SENTENCE, f"{os.getpid()}:1": SENTENCE},
        }
        (tmp_path / "2:3.json").write_text(json.dumps({**content, **changes}))
        return tmp_path

    return store


def test_version_1_is_read_and_holds_only_what_still_runs(stored):
    stored()
    assert _ledger.recall() == {ALIVE: Sentence(**SENTENCE)}


def test_reboot_forgets(stored):
    directory = stored(boot_id="an earlier boot")
    assert _ledger.recall() == {}
    _ledger.prune()
    assert list(directory.iterdir()) == []


def test_directory_that_others_can_write_is_not_believed(stored):
    stored().chmod(0o777)
    assert _ledger.recall() == {}


def test_later_version_is_refused(stored):
    stored(version=2)
    with pytest.raises(ReaperError, match="newer release"):
        _ledger.recall()
