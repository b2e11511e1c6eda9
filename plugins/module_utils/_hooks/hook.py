"""The way in for the epilog and the prolog. A fault in either is logged, and drains nothing."""

from . import epilog, prolog
from .steps import Config, Hook, log_error


def main(config: Config) -> int:
    """``config`` holds the settings, the ``role``, and how the scheduler names the job and the node."""
    try:
        return (epilog.run if config["role"] == "epilog" else prolog.run)(Hook(config))
    except BaseException as error:
        log_error(f"the {config['role']} failed, and changed no node's state: {type(error).__name__}: {error}")
        return 0
