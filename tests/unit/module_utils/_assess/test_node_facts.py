import pytest

from plugins.module_utils._assess.job_index import JobIndex
from plugins.module_utils._assess.node_facts import check_caller
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._schedulers.base import JobList
from tests.unit.scenes import ALICE, BOB, NAMES


@pytest.mark.parametrize("uid", [0, BOB])
def test_one_users_job_list_serves_only_a_scan_as_that_user(uid):
    index, users = JobIndex(JobList([], "alice", False)), {str(each): name for each, name in NAMES.items()}
    check_caller({"uid": ALICE, "users": users}, index)
    with pytest.raises(ReaperError, match=f"only the jobs of alice, but the nodes were scanned as {NAMES[uid]}"):
        check_caller({"uid": uid, "users": users}, index)
