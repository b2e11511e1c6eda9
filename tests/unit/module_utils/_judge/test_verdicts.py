import pytest

from plugins.module_utils._judge.saved import SavedVerdict
from plugins.module_utils._kill.targets import KillOrder, KillTargets
from plugins.module_utils._schedulers.base import JobList
from tests.unit.scenes import BOB, NOW, Node, job, process


def stepd(pid, job_id, **fields):
    return process(pid, uid=0, name="slurmstepd", daemon_job=job_id, **fields)


def test_purged_job_is_ended_and_its_untagged_child_goes_with_it():
    node = Node([process(10, job="5"), process(11, 10)])
    assert node.words == {10: "leftover", 11: "leftover"}
    assert node.verdicts[11].why == "below process 10: JOB=5; the job has ended"


@pytest.mark.parametrize("state", ["SUSPENDED", "COMPLETING", "PENDING", "A_STATE_OF_NEXT_YEAR"])
def test_any_state_that_is_not_final_is_live(state):
    assert Node([process(10, job="5")], [job("5", state)]).words == {10: "live"}


def test_ancestors_live_evidence_beats_a_childs_old_id():
    assert Node([process(10, job="6"), process(11, 10, job="5")], [job("6")]).words == {10: "live", 11: "live"}


def test_leftover_above_a_live_jobs_process_is_protected_with_its_other_children():
    node = Node([process(10, job="5"), process(11, 10, job="6"), process(12, 10)], [job("6")])
    assert node.words == {10: "live", 11: "live", 12: "spared"}


def test_heterogeneous_job_is_live_while_any_component_is():
    jobs = [job("20", "COMPLETED", nodes="n9", group="20"), job("21", group="20")]
    assert Node([process(10, job="20")], jobs).words == {10: "live"}


def test_live_job_keeps_its_work_under_another_uid():
    node = Node([process(10, job="6"), process(11, 10, uid=100999)], [job("6")])
    assert node.words == {10: "live", 11: "live"}


def test_sshd_restarted_inside_a_job_taints_no_login():
    node = Node([process(10, uid=0, job="5", name="sshd"), process(11, 10, terminal=True)])
    assert [node.verdicts[pid].rule for pid in (10, 11)] == ["system account", "login with a terminal"]


def test_step_daemon_of_an_unlisted_job_makes_it_unknown_but_not_that_of_a_listed_ended_one():
    processes = [stepd(10, "5"), process(11, 10), process(12, job="5")]
    assert Node(processes).words == {11: "unknown", 12: "unknown"}
    assert Node(processes, [job("5", "COMPLETED")]).words == {11: "leftover", 12: "leftover"}


def test_ended_job_that_starts_again_after_the_scheduler_answered_is_live():
    node = Node(
        [stepd(10, "5", age=-2), process(11, 10, age=-3), process(12, job="5", age=-1)], [job("5", "COMPLETED")]
    )
    assert node.words == {11: "live", 12: "live"}


@pytest.mark.parametrize(
    ("age", "fields", "verdict"),
    [
        (161, {"restarts": 1}, "leftover"),
        (159, {"restarts": 1}, "live"),
        (101, {"restarts": 1, "nodes": "n2"}, "leftover"),
        (99, {"restarts": 1, "nodes": "n2"}, "live"),
        (5000, {"restarts": 0}, "live"),
    ],
)
def test_earlier_run_is_told_by_age(age, fields, verdict):
    assert Node([process(10, job="5", age=age)], [job("5", age=100, **fields)]).words == {10: verdict}


def test_current_restart_count_outweighs_a_wrong_clock():
    current = process(10, job="5", age=5000, restarts=1)
    assert Node([current], [job("5", age=100, restarts=1)]).words == {10: "live"}


def test_earlier_run_that_goes_on_forking_is_still_a_leftover():
    node = Node([process(10, job="5"), process(11, 10, job="5", age=1)], [job("5", age=100, restarts=1)])
    assert node.words == {10: "leftover", 11: "leftover"}


@pytest.mark.parametrize(
    "command",
    ["tmux new -d", "SCREEN -dmS x", "/usr/bin/ssh-agent -s", "ssh: /tmp/c [mux]", "ssh -fMN n2", "catatonit -P"],
)
def test_shared_server_is_spared_only_while_its_owner_has_a_job_on_the_node(command):
    processes = [process(10, job="5", command=command), process(11, 10, job="5")]
    assert Node(processes, [job("6")]).words == {10: "spared", 11: "spared"}
    assert Node(processes, [job("6", nodes="n2"), job("7", uid=BOB)]).words == {10: "leftover", 11: "leftover"}


def test_shared_server_that_was_used_since_the_scan_is_spared_for_a_job_that_was_pending():
    processes = [process(10, job="5", command="tmux"), process(11, 10, job="5", age=-5)]
    assert Node(processes, [job("6", "PENDING")]).words == {10: "spared", 11: "spared"}


def test_work_that_left_the_pane_of_a_shared_server_is_spared_with_it():
    processes = [process(10, job="5", command="tmux"), process(11, job="5", multiplexed=True), process(12, job="5")]
    assert Node(processes, [job("6")]).words == {10: "spared", 11: "spared", 12: "leftover"}


def test_evidence_flows_up_only_in_a_session_without_a_terminal_and_with_one_job():
    proxy, rank = process(10, audit_session=3), process(11, 10, job="5", audit_session=3)
    assert Node([proxy, rank]).words[10] == "leftover"
    assert Node([proxy._replace(terminal=True), rank]).words[10] == "stray"
    assert Node([proxy, rank, process(12, 10, job="4", audit_session=3)]).words[10] == "stray"


def test_proxy_that_a_live_job_could_have_started_too_waits_for_that_job_to_end():
    processes = [process(10, audit_session=3), process(11, 10, job="5", audit_session=3)]
    assert Node(processes, [job("6"), job("5", "COMPLETED")]).words == {10: "live", 11: "leftover"}
    assert Node(processes, [job("6", age=900)]).words == {10: "leftover", 11: "leftover"}


def test_job_elsewhere_could_have_started_what_came_over_ssh_from_one_of_its_nodes():
    processes = [process(10, ssh_peer="n2"), process(11, ssh_peer="n3"), process(12, ssh_peer="unknown"), process(13)]
    assert Node(processes, [job("6", nodes="n2")]).words == {10: "live", 11: "stray", 12: "live", 13: "stray"}


def test_live_jobs_session_through_an_old_shared_ssh_connection_is_live():
    sshd, old = process(10, name="sshd", audit_session=3), process(11, 10, job="5", audit_session=3, ssh_peer="n2")
    new = process(12, 10, age=50, audit_session=3)
    assert Node([sshd, old, new], [job("6", age=100)]).words == {10: "spared", 11: "leftover", 12: "live"}


def test_srun_that_drives_a_job_elsewhere_is_no_stray():
    processes = [process(10, name="bash"), process(11, 10, name="srun")]
    assert Node(processes, [job("6", nodes="n2")]).words == {10: "live", 11: "live"}
    assert Node(processes).words == {10: "stray", 11: "stray"}


def test_strays_are_old_unclaimed_and_on_compute_nodes():
    assert Node([process(10)], [job("6", age=900)]).words == {10: "stray"}
    assert Node([process(10)], [job("6", age=950)]).words == {10: "live"}
    assert Node([process(10, age=299)]).words == {10: "spared"}
    assert Node([process(10)], listed=False).words == {10: "spared"}
    assert Node([process(10, uid=65534)]).words == {}
    assert Node([process(10, uid=0)], reaper_min_uid=0).words[10] == "spared"


def test_blocked_process_is_unknown_unless_other_evidence_settles_it():
    parent, blocked = process(10, job="5"), process(11, 10, unreadable="blocked")
    assert Node([blocked]).words == {11: "unknown"}
    assert Node([parent, blocked]).words == {10: "leftover", 11: "leftover"}
    assert Node([parent, blocked], [job("6")]).words == {10: "unknown", 11: "unknown"}
    assert Node([blocked._replace(cgroup_jobs=("5",))], [job("6")]).words == {11: "leftover"}


def test_unreadable_ancestor_of_this_run_puts_nothing_in_doubt():
    node = Node([process(10, unreadable="denied"), process(11, 10), process(12, 10, job="5")], [job("6")])
    verdicts = node.assessor.judge(node.snapshot._replace(own_pid=11), node.facts, {})
    assert (node.words[12], verdicts[12].verdict) == ("unknown", "leftover")


def test_sluid_is_mapped_to_its_job():
    listing = JobList([job("6", aliases=["sEKNKTV3WPV500"])], "root", True, id_form="[0-9]+|s[0-9A-Z]{13}")
    cgroups = ("sEKNKTV3WPV500", "sEKNKTV3WPV400", "of_next_year")
    processes = [process(pid, cgroup_jobs=(name,)) for pid, name in enumerate(cgroups, 10)]
    assert Node(processes, listing=listing).words == {10: "live", 11: "leftover", 12: "unknown"}


def test_id_of_a_job_that_is_hidden_from_an_ordinary_user_is_unknown():
    listing = JobList([], "alice", False, id_form="[0-9]+")
    assert Node([process(10, job="6", job_owner=BOB)], listing=listing).words == {10: "unknown"}


def test_remembered_process_stays_a_leftover_when_its_job_runs_again():
    survivor = process(10, job="5", age=30)
    saved = {survivor.id: SavedVerdict("leftover", "5", "was judged so")}
    assert Node([survivor], [job("5", age=10, restarts=1)], saved=saved).words == {10: "leftover"}


def test_process_that_was_read_in_the_tick_of_its_birth_is_judged_again_before_it_is_doomed():
    first = Node([process(10, job="5", age=0)])
    targets = KillTargets(first.assessor, first.facts, KillOrder(jobs=["5"]), {})
    assert (targets.review(first.snapshot), targets.condemned) == (True, {})

    same_id = Node([process(10, age=0)]).snapshot._replace(uptime=NOW + 1)
    assert (targets.review(same_id), targets.condemned) == (False, {})
    targets.review(first.snapshot._replace(uptime=NOW + 1))
    assert [each.pid for each in targets.condemned.values()] == [10]


def test_stranger_on_the_parents_pid_passes_nothing_down():
    assert Node([process(10, job="5", age=5), process(11, 10)]).words == {10: "leftover", 11: "stray"}


def test_pbs_mom_s_output_copying_and_its_untagged_jobs_are_left_alone():
    mom = process(10, uid=0, name="pbs_mom", daemon_job="")
    processes = [
        mom,
        process(11, 10, name="pbs_mom", session=10),
        process(12, 11, name="scp", session=10),
        process(13, 10),
    ]
    node = Node(processes, reaper_scheduler="torque")
    assert node.words == {11: "spared", 12: "spared", 13: "live"}
    assert node.verdicts[12].rule == "scheduler's helper"


def test_pbs_mom_s_helper_is_spared_though_it_carries_the_ended_jobs_id():
    node = Node([process(10, name="pbs_mom", job="5"), process(11, job="5")], reaper_scheduler="torque")
    assert node.words == {10: "spared", 11: "leftover"}


def test_old_id_below_pbs_mom_is_live_while_its_owner_has_a_job_on_the_node():
    processes = [process(10, uid=0, name="pbs_mom", daemon_job=""), process(11, 10, job="5")]
    assert Node(processes, [job("6")], reaper_scheduler="torque").words == {11: "live"}
    assert Node(processes, reaper_scheduler="torque").words == {11: "leftover"}


def test_orphan_with_an_old_id_is_live_in_the_session_of_a_live_step():
    processes = [stepd(10, "6"), process(11, 10, session=10), process(12, job="5", session=10), process(13, job="5")]
    assert Node(processes, [job("6")]).words == {11: "live", 12: "live", 13: "leftover"}


def test_job_of_another_cluster_is_unknown():
    processes = [process(10, job="5", cluster="other"), process(11, job="5", cluster="LAB")]
    assert Node(processes).words == {10: "unknown", 11: "leftover"}


def test_job_that_the_scheduler_was_not_asked_about_is_live():
    before, after = Node([process(10, job="5")]), Node([process(10, job="5"), process(11, job="6")])
    verdicts = after.assessor.judge(after.snapshot, before.facts, {})
    assert (verdicts[10].verdict, verdicts[11].verdict) == ("leftover", "live")


def test_step_daemon_outweighs_a_node_list_that_puts_the_requeued_job_elsewhere():
    requeued = [job("5", age=100, restarts=1, nodes="n2")]
    assert Node([stepd(10, "5"), process(11, job="5")], requeued).words == {11: "live"}
    assert Node([process(11, job="5")], requeued).words == {11: "leftover"}


def test_cookie_of_the_run_that_pbs_mom_has_now_outweighs_a_wrong_clock():
    now, earlier = 111, 222
    processes = [
        process(10, uid=0, name="pbs_mom", daemon_job=""),
        process(11, 10, job="5", run=now),
        process(12, job="5", run=now),
        process(13, job="5", run=earlier),
    ]
    node = Node(processes, [job("5", age=100, restarts=1)], reaper_scheduler="torque")
    assert node.words == {11: "live", 12: "live", 13: "leftover"}


def test_system_service_under_a_users_uid_is_no_stray():
    assert Node([process(10, service="exporter.service"), process(11)]).words == {10: "spared", 11: "stray"}


def test_ssh_connection_is_spared_while_its_owner_has_a_job_on_the_node():
    processes = [process(10, name="sshd", audit_session=3), process(11, 10, job="5", audit_session=3, ssh_peer="n2")]
    assert Node(processes, [job("6", age=100)]).words == {10: "spared", 11: "leftover"}
    assert Node(processes).words == {10: "leftover", 11: "leftover"}


def test_run_that_was_started_from_an_ended_jobs_shell_spares_itself_and_that_shell():
    node = Node([process(10, job="5"), process(11, 10, job="5"), process(12, 11, job="5"), process(13, 10, job="5")])
    verdicts = node.assessor.judge(node.snapshot._replace(own_pid=11), node.facts, {})
    assert [verdicts[pid].rule for pid in (10, 11, 12)] == ["this run"] * 3
    assert verdicts[13].verdict == "leftover"
