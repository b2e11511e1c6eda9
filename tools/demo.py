"""Runs the real cleanup on this machine, against a few processes of its own.

Their job variable and a word in their command lines are made up for each run, and cleanup is given both, so it can
hit nothing else.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

SLEEP = "import time; time.sleep(600)"
DEAF = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); " + SLEEP
CAST = (
    ("a rank of job 101, which has ended", "101", SLEEP),
    ("a worker of job 101 that ignores SIGTERM", "101", DEAF),
    ("a rank of job 102, which is running", "102", SLEEP),
    ("a process of no job", "", SLEEP),
)


def main(scratch: str) -> int:
    token = secrets.token_hex(8)
    variable = f"DEMO_JOB_{token}"
    settings = {
        "reaper_scheduler": "none",
        "reaper_job_ids": "101",
        "reaper_tag_variables": variable,
        "reaper_match": token,
        "reaper_become": False,
        "reaper_min_uid": os.getuid(),
        "reaper_grace": 2,
        "ansible_python_interpreter": sys.executable,
        "ansible_remote_tmp": scratch,  # the account may have no home to write in
    }
    playbook = [Path(sys.executable).with_name("ansible-playbook"), "-i", "localhost,", "-c", "local"]
    processes = [
        subprocess.Popen([sys.executable, "-c", code, token], env={**os.environ, variable: job}, start_new_session=True)
        for _, job, code in CAST
    ]
    try:
        command = [*map(str, playbook), "hpcops.reaper.cleanup", "-e", json.dumps(settings)]
        # Ansible refuses streams that are not blocking, as those of some CI systems are.
        run = subprocess.Popen(
            command,
            env={**os.environ, "ANSIBLE_HOME": scratch},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        sys.stdout.writelines(run.stdout or ())
        as_expected = run.wait() == 0
        print()
        for (what, job, _), process in zip(CAST, processes):
            died = process.poll() is not None
            print(f"{'died ' if died else 'lived'}  pid {process.pid:<7}  {what}")
            as_expected &= died == (job == "101")
        return 0 if as_expected else 1
    finally:
        for process in processes:
            process.kill()
            process.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(directory))
