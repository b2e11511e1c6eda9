from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.selection import Selection, choose
from tests.unit.scenes import NAMES, NOW, Node, process

PROCESSES = [process(10, job="5", name="checkpoint"), process(12, job="5"), process(13, job="6")]


def choice(**selection):
    verdicts = Node(PROCESSES).verdicts
    return choose([bare_record(each, verdicts[each.pid], NAMES, NOW) for each in PROCESSES], Selection(**selection))


def test_job_of_which_anything_is_held_back_is_not_killed_whole():
    assert choice().whole_jobs == ["5", "6"]
    assert choice(commands=["work"]).whole_jobs == ["6"]
