"""`inkpaw predict`, `inkpaw.classify`, and both on Dask."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import inkpaw
from inkpaw.library import folder_name
from inkpaw.machine import usable_cpus
from redraw import saved
from support import INKPAW, SEVEN, background, cli, free_port, shared, until


@pytest.fixture
def library(tmp_path, digits):
    other_seven = saved(digits[0][digits[1] == 7][0])
    files = {
        "a/x.png": SEVEN,
        "b/x.png": other_seven,
        "c/x.png": SEVEN,
        "=1+1.png": SEVEN,
        "bad.png": b"junk",
    }
    for name, content in (files | {"blank.png": saved(np.zeros((9, 9), np.uint8)), ".hidden": b""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    return tmp_path


def contents(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_formats_and_a_bad_file(library, server):
    os.mkfifo(library / "pipe")
    rows = [
        *map(
            json.loads,
            cli("predict", ".", "gone.png", "--format", "jsonl", cwd=library, ok=False).stdout.splitlines(),
        )
    ]
    assert [row["file"] for row in rows if "error" in row] == ["bad.png", "pipe", "gone.png"]
    assert len(rows) == 8
    assert rows[1].keys() == {"file", *server.predict()} and rows[1]["label"] == "7"
    table = list(
        csv.DictReader(io.StringIO(cli("predict", ".", "--format", "csv", cwd=library, ok=False).stdout))
    )
    assert (table[0]["file"], table[0]["label"]) == ("'=1+1.png", "7")
    assert cli("predict", "a/x.png", cwd=library).stdout.split()[::2] == ["7", "a/x.png"]
    assert "digits, pets" in cli("predict", ".", "--model", "birds", cwd=library, ok=False).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_a_name_that_is_not_text(tmp_path):
    (tmp_path / os.fsdecode(b"\xff\x1b[2J.png")).write_bytes(SEVEN)
    assert "\x1b" not in cli("predict", ".", cwd=tmp_path).stdout
    assert "7" in cli("predict", ".", "--format", "csv", cwd=tmp_path).stdout


def test_sorting_only_ever_adds(library):
    (library / "sorted/7").mkdir(parents=True)
    (library / "sorted/7/x.png").write_bytes(b"the user's own")
    before = contents(library)
    cli("predict", ".", "--sort-into", "sorted", cwd=library, ok=False)
    after = contents(library)
    assert before.items() <= after.items()
    added = {name: content for name, content in after.items() if name not in before}
    assert sorted(name.split("/")[1] for name in added) == ["7", "7", "7", "_declined"]
    assert {before["a/x.png"], before["b/x.png"]} <= set(added.values())
    cli("predict", ".", "--sort-into", "sorted", cwd=library, ok=False)
    assert contents(library) == after


def test_a_label_cannot_steer_a_copy():
    names = [folder_name(label) for label in ("..", "a/b", "a%2Fb", "/etc", "_declined", None, "猫")]
    assert len(set(names)) == len(names)
    assert not any("/" in name or name.startswith(".") for name in names)


def test_three_lines_of_python_without_a_main_guard(digit_folder, tmp_path):
    for copy in "abc":  # enough for several worker processes
        shutil.copytree(digit_folder, tmp_path / "all" / copy)
    script = 'import inkpaw\nfor r in inkpaw.classify("all"):\n    print(r.file.parent.name == r.label)\n'
    (tmp_path / "script.py").write_text(script)
    lines = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True).split()
    assert len(lines) == 1200 and lines.count("True") > 1170
    with pytest.raises(inkpaw.InkpawError, match="no model"):
        next(inkpaw.classify(tmp_path, model="birds"))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/cpu.max": "50000 100000",
                "sys/fs/cgroup/a/b/cpu.max": "max 100000",
            },
            1,
        ),
        (
            {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "250000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"},
            3,
        ),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == expected


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, on loopback."""
    address, dask = f"tcp://127.0.0.1:{free_port()}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "dask.log").open("w"))
        stack.enter_context(
            background([*dask, "scheduler", *local, "--port", address.rpartition(":")[2]], stderr=log)
        )
        command = [*dask, "worker", address, *local, "--no-nanny", "--nthreads", 1]
        workers = [stack.enter_context(background(command, stderr=log, cwd=tmp_path)) for _ in range(2)]
        until(lambda: (tmp_path / "dask.log").read_text().count("Registered to") == 2, 60)
        yield address, workers


def test_dask_predicts_the_same_even_when_a_worker_is_killed(cluster, digit_folder, tmp_path):
    address, workers = cluster
    words = ["predict", *[digit_folder] * 30, "--format", "jsonl"]
    with background(
        [*INKPAW, *words, "--scheduler", address], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as run:
        lines = [run.stdout.readline() for _ in range(6000)]
        workers[0].kill()
        lines += run.stdout.readlines()
        assert run.wait() == 0
    assert "".join(lines) == cli(*words, cwd=tmp_path).stdout


def test_dask_trains_the_same_even_when_a_worker_is_killed(cluster, backbones, tmp_path):
    address, workers = cluster
    for label in ("cat", "dog"):
        (tmp_path / "set" / label).mkdir(parents=True)
        for path in sorted(shared(f"pets/train/{label}").iterdir())[:70]:
            shutil.copyfile(path, tmp_path / "set" / label / path.name)
    words = ["train", "v", "--data", "set"]
    cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "empty"), "INKPAW_BACKBONE_DIR": str(backbones)}
    with background([*INKPAW, *words, "--scheduler", address], cwd=tmp_path, env=cache) as run:
        until(lambda: any(tmp_path.glob("empty/inkpaw/features/*/*")), 60)
        workers[0].kill()
        assert run.wait() == 0
    cli(*words, cwd=tmp_path)
    remote, local = ((tmp_path / f"models/v/{version}/manifest.json").read_text() for version in "12")
    assert remote == local
