"""Compares job ids."""


def number_of(job_id: str) -> str:
    """Job files may cut the server's name short, so witnesses are matched by number. That can only spare more."""
    return job_id.partition(".")[0]


def same_job(one: str, other: str) -> bool:
    """``7``, ``7.head`` and ``7.head.example`` are one job. ``7.a`` is neither ``70.a`` nor ``7.b``."""
    shorter, longer = sorted((one.lower() + ".", other.lower() + "."), key=len)
    if not longer.startswith(shorter):
        return False
    # What follows must be a host's name: in Grid Engine's 7.1 it is a task.
    return not longer[len(shorter) : -1].isdigit()
