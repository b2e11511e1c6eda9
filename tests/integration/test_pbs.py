"""The playbooks on Torque and OpenPBS: real processes over real ssh, and the servers' recorded answers."""

import json
import shutil
import time

import pytest

from plugins.module_utils._paths import OWN_COMMAND
from plugins.module_utils._site_files import MARK
from tests.lab.hosts import wait_for
from tests.lab.pbs import SERVER, PbsCluster

MIXED = {
    "torque": {
        "cases": ["02-mixed/qstat-x-t", "02-mixed/pbsnodes-x"],
        "live": {"running": "3", "suspended": "5", "held": "1", "member": "8[1]", "two nodes": "7"},
        "ended": {"listed": "6", "member": "8[0]"},
        "file": "8-7",
    },
    "openpbs": {
        "cases": ["02-mixed/qstat-json-t", "02-mixed/pbsnodes-json"],
        "live": {"running": "4", "suspended": "6", "held": "2", "member": "9[1]", "two nodes": "8"},
        "ended": {"finished": "7", "member": "9[0]"},
        "file": "8[7]",
    },
}
DOUBTS = {
    "torque": {
        "hidden": (["03-visibility/default-root-compute-qstat-x-t"], "query_other_jobs is off"),
        "dead": (["12-server-down/down-qstat-x"], "exit status 111"),
    },
    "openpbs": {
        "hidden": (
            ["03-visibility/closed-root-compute-server-json", "03-visibility/closed-root-compute-qstat-json-t"],
            "query_other_jobs is off",
        ),
        "dead": (["13-server-down/down-qstat-json"], "exit status 255"),
    },
}
GRANT_CHECK = {"program": "eJwDAAAAAAE=", "settings": {"drain_on": ["survivors"]}}  # the program is empty
# As much of pbs_mom's module as the hooks use. Its accept and reject end the script.
PBS_MODULE = """from types import SimpleNamespace as Object
pbs_conf = {{"PBS_HOME": "/var/spool/pbs"}}
job = Object(id="{job}", rerun=lambda: print("rerun"))
event = lambda: Object(job=job, accept=lambda: exit(print("accept")), reject=lambda why: exit(print("reject")))
"""
OFFLINE = {
    "14-reaper/plain-offline": ["14-reaper/plain-offline-nodes"],
    "14-reaper/plain-return": ["14-reaper/plain-return-nodes"],
}


@pytest.fixture(params=["torque", "openpbs"])
def pbs(build, request):
    return build(PbsCluster, scheduler=request.param)


def test_jobs_in_every_state_and_ids_in_every_form_are_judged_rightly(pbs):
    scene = MIXED[pbs.scheduler]
    pbs.replay(*scene["cases"], *(["21-history/unknown-member"] * (pbs.scheduler == "openpbs")))
    running = scene["live"]["running"]
    live = [pbs.witness(f"{job}.{SERVER}") for job in scene["live"].values()]
    live += [pbs.witness(running), pbs.witness(f"{running}.pb-head")]
    other_server, with_file = pbs.witness("900.other.example"), pbs.witness(f"8[7].{SERVER}")
    pbs.n2.write(f"{pbs.mom_priv}/jobs/{scene['file']}.{SERVER}.JB", "")
    pbs.n2.run("cp /bin/sleep /tmp/pbs_mom")
    copying = pbs.n2.start("exec /tmp/pbs_mom 600", user="bob")
    ended = [pbs.of_job(f"{job}.{SERVER}") for job in (*scene["ended"].values(), f"{running}0")]
    ended += [pbs.of_job("901"), pbs.of_job("902.pb-head"), pbs.n2.start("exec sleep 7802")]
    cgroup = "torque" if pbs.scheduler == "torque" else "pbs_jobs.service/jobid"
    pbs.n2.move(ended[-1], f"freezer/{cgroup}/903.{SERVER}")

    fanout = "clustershell" if pbs.scheduler == "torque" else "ansible"
    result = pbs.play("cleanup", reaper_kill_strays=True, reaper_stray_min_age=0, reaper_fanout=fanout)

    assert result.status == 0
    assert not any(each.alive for each in ended)
    assert [result.finding(each)["job"] for each in ended[-3:]] == [f"{job}.{SERVER}" for job in (901, 902, 903)]
    assert (result.verdict(other_server), result.verdict(with_file)) == ("unknown", "unknown")
    pbs.assert_untouched(*live, other_server, with_file, copying)
    assert pbs.played


def test_odd_jobs_in_the_queue_change_no_verdict(pbs):
    pbs.replay("08-odd-characters/all-qstat-" + ("x-t" if pbs.scheduler == "torque" else "json-t"))
    held = [pbs.witness(f"{job}.{SERVER}") for job in range(19, 38)]
    ended = [pbs.of_job(f"{job}.{SERVER}") for job in (3, 900)]

    assert pbs.play("cleanup").status == 0

    assert not any(each.alive for each in ended)
    assert any("odd-characters" in case for case in pbs.played)
    pbs.assert_untouched(*held)


def test_exiting_job_is_live(build):
    pbs = build(PbsCluster, scheduler="openpbs")  # Torque's recordings have no full listing with such a job
    pbs.replay("10-exiting/qstat-json")
    exiting, ended = pbs.witness(f"40.{SERVER}"), pbs.of_job(f"900.{SERVER}")

    assert pbs.play("cleanup").status == 0

    assert not ended.alive
    pbs.assert_untouched(exiting)


def test_rerun_jobs_processes_on_its_old_node_are_leftovers(pbs):
    pbs.replay("14-reaper/rerun-jobs", "14-reaper/rerun-nodes")
    old, new = pbs.of_job(f"2.{SERVER}"), pbs.witness(f"2.{SERVER}", host=pbs.head)
    neighbour = pbs.witness(f"0.{SERVER}")
    time.sleep(2)  # the new run was under a second old when it was recorded

    result = pbs.play("cleanup")

    assert "the requeued job has run again" in result.finding(old)["evidence"]
    assert not old.alive
    pbs.assert_untouched(new, neighbour)


def test_list_from_a_cache_stops_the_run(build):
    pbs = build(PbsCluster, scheduler="openpbs")  # Torque's answers carry no time
    pbs.replay(cached=True)
    newer_than_the_list = pbs.witness(f"900.{SERVER}")

    assert "as from a cache" in pbs.play("cleanup").report["problems"][0]
    pbs.assert_untouched(newer_than_the_list)


def test_job_file_protects_an_unlisted_job_on_all_nodes_and_a_finished_job_on_none(pbs):
    torque = pbs.scheduler == "torque"
    pbs.replay(*(["02-mixed/qstat-x-t"] if torque else ["21-history/finished-or-unknown", "21-history/finished"]))
    finished, lost = f"{6 if torque else 1}.{SERVER}", f"900.{SERVER}"
    pbs.n2.write(f"{pbs.mom_priv}/jobs/{finished}.JB", "")
    pbs.head.write(f"{pbs.mom_priv}/jobs/{lost}.JB", "")
    unlisted = pbs.witness(lost)
    ended = [pbs.of_job(finished), pbs.of_job(finished, host=pbs.head), pbs.of_job(f"901.{SERVER}")]

    result = pbs.play("cleanup")

    assert (result.verdict(unlisted), [each for each in ended if each.alive]) == ("unknown", [])
    stale, doubtful = result.report["advice"]
    assert f"on pb-n2, pbs_mom still has the files of jobs that have finished ({finished})" in stale
    assert f"on pb-head, pbs_mom still has jobs that the scheduler does not list ({lost})" in doubtful
    assert ("momctl" if torque else "restart pbs_mom") in stale
    assert stale in result.output
    pbs.assert_untouched(unlisted)


def test_epilog_that_waits_for_a_leftover_leaves_the_jobs_next_run_alone(build):
    pbs, job = build(PbsCluster, scheduler="torque"), f"900.{SERVER}"
    assert pbs.play("setup", reaper_ssh_tagging=True, reaper_grace=4).status == 0
    pbs.head.run("ssh pb-n2 'setsid -f misfit deaf >/dev/null 2>&1'", "alice", {"PBS_JOBID": job})
    old = pbs.n2.find("misfit deaf")
    pbs.n2.start(f"exec env -i {pbs.mom_priv}/epilogue.parallel {job} alice alice", "root")
    wait_for(lambda: "SIGTERM" in pbs.n2.syslog, "SIGTERM")

    pbs.head.start("ssh pb-n2 'setsid -f misfit witness detached; exec misfit witness foreground'", PBS_JOBID=job)
    new = [pbs.n2.find(f"misfit witness {name}") for name in ("detached", "foreground")]

    assert old.alive
    wait_for(lambda: not old.alive and not pbs.n2.run("pgrep -f 'epilogue[.]'", check=False).stdout, "the epilog")
    pbs.assert_untouched(*new)


def test_doubtful_server_stops_the_run_and_an_idle_one_does_not(pbs):
    leftover = pbs.witness(f"900.{SERVER}")
    bystander = pbs.n2.start("exec misfit witness login", user="bob")
    for doubt, (cases, cause) in DOUBTS[pbs.scheduler].items():
        pbs.replay(*cases)
        caller = pbs.n2 if doubt == "hidden" else pbs.head
        result = pbs.play("cleanup", on=caller)
        assert result.status != 0
        assert cause in result.report["problems"][0]
        assert set(cases) <= set(pbs.played)
        assert cause in pbs.module(caller, "job_info").get("msg", "")

    pbs.replay(*MIXED[pbs.scheduler]["cases"])
    replay = f'{pbs.directory}/bin/qstat "$@"'
    for listing, cause in ((f"{replay} | head -c 4000", "cut off"), ("sleep 600", "no answer within 2 s")):
        pbs.head.write("/tmp/bin/qstat", f'#!/bin/sh\ncase "$*" in *-t) {listing};; *) {replay};; esac\n', 0o755)
        result = pbs.play("cleanup", reaper_scheduler_path="/tmp/bin", reaper_scheduler_timeout=2)
        assert result.status != 0
        assert cause in result.report["problems"][0]
    pbs.assert_untouched(leftover)

    pbs.replay()
    pbs.n2.signal(leftover, "KILL")
    leftover = pbs.of_job(f"900.{SERVER}")
    assert pbs.play("cleanup").status == 0
    assert not leftover.alive
    pbs.assert_untouched(bystander)


def test_survivor_takes_its_node_offline_and_an_admins_note_comes_back(pbs):
    offline = ["14-reaper/noted-offline", *(["14-reaper/noted-comment"] if pbs.scheduler == "openpbs" else [])]
    then = {f"14-reaper/noted-{step}": [f"14-reaper/noted-{step}-nodes"] for step in ("offline", "return")}
    pbs.replay("14-reaper/noted-nodes", *offline, "14-reaper/noted-return", then=then)
    bystander = pbs.n2.start("exec misfit witness login", user="bob")
    pbs.of_job(f"900.{SERVER}")
    pbs.n2.freeze(pbs.n2.find("sleep 7801"))

    drained = pbs.play("cleanup").report["nodes"][1]["service"]
    pbs.n2.thaw()
    returned = pbs.play("cleanup").report["nodes"][1]["service"]

    assert drained["reason"] == f"reaper: unkillable: job 900.{SERVER}, 1 process (was: admin: bad DIMM) [v1]"
    assert (returned["outcome"], returned["reason"]) == ("returned", "admin: bad DIMM")
    assert {*offline, "14-reaper/noted-return"} <= set(pbs.played)
    pbs.assert_untouched(bystander)


def test_refusal_is_noticed_and_an_admins_offline_is_kept(pbs):
    drain = {"name": "pb-n2", "state": "drained", "reason": f"unkillable: job 900.{SERVER}, 1 process"}
    pbs.replay("14-reaper/refused-offline")
    refused = pbs.module(pbs.head, "node_state", **drain)
    assert (refused["changed"], refused["nodes"]["pb-n2"]["outcome"]) == (False, "failed")
    assert "Unauthorized Request" in refused["msg"]

    pbs.replay("14-reaper/admin-offline-nodes")
    for options in (drain, {"name": "pb-n2", "state": "undrained"}):
        assert pbs.module(pbs.head, "node_state", **options)["nodes"]["pb-n2"]["outcome"] == "held"
    assert not [case for case in pbs.played if not case.endswith(("nodes", "version"))]


def test_inventory_groups_nodes_and_takes_a_node_file(pbs):
    pbs.replay("14-reaper/admin-offline-nodes")
    pbs.head.write("/tmp/nodes", "pb-n2\r\npb-head\r\npb-n2\r\n")
    pbs.head.write("/tmp/job.pbs.yml", "plugin: hpcops.reaper.pbs\nnode_file: $PBS_NODEFILE\n")
    pbs.head.write("/tmp/far.pbs.yml", "plugin: hpcops.reaper.pbs\nscheduler_host: pb-n2\n")
    env = {**pbs.ansible_env(), "PBS_NODEFILE": "/tmp/nodes"}

    far, job = (
        json.loads(pbs.head.run(f"ansible-inventory --list -i /tmp/{name}.pbs.yml", env=env).stdout)
        for name in ("far", "job")
    )

    assert far["state_offline"]["hosts"] == far["property_gpu"]["hosts"] == ["pb-n2"]
    assert pbs.scheduler in str(far["_meta"]["hostvars"]["pb-n2"]["reaper_scheduler"])
    assert job["ungrouped"]["hosts"] == ["pb-n2", "pb-head"]


def test_torques_hooks_clean_up_drain_and_refuse_when_called_as_pbs_mom_calls_them(build):
    pbs = build(PbsCluster, scheduler="torque")
    pbs.n2.write(f"{pbs.mom_priv}/epilogue", "#!/bin/sh\n", 0o500)
    result = pbs.play("setup", reaper_ssh_tagging=True, reaper_scheduler_path=f"{pbs.directory}/bin")
    assert result.status == 0
    assert "pb-n2: its hooks cannot take it offline" in result.output
    assert "operators += root@NODE.cluster.example" in result.output
    assert (
        f'pb-n2: {pbs.mom_priv}/epilogue is the site\'s own; add to it: {pbs.mom_priv}/epilogue.reaper "$@"'
        in result.output
    )
    assert pbs.n2.path(f"{pbs.mom_priv}/epilogue").read_text() == "#!/bin/sh\n"
    epilog, prolog = "epilogue.parallel", "prologue"

    def hook(name, job):
        return pbs.n2.run(f"env -i {pbs.mom_priv}/{name} {job}.{SERVER} alice alice", check=False).returncode

    def is_finishing():
        return bool(pbs.n2.matching(f"python3 -IS {pbs.mom_priv}"))

    pbs.replay(*OFFLINE, then=OFFLINE)
    for job in (900, 901):
        pbs.n2.write(f"{pbs.mom_priv}/jobs/{job}.{SERVER}.JB", "")
    pbs.head.run("ssh pb-n2 'nohup sleep 7803 >/dev/null 2>&1 &'", "alice", {"PBS_JOBID": f"900.{SERVER}"})
    over_ssh, other_job = pbs.n2.find("sleep 7803"), pbs.witness(f"901.{SERVER}")
    assert (hook(prolog, 901), hook(epilog, 900)) == (0, 0)
    wait_for(lambda: not (over_ssh.alive or is_finishing()), "the epilog's kill")
    assert pbs.played == []

    pbs.of_job(f"900.{SERVER}")
    pbs.n2.freeze(pbs.n2.find("sleep 7801"))
    assert (hook(epilog, 900), is_finishing(), pbs.played) == (0, True, []), "it returns at once"
    wait_for(lambda: not is_finishing(), "the epilog's drain")
    assert hook(prolog, 902) == 2
    assert pbs.played.count("14-reaper/plain-offline") == 1
    assert hook("prologue.parallel", 902) == 0, "a refusal on a sister would mark the node down"
    wait_for(lambda: not is_finishing(), "the sister's prolog")
    pbs.replay("14-reaper/refused-offline")
    assert hook(prolog, 902) == 0, "a node that stays in service must take jobs"
    pbs.n2.run("mount --bind /bin/false $(realpath /usr/bin/python3)")
    assert (hook(prolog, 902), hook(epilog, 902)) == (0, 0), "on status 1, Torque would delete the job"
    wait_for(lambda: all(f"{each} failed with status 1" in pbs.n2.syslog for each in (prolog, epilog)), "their logs")
    pbs.n2.run("umount $(realpath /usr/bin/python3)")
    pbs.assert_untouched(other_job)

    pbs.replay("14-reaper/granted-server")
    granted = pbs.module(pbs.n2, "node_hooks", "--check", **GRANT_CHECK, scheduler=pbs.scheduler)
    assert not [line for line in granted["advice"] if "offline" in line]


def test_openpbs_loses_its_end_hook_and_its_nodes_clean_themselves(build):
    pbs = build(PbsCluster, scheduler="openpbs")
    steps = ["delete-epilog", *(f"{step}-prolog" for step in ("import", "event", "alarm", "enable"))]
    steps += [f"{step}-cleanup" for step in ("create", "import", "event", "enable")]
    steps = [f"14-reaper/{each}" for each in steps]
    exports = [f"14-reaper/export-{role}" for role in ("epilog", "prolog", "cleanup")]
    pbs.replay("14-reaper/hooks", *exports, "14-reaper/export-earlier-prolog", *steps)
    pbs.n2.write(f"{pbs.mom_priv}/reaper-epilog", f"#!/usr/bin/python3 -IS\n# {MARK}\n", 0o700)
    pbs.n2.run("mount -o remount,bind,ro /usr/local/sbin")

    def hook(role, job=0):
        """Run the script that the server holds, and return what it answers."""
        pbs.n2.write("/tmp/hook/pbs.py", PBS_MODULE.format(job=f"{job}.{SERVER}"))
        script = f"{pbs.directory}/recordings/14-reaper/export-{role}.stdout"
        answer = pbs.n2.run(f"env -i PYTHONPATH=/tmp/hook /usr/bin/python3 {script}").stdout.split()
        wait_for(lambda: not pbs.n2.run("pgrep -f '[c]leanup --detach'", check=False).stdout, "the cleanup to end")
        return answer

    assert hook("cleanup") == ["accept"], "on a node without our program"
    result = pbs.play("setup", reaper_scheduler_path=f"{pbs.directory}/bin")
    assert (result.status, [case for case in pbs.played if case in steps]) == (0, steps)
    assert "pb-n2: its hooks cannot take it offline" in result.output
    assert sorted(path.name for path in pbs.n2.path(pbs.mom_priv).iterdir()) == ["jobs", "reaper-prolog"]

    pbs.replay("02-mixed/qstat-json-t", *OFFLINE, then=OFFLINE)
    pbs.n2.write(f"{pbs.mom_priv}/jobs/4.{SERVER}.JB", "")
    live = pbs.witness(f"4.{SERVER}")
    assert (hook("prolog", 4), hook("cleanup"), pbs.played) == (["accept"], ["accept"], [])
    leftover = pbs.of_job(f"901.{SERVER}", "misfit deaf")
    pbs.of_job(f"900.{SERVER}")
    pbs.n2.freeze(pbs.n2.find("sleep 7801"))
    hook("cleanup")
    assert (leftover.alive, pbs.played.count("14-reaper/plain-offline")) == (False, 1)
    assert hook("prolog", 902) == ["reject"], "after rerun(), the server requeues each later run at its end"
    pbs.assert_untouched(live)

    pbs.replay("03-visibility/closed-root-compute-server-json")
    blind = pbs.module(pbs.n2, "node_hooks", "--check", **GRANT_CHECK, scheduler="openpbs")
    assert "its hooks cannot clean it" in " ".join(blind["advice"])

    removal = ["14-reaper/delete-prolog", "14-reaper/disarm-cleanup", "14-reaper/delete-cleanup"]
    pbs.replay("14-reaper/upgraded-hooks", *exports, *removal)
    again = pbs.module(pbs.head, "node_hooks", server_hooks=True, scheduler="openpbs", budget=180)
    assert again["changed"] is False, "the recorded scripts are today's"
    assert pbs.play("setup", reaper_hooks="absent").status == 0
    assert [case for case in pbs.played if case in removal] == removal, "or the server's timer outlives the hook"
    assert [path.name for path in pbs.n2.path(pbs.mom_priv).iterdir()] == ["jobs"]
    assert not pbs.n2.path(OWN_COMMAND).exists()


def test_node_that_torque_downed_for_a_refusal_on_a_sister_is_returned(build):
    pbs = build(PbsCluster, scheduler="torque")
    steps = ["20-faults/clear-message", "14-reaper/plain-return"]
    shutil.copy(pbs.directory / "bin/qstat", pbs.directory / "bin/momctl")
    pbs.replay("20-faults/refused-nodes", *steps, then=OFFLINE)

    result = pbs.play("cleanup")

    assert (result.status, result.report["totals"]["returned"]) == (0, 1)
    assert [case for case in pbs.played if case in steps] == steps


def test_each_vnode_keeps_its_own_comment_and_one_that_an_admin_took_offline_stays_so(build):
    pbs = build(PbsCluster, scheduler="openpbs")
    orders = ["comment-host", "comment-vnode", "offline", "return", "uncomment-host", "uncomment-vnode"]
    orders = [f"20-faults/{each}" for each in orders]

    def listings(name):  # one vnode is busy, and one is the admin's
        return [f"20-faults/{name}-nodes", f"20-faults/{name}-vnodes"]

    pbs.replay(*listings("before"), *orders, then={orders[2]: listings("drained"), orders[5]: listings("returned")})
    bystander = pbs.n2.start("exec misfit witness login", user="bob")
    pbs.of_job(f"900.{SERVER}")
    pbs.n2.freeze(pbs.n2.find("sleep 7801"))

    assert pbs.play("cleanup").report["totals"]["drained"] == 1
    pbs.n2.thaw()
    assert pbs.play("cleanup").report["totals"]["returned"] == 1

    assert [case for case in pbs.played if case in orders] == orders
    pbs.assert_untouched(bystander)


def test_idle_node_with_a_survivor_is_rebooted_by_the_sites_command(pbs):
    steps = {"20-faults/rebooting": ["20-faults/rebooting-nodes"]}
    pbs.replay(*OFFLINE, *steps, *(["14-reaper/noted-offline"] * (pbs.scheduler == "openpbs")), then=OFFLINE | steps)
    pbs.reboot(pbs.n2, boot_id="0123abcd-as-recorded")
    pbs.of_job(f"900.{SERVER}")
    pbs.n2.freeze(pbs.n2.find("sleep 7801"))
    bystander = pbs.head.start("exec misfit witness login", user="bob")
    pbs.variables.update(reaper_reboot=True, reaper_reboot_after=0)
    assert "with {node} in it" in pbs.play("cleanup", reaper_reboot_command="touch /tmp/cycled").output

    result = pbs.play("cleanup", reaper_reboot_command="touch /tmp/cycled-{node}")

    assert (result.status, [path.name for path in pbs.head.path("/tmp").glob("cycled*")]) == (0, ["cycled-pb-n2"])
    pbs.assert_untouched(bystander)
