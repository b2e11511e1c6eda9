"""Runs the real cleanup on this machine, against a few processes of its own and a made-up Slurm.

A word in their command lines is made up for each run, and cleanup is narrowed to it, so it can hit nothing else.
The demo then looks its kills up in a history of its own.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

NODE_LOG = Path("/var/log/hpcops-reaper")
# Like a real leftover, it is an orphan that shares no terminal and no pipe with a live job.
# It ends by itself when the demo's directory goes, so only the cleanup ever sends a signal.
PROGRAM = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, getattr(signal, sys.argv[1]))
if os.fork() == 0:
    os.setsid()
    print(os.getpid(), flush=True)
    os.dup2(0, 1)
    deadline = time.monotonic() + 600
    while os.path.exists(__file__) and time.monotonic() < deadline:
        time.sleep(0.2)
"""
# Without a scheduler's word that the user has no older job, nothing that came from a login may be killed.
SLURM = {
    "squeue": """now=$(date +%s); owner="$(id -un)|$(id -u)"
        echo "101|101|0|COMPLETED|$owner|0|$now|$now|localhost||"
        echo "102|102|0|RUNNING|$owner|0|$now|N/A|localhost||" """,
    "sinfo": r"printf 'localhost\037localhost\037localhost\037mixed\037demo\037\037none\037\036\n'",
    "scontrol": """[ "$2" = config ] || exit 0
        echo "Configuration data as of $(date +%s)"
        printf '%s = %s\\n' ClusterName demo PrivateData none SlurmUser 'root(0)' SLURM_VERSION 24.11""",
}
CAST = (
    ("a rank of job 101, which has ended", "101", "SIG_DFL"),
    ("a worker of job 101 that ignores SIGTERM", "101", "SIG_IGN"),
    ("a rank of job 102, which is running", "102", "SIG_DFL"),
    ("a process of no job", "", "SIG_DFL"),
)


def main(scratch: str) -> int:
    token = secrets.token_hex(8)
    for name, script in SLURM.items():
        Path(scratch, name).write_text(f"#!/bin/sh\n{script}\n")
        Path(scratch, name).chmod(0o700)
    program = Path(scratch, "rank.py")
    program.write_text(PROGRAM)
    settings = {
        "reaper_scheduler": "slurm",
        "reaper_scheduler_path": scratch,
        "reaper_job_ids": "101",
        "reaper_match": token,
        "reaper_overrule": "login",  # they come from the login that runs the demo
        "reaper_become": False,
        "reaper_min_uid": os.getuid(),
        "reaper_grace": 2,
        "reaper_clock_margin": 0,
        "reaper_history": os.path.join(scratch, "history.db"),
        "ansible_python_interpreter": sys.executable,
        "ansible_remote_tmp": scratch,  # the account may have no home to write in
    }
    pids = []
    for _, job, on_sigterm in CAST:
        time.sleep(2 * (job == "102"))  # what a live job could have started is spared, so that job begins later
        pids.append(_start(job, str(program), on_sigterm, token))
    print("Cleaning up after a made-up job 101. Its processes come from your login, so that veto is overruled.\n")
    as_expected = _play("cleanup", settings, scratch)
    killed = [pid for pid in pids if not _is_running(pid, token)]
    print()
    for (what, job, _), pid in zip(CAST, pids):
        print(f"{'died ' if pid in killed else 'lived'}  pid {pid:<7}  {what}")
        as_expected &= (pid in killed) == (job == "101")
    print()
    files = os.path.join(scratch, "answer")
    as_expected &= _play("history", {**settings, "reaper_report_dir": files}, scratch)
    events = json.loads(Path(files, "history.json").read_text())["events"] if as_expected else []
    return 0 if as_expected and sorted(event["pid"] for event in events) == sorted(killed) else 1


def _start(job: str, *arguments: str) -> int:
    argv, env = [sys.executable, *arguments], {**os.environ, "SLURM_JOB_ID": job}
    if "/user@" in Path("/proc/self/cgroup").read_text():
        # A desktop's terminal is a unit of the user's systemd, and a unit is judged whole. So each gets its own.
        argv = ["systemd-run", "--user", "--scope", "--quiet", *argv]
    return int(subprocess.check_output(argv, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL))


def _is_running(pid: int, token: str) -> bool:
    try:
        return token.encode() in Path(f"/proc/{pid}/cmdline").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return False


def _play(playbook: str, settings: Mapping[str, object], scratch: str) -> bool:
    program = str(Path(sys.executable).with_name("ansible-playbook"))
    # Ansible refuses streams that are not blocking, as those of some CI systems are.
    run = subprocess.Popen(
        [program, "-i", "localhost,", "-c", "local", f"hpcops.reaper.{playbook}", "-e", json.dumps(settings)],
        env={**os.environ, "ANSIBLE_HOME": scratch, "ANSIBLE_STDOUT_CALLBACK": "hpcops.reaper.summary"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    sys.stdout.writelines(run.stdout or ())
    return run.wait() == 0


if __name__ == "__main__":
    # Kills by root also go to the node's log. A machine that had none is left with none.
    had_a_log = NODE_LOG.exists()
    with tempfile.TemporaryDirectory() as directory:
        status = main(directory)
    if not had_a_log and {path.name for path in NODE_LOG.glob("*")} == {"head", "0.log"}:
        shutil.rmtree(NODE_LOG)
    sys.exit(status)
