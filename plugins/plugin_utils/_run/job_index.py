"""The index is in the core."""

from ...module_utils._triage.job_index import JobIndex as JobIndex
