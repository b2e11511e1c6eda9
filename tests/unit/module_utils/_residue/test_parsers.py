import itertools
import os
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils import _templates as templates
from plugins.module_utils._errors import ReaperError
from plugins.module_utils._judge.item import FILE, TREE, Item
from plugins.module_utils._policy import KINDS
from plugins.module_utils._residue import records
from plugins.module_utils._scan.residue import contents, logind, mounts, naming, trees
from plugins.plugin_utils._settings import table


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        ("/", "must have {job}"),
        ("/scratch/{user}", "must have {job}"),
        ("/{job}", "could name /"),
        ("//{user}/{job}", "could name /"),
        ("/scratch/{job}/..", "could name /"),
        ("/./{job}", "could name /"),
        ("scratch/{job}", "not an absolute path"),
        ("/scratch/{job}*", "no wildcard"),
        ("/scratch/$USER/{job}", "no wildcard"),
        ("/scratch/{jobid}", "only {job}, {user} and {step}"),
        ("/scratch/{user}{job}", "next to another"),
        ("/enroot/pyxis_{job}{step}", "next to another"),
    ],
)
def test_template_that_could_name_more_than_a_jobs_path_is_refused(template, complaint):
    with pytest.raises(ReaperError, match="reaper_scratch_dirs") as refusal:
        table.parse({"reaper_scratch_dirs": template})
    assert complaint in str(refusal.value)


@given(st.lists(st.sampled_from(["/", "/", "a", ".", "..", "{job}", "{user}", "{", "*", " "]), max_size=8).map("".join))
def test_any_template_that_is_taken_lies_below_a_fixed_directory(text):
    try:
        template = templates.parse(text)
    except ReaperError:
        return
    assert template.top.strip("/")
    assert "{job}" in "".join(template.parts)
    assert not {".", ".."}.intersection([*template.top.split("/"), *template.parts])


def test_settings_take_ordinary_variations_and_refuse_a_rule_about_processes():
    given = {"reaper_remove_residue": " SHM, sysv\r\n", "reaper_scratch_dirs": "/a/{job}/, /b/{user}/{job}"}
    assert table.parse(given).remove_residue == ("shm", "sysv")
    assert len(table.parse(given).scratch_dirs) == 2
    assert table.parse({"reaper_remove_residue": "all"}).remove_residue == KINDS
    with pytest.raises(ReaperError, match="a residue record lacks"):
        table.parse({"reaper_keep_residue": "command == 'x'"})


@given(st.text(st.characters(codec="ascii", exclude_characters="\0/"), min_size=1))
def test_mount_point_of_any_name_pins_the_tree_above_it(name):
    escaped = "".join(f"\\{ord(char):03o}" if char in " \t\n\\" else char for char in name)
    lines = f"5 1 8:1 /disk /scratch rw shared:1 - ext4 /dev/a rw\n6 5 0:9 / /scratch/7/{escaped} rw - tmpfs x rw\n"
    pinned = mounts.pinned([mounts.parse(lines.encode())])
    assert pinned["8:1", f"/disk/7/{name}"] == "it is a mount point"
    assert pinned["8:1", "/disk/7"] == "it holds a mount point"
    assert ("8:1", "/disk/8") not in pinned


@given(
    st.lists(
        st.tuples(st.integers(1000, 1200), st.integers(0, 99), st.sampled_from(["removed", "failed"])), max_size=300
    )
)
def test_records_are_bounded_and_lose_no_item_or_byte(rows):
    judged = [records.Judged(Item("shm", FILE, "/x", uid, 0, 0, size), "leftover", "", end) for uid, size, end in rows]
    listed = records.bounded(judged * 3, {}, 0)
    assert len(listed) <= 72
    for end in ("removed", "failed"):
        sizes = [size for _, size, each in rows if each == end] * 3
        assert sum(each["count"] for each in listed if each["outcome"] == end) == len(sizes)
        assert sum(each["bytes"] for each in listed if each["outcome"] == end) == sum(sizes)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, True),
        ({"etc/systemd/logind.conf": "[Login]\n#RemoveIPC=no\n"}, False),
        ({"etc/systemd/logind.conf": "RemoveIPC=no\r\n", "run/systemd/logind.conf.d/a.conf": "RemoveIPC = On"}, True),
        (
            {"usr/lib/systemd/logind.conf.d/a.conf": "RemoveIPC=1", "etc/systemd/logind.conf.d/a.conf": "RemoveIPC=0"},
            False,
        ),
        ({"etc/pam.d/sshd": "#session optional pam_systemd.so\n"}, False),
    ],
)
def test_remove_ipc_is_read_as_logind_reads_it(tmp_path, files, expected):
    for name, content in {
        "run/systemd/seats/0": "",
        "etc/pam.d/sshd": "-session optional pam_systemd.so",
        **files,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert logind.removes_ipc(str(tmp_path)) is expected


def test_overlays_layers_are_read_with_their_escapes():
    options = r"rw,lowerdir=/a\040b:/c\134:d::low,upperdir=/e\134\054f,workdir=/w,lowerdir+=/g,xino=off"
    (mount,) = mounts.parse(f"6 5 0:9 / /merged rw - overlay none {options}\n".encode()).values()
    assert mount.layers == ("/a b", "/c:d", "low", "/e,f", "/w", "/g")


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ("{}/a b/7", True),
        ("--in={}//real/./7/", True),
        ("PATH=/bin:{}/link/deep/er/and/deep/er/than/eight", True),
        ("cat <'{}/real/missing/../7'", True),
        ("link/../7", True),
        ("OUT=real/7", True),
        ("{}/real/70", False),
        ("{}/real", False),
        ("{}/loop/7", False),
    ],
)
def test_path_is_named_however_it_is_spelt(tmp_path, text, is_named):
    (tmp_path / "real/7").mkdir(parents=True)
    for name, target in {"link": "real/7", "a b": tmp_path / "real", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    view = naming.View({1: mounts.Mount(0, "8:1", "/", "/", "ext4")}, os.geteuid())
    paths = naming.spellings(text.format(tmp_path), str(tmp_path))
    reached = {place for path in paths for place in view.reach(path, os.getpid())}
    assert (("8:1", f"{tmp_path}/real/7") in reached) == is_named


def test_huge_tree_leaves_the_others_their_time(tmp_path, monkeypatch):
    sizes = {"1": 9000, "2": 3, "3": 1500}
    for name, size in sizes.items():
        (tmp_path / name).mkdir()
        for number in range(size - 1):
            (tmp_path / name / str(number)).touch()
    top = os.open(tmp_path, os.O_RDONLY)
    mount = mounts.identify(top)[0]
    os.close(top)
    items = [
        Item("scratch", TREE, str(path), os.geteuid(), 0, 0, inode=path.stat().st_ino, mount=mount)
        for path in map(tmp_path.joinpath, sizes)
    ]
    clock = SimpleNamespace(monotonic=itertools.count().__next__)  # a second for each entry
    for module in (contents, trees):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(contents, "_GROWTH", 2)

    found = list(contents.read(items, 8000).values())

    assert [(each.doubt, len(each.inodes)) for each in found[1:]] == [("", 3), ("", 1500)]
    assert (found[0].doubt, len(found[0].inodes) >= 2000) == (trees.TOO_LARGE, True)
