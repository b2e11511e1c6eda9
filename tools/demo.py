"""Runs the real cleanup on this machine, against a few processes of its own.

Their job variable and a word in their command lines are made up for each run, and cleanup is given both, so it can
hit nothing else. The demo then looks its kills up in a history of its own.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

NODE_LOG = Path("/var/log/hpcops-reaper")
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
        "reaper_history": os.path.join(scratch, "history.db"),
        "ansible_python_interpreter": sys.executable,
        "ansible_remote_tmp": scratch,  # the account may have no home to write in
    }
    processes = [
        subprocess.Popen([sys.executable, "-c", code, token], env={**os.environ, variable: job}, start_new_session=True)
        for _, job, code in CAST
    ]
    try:
        as_expected = _play("cleanup", settings, scratch)
        print()
        for (what, job, _), process in zip(CAST, processes):
            died = process.poll() is not None
            print(f"{'died ' if died else 'lived'}  pid {process.pid:<7}  {what}")
            as_expected &= died == (job == "101")
        print()
        files = os.path.join(scratch, "answer")
        as_expected &= _play("history", {**settings, "reaper_report_dir": files}, scratch)
        events = json.loads(Path(files, "history.json").read_text())["events"] if as_expected else []
        killed = [process.pid for process in processes if process.poll() is not None]
        return 0 if as_expected and sorted(event["pid"] for event in events) == sorted(killed) else 1
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _play(playbook: str, settings: Mapping[str, object], scratch: str) -> bool:
    program = str(Path(sys.executable).with_name("ansible-playbook"))
    # Ansible refuses streams that are not blocking, as those of some CI systems are.
    run = subprocess.Popen(
        [program, "-i", "localhost,", "-c", "local", f"hpcops.reaper.{playbook}", "-e", json.dumps(settings)],
        env={**os.environ, "ANSIBLE_HOME": scratch},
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
