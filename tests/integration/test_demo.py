"""``make demo``, wherever its output goes."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

from tests.lab.hosts import wait_for
from tests.lab.kit import CHECKOUT, NEWEST
from tests.lab.systemd import SystemdCluster

ON_A_TERMINAL = "{demo}"
THROUGH_A_PIPE = "set -o pipefail; {demo} 2>&1 | cat"
INTO_A_FILE = "out=$(mktemp); {demo} >$out 2>&1; status=$?; cat $out; exit $status"
IN_A_DESKTOPS_TERMINAL = "systemd-run --user --scope {demo}"
SCENES = [(user, way) for user in ("root", "alice") for way in (ON_A_TERMINAL, THROUGH_A_PIPE, INTO_A_FILE)]
SCENES.append(("alice", IN_A_DESKTOPS_TERMINAL))


def test_demo_hits_only_its_own_wherever_it_prints_as_root_and_as_a_user_with_no_home(build):
    """Each is typed in a login that has a terminal. All run at once, so each is the others' bystander too."""
    lab = build(SystemdCluster, adopt=False, nodes={"n1": "n1"}, keep=[CHECKOUT])
    bystanders = [lab.n1.start("exec misfit witness same-id", user, SLURM_JOB_ID=101) for user in ("root", "alice")]
    lab.n1.run("chmod a-w /home/alice; mkdir /var/log/hpcops-reaper")  # a demo removes only a log that it has begun
    variables = {"ANSIBLE_COLLECTIONS_PATH": lab.kit.collections, "LANG": "C.UTF-8", **lab.kit.environment}
    demo = f"env {' '.join(f'{k}={v}' for k, v in variables.items())} {NEWEST}/bin/python {CHECKOUT}/tools/demo.py"
    lab.patience = 600

    def run(user, way):
        return lab.head.run(f"ssh -tt n1 {shlex.quote(way.format(demo=demo))}", user, check=False)

    with ThreadPoolExecutor(len(SCENES)) as pool:
        runs = {scene: pool.submit(run, *scene) for scene in SCENES}

    for scene, future in runs.items():
        status, output = future.result().returncode, future.result().stdout
        fates = re.findall("^(died|lived) ", output, re.MULTILINE)
        assert (status, fates) == (0, ["died", "died", "lived", "lived"]), f"{scene}\n{output}"
        assert "events:     2 kills; 2 by the sweep\n" in output
    wait_for(lambda: not lab.n1.matching("python /tmp/"), "the demo's other processes to end")
    lab.assert_untouched(*bystanders)
