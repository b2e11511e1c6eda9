import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._errors import ReaperError
from plugins.module_utils._schedulers import sacct

LISTING = (
    "7|7|2001|REQUEUED|100|200|n[1-2]\n7|7|2001|RUNNING|300|Unknown|n3\n"
    "9|8_1|-2|CANCELLED by 2001|100|200|n1\n11|10+1|2001|COMPLETED|100|200|n2\n"
    "12|12|2001|CANCELLED|None|200|None assigned\n"
)


def test_only_runs_that_began_and_ended_are_returned_with_their_other_names():
    runs = [(job.id, job.uid, job.age, job.ended_ago, job.aliases, job.group) for job in sacct.parse(LISTING, 1000)]
    assert runs == [
        ("7", 2001, 900, 800, [], ""),
        ("9", 2**32 - 2, 900, 800, ["8_1"], ""),
        ("11", 2001, 900, 800, ["10+1"], "10"),
    ]


@given(st.integers(0, len(LISTING)))
def test_listing_that_is_cut_off_is_refused_or_gives_only_whole_runs(length):
    text, whole = LISTING[:length], sacct.parse(LISTING, 1000)
    if text and not text.endswith("\n"):
        with pytest.raises(ReaperError, match="unexpected line"):
            sacct.parse(text, 1000)
    else:
        assert all(job in whole for job in sacct.parse(text, 1000))
