"""Lets a hook's work go on after the scheduler has seen the hook exit."""

import os


def detach() -> bool:
    """Return True in a new process that shares no session and no output with the hook, and False in the hook."""
    middle = os.fork()
    if middle:
        # OpenPBS kills the hook's process group when it exits, so the new process must have left it by then.
        if os.waitpid(middle, 0)[1] != 0:
            raise OSError("no process could be started to finish the work")
        return False
    try:
        os.setsid()
        os.chdir("/")
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nothing, descriptor)
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            if descriptor > 2:  # such as pbs_mom's sockets
                os.closerange(descriptor, descriptor + 1)
        is_middle = os.fork() != 0
    except BaseException:
        os._exit(1)
    if is_middle:
        os._exit(0)
    return True
