"""What is made of the managers' answers. The lab's tests have the real ones."""

import json
import os

import pytest

from plugins.module_utils._judge.snapshot import Snapshot
from plugins.module_utils._kill.comebacks import _words_for_unit
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan import clients
from plugins.module_utils._scan.clients import Answer
from plugins.module_utils._scan.managers import Managers
from tests.unit.scenes import NOW, process

A, B, IMAGE = "a" * 64, "b" * 64, "sha256:" + "1" * 64
KEYS = [f"docker/0/{each}" for each in (A, B)]


@pytest.fixture
def docker(monkeypatch):
    """Describe two containers whose processes have JOB=5, with a client that answers as it is told."""

    def describe(config=None, host=None, image=None, stop=None):
        state = {"Running": True, "FinishedAt": "0001-01-01"}
        config = {"Image": "box", "Labels": None, "Env": ["JOB=5"], **(config or {})}
        common = {"Name": "/db", "Image": IMAGE, "State": state, "Config": config, "HostConfig": host}

        def answer(words):
            if words[0] == "stop":
                return stop(words[3:])
            found = [{"Id": each, **common} for each in words[2:]]
            if words[0] == "image":
                found = [] if image is None else [{"Id": IMAGE, "Config": image}]
            return Answer(0, json.dumps(found), "")

        monkeypatch.setattr(clients, "run_all", lambda calls, _: [answer(each.argv[3:]) for each in calls])
        managers = Managers(Policy("slurm"))
        managers.describe({key: [process(os.getpid(), job="5", unit=key)] for key in KEYS})
        return managers

    return describe


@pytest.mark.parametrize(
    ("config", "image", "jobs"),
    [
        ({}, {"Env": ["JOB=55"]}, ["5"]),
        ({"Env": None, "Cmd": ["env", "JOB=5", "work"]}, {}, ["5"]),
        ({}, {"Env": ["JOB=5"]}, []),
        ({}, None, []),
        ({"Env": []}, {}, []),
    ],
)
def test_id_counts_only_if_the_container_sets_it_and_its_image_does_not(docker, config, image, jobs):
    assert list(docker(config, image=image).described[KEYS[0]].jobs) == jobs


def test_container_needs_those_whose_namespaces_or_volumes_it_has(docker):
    host = {"NetworkMode": "container:net", "IpcMode": f"container:{B}", "PidMode": "host", "VolumesFrom": ["data:ro"]}
    assert docker(host=host).described[KEYS[0]].needs == ["net", B, "data"]


def test_one_refusal_is_not_blamed_on_the_others_which_are_asked_again(docker):
    asked = []

    def stop(ids):
        asked.append(ids)
        return Answer(1, "", f"Error: {A} is paused") if A in ids else Answer(0, "", "")

    assert docker(stop=stop).stop(KEYS, 1, 600) == {KEYS[0]: f"Error: {A} is paused"}
    assert asked == [[A, B], [B]]


@pytest.mark.parametrize(
    ("loop", "child", "blamed"),
    [
        ("sh -c while :; do docker start db; done", "sleep 1", "process 7 (sh -c while"),
        ("sh watch.sh", "docker start db", "process 7 (sh watch.sh)"),
        ("sh watch.sh", "docker start db2", "docker started it again"),
    ],
)
def test_what_starts_a_container_again_is_named_if_its_command_shows_it(loop, child, blamed):
    processes = {7: process(7, command=loop), 8: process(8, 7, name=child.split()[0], command=child)}
    words = _words_for_unit(Snapshot(processes, NOW), KEYS[0], "db")
    assert words.startswith(f"the container db came back: {blamed}")
