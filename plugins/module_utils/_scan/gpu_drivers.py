"""What the GPUs' drivers say of who uses them. CUDA and ROCm open every device file, whichever GPUs they use."""

import glob
import os
import re
from typing import Callable, Collection, Dict, List, Mapping, NamedTuple, Sequence, Tuple

from .._errors import ReaperError
from . import guard

_NVIDIA, _AMD = "/proc/driver/nvidia/gpus", "/sys/class/kfd/kfd"
KFD = "/dev/kfd"  # one file for all of AMD's GPUs
_Users = Dict[str, List[int]]  # pids, by the GPU's device file


class Account(NamedTuple):
    users: Mapping[str, List[int]] = {}  # a GPU that is missing has no driver that answered
    orphaned: Collection[str] = ()  # GPUs with a user that has gone; its children may keep what it held

    def split(self, pid: int, files: Sequence[str]) -> Tuple[List[str], List[str]]:
        """Return the GPUs that a process uses, and those of its open device files about which that is not known."""
        used = sorted(gpu for gpu, pids in self.users.items() if pid in pids)
        doubtful = [each for each in files if each not in used and (each not in self.users or each in self.orphaned)]
        if any(each != KFD for each in (*files, *used)):
            doubtful = [each for each in doubtful if each != KFD]
        return used, doubtful


def ask(timeout: float) -> Account:
    """A driver that fails, or hangs for ``timeout``, gives no account."""
    drivers: List[Callable[[float], _Users]] = [
        read for place, read in ((_NVIDIA, _nvidia), (_AMD, _amd)) if os.path.isdir(place)
    ]

    def answer(number: int) -> _Users:
        try:
            return drivers[number](timeout)
        except Exception:  # a description is never worth a failed scan
            return {}

    try:
        answers = guard.read_all(range(len(drivers)), answer, timeout)[0]
    except (OSError, ReaperError):
        return Account()
    users = {gpu: pids for each in answers.values() for gpu, pids in each.items()}
    return Account(users, [gpu for gpu, pids in users.items() if not all(os.path.exists(f"/proc/{p}") for p in pids)])


def _nvidia(timeout: float) -> _Users:
    import subprocess

    devices = {
        bus.lower(): "/dev/nvidia" + _number(f"{_NVIDIA}/{bus}/information", "Device Minor:")
        for bus in os.listdir(_NVIDIA)
    }
    output = subprocess.check_output(
        ["nvidia-smi", "--query-compute-apps=gpu_bus_id,pid", "--format=csv,noheader"],
        env={"PATH": os.environ.get("PATH") or "/usr/bin:/bin:/usr/local/bin"},  # an epilog has none
        timeout=timeout,
    )
    users: _Users = {device: [] for device in devices.values()}
    for bus, pid in (line.split(",") for line in output.decode().splitlines() if line.strip()):
        domain, _, rest = bus.strip().lower().partition(":")  # nvidia-smi pads the domain to eight digits
        users[devices[f"{int(domain, 16):04x}:{rest}"]].append(int(pid))
    return users


def _amd(_timeout: float) -> _Users:
    """A process uses the GPUs on which it has memory or a queue."""
    devices = {
        _number(f"{node}/gpu_id"): "/dev/dri/renderD" + _number(f"{node}/properties", "drm_render_minor")
        for node in glob.glob(f"{_AMD}/topology/nodes/*")
        if _number(f"{node}/gpu_id") != "0"  # a CPU
    }
    users: _Users = {device: [] for device in devices.values()}
    for pid in filter(str.isdigit, os.listdir(f"{_AMD}/proc")):
        memory = glob.glob(f"{_AMD}/proc/{pid}/vram_*")
        if not memory and os.path.exists(f"{_AMD}/proc/{pid}"):
            return {}  # an old driver, which keeps no account
        try:
            ids = {_number(path) for path in glob.glob(f"{_AMD}/proc/{pid}/queues/*/gpuid")}
            ids.update(path.rpartition("_")[2] for path in memory if _number(path) != "0")
        except FileNotFoundError:  # it has just ended
            continue
        for each in ids.intersection(devices):
            users[devices[each]].append(int(pid))
    return users


def _number(path: str, label: str = "") -> str:
    with open(path, encoding="ascii", errors="replace") as file:
        return str(re.findall(rf"^{label}\s*([0-9]+)", file.read(), re.MULTILINE)[0])
