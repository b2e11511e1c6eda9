import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.lab import kit as kits

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def kit():
    with tempfile.TemporaryDirectory(prefix="reaper-kit-", dir="/var/tmp") as directory:
        yield kits.Kit(directory)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI, only an interpreter that the machine lacks excuses a test."""
    report = yield
    if report.skipped and os.environ.get("CI") and "this machine has no Python" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report
