import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.lab import kit as kits
from tests.lab.roots import UNSTABLE

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def kit():
    with tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as directory:
        yield kits.Kit(directory).keep_compiled_code()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI, only an interpreter that the machine lacks excuses a test, or a fault in Debian's unstable suite."""
    report = yield
    excuses = ("this machine has no Python", UNSTABLE)
    if report.skipped and os.environ.get("CI") and not any(each in str(report.longrepr) for each in excuses):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = {str(report.longrepr[-1]) for report in terminalreporter.stats.get("skipped", ())}
    for reason in sorted(each for each in reasons if UNSTABLE in each):
        terminalreporter.write_sep("!", reason, red=True, bold=True)
