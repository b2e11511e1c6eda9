#!/usr/bin/python3
"""Stands in for qstat, pbsnodes and qmgr. It answers a command line exactly as it was recorded, and fails on any other.

The tape holds the cases in force, and for some of them the cases that come into force once they have been played.
"""

import json
import shlex
import sys
from pathlib import Path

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
sys.stdout.buffer.write((lab / f"recordings/{case}.stdout").read_bytes())
sys.stderr.buffer.write((lab / f"recordings/{case}.stderr").read_bytes())
sys.exit(int((lab / f"recordings/{case}.rc").read_text()))
