"""Check mode, with no job taken as ended: these run outside the lab."""

import pytest

from plugins.module_utils._entry import node
from plugins.module_utils._entry.kill import kill
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.facts import Facts
from plugins.module_utils._scan import proc


def preview(boot_id, age):
    facts = Facts({}, proc.uptime() - age, boot_id)
    return kill({"scheduler": "slurm", "facts": facts.to_plain()}, check_mode=True)


def test_answer_from_before_a_reboot_is_refused():
    with pytest.raises(ReaperError, match="rebooted"):
        preview("another boot", age=0)


def test_answer_that_has_grown_old_is_refused():
    with pytest.raises(ReaperError, match="s old"):
        preview(proc.boot_id(), age=node.MAX_ANSWER_AGE + 1)
