"""A cleanup says what it has spared, and the command that it prints ends that and nothing else."""

import re

from tests.integration.test_history import DEFAULT, events
from tests.integration.test_services import UNTIL_TOLD, leave
from tests.lab.kit import NEWEST


def test_printed_command_ends_a_service_on_all_its_nodes_and_the_history_says_who_ran_it(build):
    lab = build(nodes={name: name for name in ("n1", "n2", "n3")})
    bystander = lab.bystander(lab.n1, "bob")
    ended = lab.finished(
        leave("n1", "7000*0", "sleep 7000") + leave("n3", "n1:7000", "sleep 7001"), "-N2", "-w", "n1,n3"
    )
    lab.finished(leave("n1", "7002*0", "misfit witness other"), "-w", "n1")
    service, other = [lab.n1.find("sleep 7000"), lab.n3.find("sleep 7001")], lab.n1.find("misfit witness other")
    lab.running(f"wire n1:7000 n1:7002 -- misfit witness client & {UNTIL_TOLD}", "-w", "n2", user="bob")
    client = lab.n2.find("misfit witness client")

    spared = lab.play("cleanup")
    refused = lab.play("cleanup", reaper_overrule="in use")

    assert (spared.status, spared.output.splitlines()[-1]) == (0, "OK, with 3 processes remaining on 2 nodes")
    assert re.search(rf"\nn\[1,3\] +{ended} +alice +2: sleep.* [0-9]+ s +spared: in use\n", spared.output)
    assert refused.status != 0
    assert "narrow it with reaper_job_ids or reaper_overrule_after" in refused.output
    assert [each.alive for each in service] == [True, True]

    (command,) = re.findall(rf"to end it now: (.*reaper_job_ids={ended} .*)", spared.output)
    env = {**lab.ansible_env(), "SUDO_USER": "carol"}
    output = lab.head.run(f"{NEWEST}/bin/{command}", env=env).stdout

    assert "killed (overruled: in use)" in output
    assert [each.alive for each in service] == [False, False]
    lab.assert_untouched(bystander, other, client)
    kills = {
        each["node"]: (each["overruled"], each["overruled_by"], each["since_end"] > 0)
        for each in events(lab.head, DEFAULT)
    }
    assert kills == dict.fromkeys(("n1", "n3"), ("in use", "carol", True))
