import pytest

from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.selection import Selection, choose
from tests.unit.scenes import NAMES, NOW, Node, process

PROCESSES = [
    process(10, job="5", name="checkpoint"),
    process(11, 10, job="5"),
    process(12, job="5"),
    process(13, job="6"),
]


def choice(**selection):
    verdicts = Node(PROCESSES).verdicts
    return choose([bare_record(each, verdicts[each.pid], NAMES, NOW) for each in PROCESSES], Selection(**selection))


def test_spared_process_keeps_its_children():
    assert choice(spare=["name == 'checkpoint'"]).processes == [each.id for each in PROCESSES[2:]]


@pytest.mark.parametrize("selection", [{"spare": ["name == 'checkpoint'"]}, {"match": "work"}])
def test_job_of_which_anything_is_held_back_is_not_killed_whole(selection):
    assert choice().whole_jobs == ["5", "6"]
    assert choice(**selection).whole_jobs == ["6"]
