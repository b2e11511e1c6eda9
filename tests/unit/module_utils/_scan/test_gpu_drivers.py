"""The drivers are stand-ins: files and a script, in the formats of NVIDIA's and AMD's own."""

import os

import pytest

from plugins.module_utils._holdings import gpu_words, held_by
from plugins.module_utils._judge.snapshot import Process
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan import gpu_drivers, resources

ME, GONE = os.getpid(), 2**22 + 1
BOTH = ["/dev/nvidia0", "/dev/nvidia3"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    for bus, minor in (("0000:3b:00.0", 3), ("0001:af:00.0", 0)):
        write(tmp_path / "gpus" / bus / "information", f"Bus Location: \t {bus}\nDevice Minor: \t {minor}\n")
    monkeypatch.setattr(gpu_drivers, "_NVIDIA", str(tmp_path / "gpus"))
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")

    def ask(script, timeout=30):
        write(tmp_path / "nvidia-smi", f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        return gpu_drivers.ask(timeout)

    return ask


def test_only_the_gpu_that_the_driver_names_counts(nvidia_smi):
    account = nvidia_smi(f"echo '00000000:3B:00.0, {ME}'")
    assert account.split(ME, BOTH) == (["/dev/nvidia3"], [])
    assert account.split(1, BOTH) == ([], []), "a forked helper has the files and uses nothing"
    use = resources.gpu_use([Process(ME, 0, 1, 2001, "python")], Policy(), account)
    assert use[ME] == (["/dev/nvidia3"], ["/dev/nvidia3"], []), "it has only a mapping"
    assert resources.gpu_use([Process(ME, 0, 1, 0, "gpuagent")], Policy(), account)[ME] == ([], [], [])


def test_gpu_of_a_dead_pid_is_put_down_to_whoever_has_it_open(nvidia_smi):
    assert nvidia_smi(f"echo '00000001:AF:00.0, {GONE}'").split(ME, BOTH) == ([], ["/dev/nvidia0"])


@pytest.mark.parametrize("script", ["exit 9", "echo '00000000:3B:00.0, [N/A]'", "echo No devices", "exec sleep 60"])
def test_driver_that_fails_or_hangs_leaves_the_open_files(nvidia_smi, script):
    used, files = nvidia_smi(script, timeout=0.5).split(ME, BOTH)
    held = held_by([{"cpu_seconds": 0, "age": 1, "memory": 0, "gpus_used": used, "gpu_files": files}])
    assert gpu_words(held["gpus"], held["gpu_files"]) == "2 device files open"


def test_amd_gpu_counts_where_a_process_has_memory_or_a_queue(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_drivers, "_AMD", str(tmp_path))
    for node, (gpu, minor) in enumerate(((0, 0), (11, 128), (22, 129), (33, 130))):
        write(tmp_path / f"topology/nodes/{node}/gpu_id", f"{gpu}\n")
        write(tmp_path / f"topology/nodes/{node}/properties", f"domain 0\ndrm_render_minor {minor}\n")
    for name, text in {"vram_11": "0\n", "vram_22": "4096\n", "vram_33": "0\n", "queues/0/gpuid": "33"}.items():
        write(tmp_path / f"proc/{ME}/{name}", text)
    renders = [f"/dev/dri/renderD{minor}" for minor in (128, 129, 130)]

    assert gpu_drivers.ask(30).split(ME, [*renders, "/dev/kfd"]) == (renders[1:], [])
    (tmp_path / "proc/1").mkdir()  # as an old driver has it
    assert gpu_drivers.ask(30).split(ME, [*renders, "/dev/kfd"]) == ([], renders)
    assert gpu_drivers.ask(30).split(ME, ["/dev/kfd"]) == ([], ["/dev/kfd"])
