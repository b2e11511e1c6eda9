"""Sends a signal to the process that was judged, and to no other that has its pid by now."""

import errno
import os
from typing import Callable, Optional

from .._scan import proc

_PIDFD_SEND_SIGNAL = 424  # the same on every architecture but Alpha and MIPS


def _find_pidfd_send_signal() -> Optional[Callable[[int, int], None]]:
    import signal

    if hasattr(signal, "pidfd_send_signal"):
        return signal.pidfd_send_signal
    try:
        import ctypes
    except ImportError:
        return None
    if os.uname().machine.startswith(("alpha", "mips")):
        return None
    syscall = ctypes.CDLL(None, use_errno=True).syscall

    def send(handle: int, number: int) -> None:
        if syscall(*map(ctypes.c_long, (_PIDFD_SEND_SIGNAL, handle, number, 0, 0))) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    return send


class Signaller:
    def __init__(self) -> None:
        self._through_handle = _find_pidfd_send_signal()
        handle = os.open("/proc/self", os.O_RDONLY)
        try:
            if self._through_handle:
                self._through_handle(handle, 0)
        except OSError as error:  # a kernel before 5.1, or a seccomp filter
            if error.errno not in (errno.ENOSYS, errno.EPERM, errno.EINVAL, errno.EBADF):
                raise
            self._through_handle = None
        finally:
            os.close(handle)

    def send(self, pid: int, start: int, *numbers: int) -> bool:
        """Return False if the process is gone. Raise PermissionError if the kernel refuses."""
        try:
            # An open /proc/PID stays with its process, so the check and the signal cannot meet different ones.
            handle = os.open(f"/proc/{pid}", os.O_RDONLY)
        except (FileNotFoundError, ProcessLookupError):
            return False
        try:
            return self.send_through(handle, pid, start, *numbers)
        finally:
            os.close(handle)

    def send_through(self, handle: int, pid: int, start: int, *numbers: int) -> bool:
        """The same, given the process's open /proc/PID."""
        sent = False
        try:
            for number in numbers:
                if not (sent and self._through_handle) and proc.stat_of(pid, start, handle) is None:
                    break
                if self._through_handle:
                    self._through_handle(handle, number)
                else:
                    os.kill(pid, number)
                sent = True
        except ProcessLookupError:
            pass
        return sent
