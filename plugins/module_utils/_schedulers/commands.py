"""Runs a scheduler's commands, here or over ssh, with a deadline and without the caller's filters.

Every scan imports the schedulers' files, and runs no command, so they import slow libraries only where they use them.
"""

import contextlib
import os
import re
import shlex
import signal
from typing import Dict, List, Sequence

from .._errors import ReaperError
from .._text import printable, shorten

_USUAL_PLACES = (
    *("/usr/bin", "/usr/local/bin", "/opt/slurm/bin", "/opt/pbs/bin", "/opt/torque/bin"),
    *("/usr/sbin", "/usr/local/sbin", "/opt/torque/sbin"),  # for Torque's momctl
)
# With any of these set, a client may exit 0 and leave jobs or nodes out.
_FILTERS = ("SQUEUE_", "SINFO_", "SACCT_", "SCONTROL_", "SLURM_CLUSTERS", "SLURM_BITSTR_LEN", "PBS_QSTAT_")
# Up to 24.05, Slurm's clients print these about slurm.conf, and then answer in full.
_ABOUT_THE_CONFIGURATION = (
    r": error: (NodeNames=|Ignoring |.* specified more than once|.* is (deprecated|defunct|no longer supported))"
)
_FIXED = {"LC_ALL": "C", "TZ": "UTC", "SLURM_TIME_FORMAT": "%s"}


class Commands:
    def __init__(self, timeout: float = 60, path: Sequence[str] = (), ssh: Sequence[str] = ()) -> None:
        """``path`` is searched first. ``ssh`` is a command line that ends with a host."""
        self._timeout = min(timeout, 2e6)  # poll() counts milliseconds in 31 bits
        self._path = list(path)
        self._ssh = list(ssh)

    def has(self, program: str) -> bool:
        import shutil

        return shutil.which(program, path=self._environment()["PATH"]) is not None

    def run(self, *argv: str, stdin: str = "", tolerated: int = 0) -> str:
        """Return the output of a command that ended well or as ``tolerated``. An error on stderr is a failure."""
        import subprocess

        where = f"{argv[0]} on {self._ssh[-1]}" if self._ssh else argv[0]
        try:
            child = subprocess.Popen(
                self._remote(argv) if self._ssh else argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=dict(os.environ) if self._ssh else self._environment(),
                start_new_session=True,
            )
        except OSError as error:
            raise ReaperError(f"cannot run {where}: {error.strerror}. Check the scheduler's host and path") from error
        try:
            out, err = child.communicate(stdin.encode(), timeout=self._timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=1)
            raise ReaperError(f"{where} gave no answer within {self._timeout:g} s") from None
        complaint = err.decode(errors="replace")
        errors = [line for line in complaint.splitlines() if line.startswith((f"{argv[0]}: error", "Error "))]
        own_errors = [line for line in errors if not re.search(_ABOUT_THE_CONFIGURATION, line)]
        if child.returncode not in (0, tolerated) or own_errors:
            cause = shorten(printable(" ".join((complaint or out.decode(errors="replace")).split())), 400)
            raise ReaperError(f"{where} failed (exit status {child.returncode}): {cause or 'no message'}")
        return out.decode(errors="replace")

    def _environment(self) -> Dict[str, str]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
        path = [*self._path, *os.environ.get("PATH", "").split(":"), *_USUAL_PLACES]
        return {**environment, **_FIXED, "PATH": ":".join(filter(None, path))}

    def _remote(self, argv: Sequence[str]) -> List[str]:
        filters = "|".join(f"{prefix}*" for prefix in _FILTERS)
        first = "".join(shlex.quote(directory) + ":" for directory in self._path)
        script = (
            f"for v in $(env | sed -n 's/^\\([A-Z0-9_]*\\)=.*/\\1/p'); do case $v in {filters}) unset $v;; esac; done; "
            f'PATH={first}"$PATH":{":".join(_USUAL_PLACES)}; exec env "$@"'
        )
        words = ["sh", "-c", script, "sh", *(f"{name}={value}" for name, value in _FIXED.items()), *argv]
        return [*self._ssh, " ".join(map(shlex.quote, words))]
