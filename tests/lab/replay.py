#!/usr/bin/python3
"""Stands in for qstat, pbsnodes and qmgr. It answers a command line as it was recorded, and fails on any other.

The tape holds the cases in force, and for some of them the cases that come into force once they have been played.
"""

import calendar
import json
import re
import shlex
import sys
import time
from pathlib import Path


def as_of_now(output):
    """Move OpenPBS's times forward, so that the answer is fresh and each job is as old as it was."""
    stamp = re.search(rb'"timestamp":\s*([0-9]+)', output)
    if not stamp:
        return output
    shift = int(time.time()) - int(stamp[1])

    def moved(start):
        then = calendar.timegm(time.strptime(start[2].decode()))
        return start[1] + time.asctime(time.gmtime(then + shift)).encode()

    output = output.replace(stamp[1], b"%d" % (int(stamp[1]) + shift), 1)
    return re.sub(rb'("stime":\s*")([^"]+)', moved, output)


lab = Path(__file__).parents[1]
tape = json.loads((lab / "tape.json").read_text())
asked = [Path(sys.argv[0]).name, *sys.argv[1:]]
for case in reversed(tape["cases"]):
    if shlex.split((lab / f"recordings/{case}.cmd").read_text()) == asked:
        break
else:
    with (lab / "unrecorded").open("a") as log:
        print(shlex.join(asked), file=log)
    sys.exit(f"not recorded: {shlex.join(asked)}")

with (lab / "played").open("a") as log:
    print(case, file=log)
if case in tape["then"]:
    (lab / "tape.json").write_text(json.dumps({**tape, "cases": tape["cases"] + tape["then"][case]}))
output = (lab / f"recordings/{case}.stdout").read_bytes()
sys.stdout.buffer.write(output if tape["cached"] else as_of_now(output))
sys.stderr.buffer.write((lab / f"recordings/{case}.stderr").read_bytes())
sys.exit(int((lab / f"recordings/{case}.rc").read_text()))
