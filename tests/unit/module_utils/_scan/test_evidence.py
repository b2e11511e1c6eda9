import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._judge.facts import same_job
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan.evidence import Evidence
from plugins.module_utils._schedulers import known
from plugins.module_utils._text import decode


def evidence(scheduler, **settings):
    policy = Policy(scheduler, **settings)
    return Evidence(policy, known.traces_of(policy))


def jobs_in(environ, scheduler="slurm", **policy):
    return [job for _, job in evidence(scheduler, **policy).tags(b"\0" + environ)]


@pytest.mark.parametrize(
    ("scheduler", "path", "jobs"),
    [
        ("slurm", "/slurm/uid_2001/job_15/step_batch", ("15",)),
        ("slurm", "/slurm_n1/uid_2001/job_15", ("15",)),
        ("slurm", "/system.slice/n1_slurmstepd.scope/job_15/step_0/user/task_0", ("15",)),
        ("slurm", "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0", ("sEKNKTV3WPV500",)),
        ("slurm", "/system.slice/slurmstepd.scope/system", ()),
        ("slurm", "/user.slice/job_15", ()),
        ("slurm", "/torque/7.head", ()),
        ("torque", "/torque/8[1].head.example/R0.t0", ("8[1].head.example",)),
        ("openpbs", "/pbs_jobs.service/jobid/4.head.example", ("4.head.example",)),
        ("openpbs", "/site.service/jobid/4.head.orphan", ("4.head",)),
        ("openpbs", r"/pbspro.slice/pbspro-9\x5b1\x5d.pb\x2dhead.slice", ("9[1].pb-head",)),
        ("openpbs", "/pbspro/4.head", ("4.head",)),
    ],
)
def test_finds_the_job_in_a_cgroup_path(scheduler, path, jobs):
    assert evidence(scheduler).cgroups(f"3:memory:/user.slice\n0::{path}\n".encode())[0] == jobs


@pytest.mark.parametrize(
    ("path", "service", "elsewhere"),
    [
        ("/system.slice/exporter.service", "exporter.service", True),
        ("/system.slice/slurmctld.service", "slurmctld.service", True),
        ("/monitoring.slice/sshfs-data.service/child", "sshfs-data.service", True),
        ("/user.slice/user-2001.slice/user@2001.service/init.scope", "user@2001.service", True),
        ("/user.slice/user-2001.slice/user@2001.service/app.slice/run-u1.service", "", True),
        ("/machine.slice/libpod-1a.scope", "", True),
        ("/docker/1a", "", True),
        ("/user.slice/user-2001.slice/session-4.scope", "", False),
        ("/system.slice/ssh.service", "", False),
        ("/system.slice/system-sshd.slice/sshd@1-10.0.0.1:22.service", "", False),
        ("/system.slice/slurmd.service", "", False),
    ],
)
def test_tells_services_from_the_places_where_users_work_lives(path, service, elsewhere):
    policy = Policy("slurm")
    under_systemd = Evidence(policy, known.traces_of(policy), has_systemd=True)
    assert under_systemd.cgroups(f"0::{path}\n".encode())[1:3] == (service, elsewhere)
    assert evidence("slurm").cgroups(f"0::{path}\n".encode())[1:3] == (service, False)


@pytest.mark.parametrize(
    "environ", [b"A=SLURM_JOB_ID=5", b"XSLURM_JOB_ID=5", b"SLURM_JOB_ID=", b"SLURM_JOB_ID=5 ", b"PBS_JOBID=5"]
)
def test_lookalike_is_no_job_variable(environ):
    assert jobs_in(environ + b"\0") == []


def test_sites_variables_add_to_a_schedulers_but_replace_those_of_none():
    environ = b"SLURM_JOB_ID=5\0LSB_JOBID=6\0"
    assert jobs_in(environ, tag_variables=["LSB_JOBID"]) == ["5", "6"]
    assert jobs_in(environ, "none", tag_variables=["LSB_JOBID"]) == ["6"]


@given(st.lists(st.binary().map(lambda value: b"V=" + value.replace(b"\0", b"") + b"SLURM_JOB_ID=7\0")), st.data())
def test_only_the_variable_itself_is_read(others, data):
    others.insert(data.draw(st.integers(0, len(others))), b"SLURM_JOB_ID=5\0")
    assert jobs_in(b"".join(others)) == ["5"]


@given(st.binary())
def test_any_bytes_become_printable_text(raw):
    assert decode(raw).isprintable()


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("113708", True),
        ("113708.A.example", True),
        ("1137080.a", False),
        ("113708.b", False),
        ("113708.ab", False),
        ("113708[1].a", False),
    ],
)
def test_job_ids_match_across_their_forms(other, same):
    assert same_job("113708.a", other) is same_job(other, "113708.a") is same


@pytest.mark.parametrize(("title", "job"), [("[15.batch]", "15"), ("[15:namespace]", "15"), ("", "")])
def test_step_daemons_title_names_its_job(title, job):
    assert evidence("slurm").daemon_job(f"slurmstepd: {title}") == job
