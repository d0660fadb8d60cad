"""`inkpaw predict`, `inkpaw.classify`, and both on Dask."""

import csv
import io
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest

import inkpaw
from inkpaw.machine import usable_cpus
from inkpaw.sorting import folder_name
from redraw import saved
from support import INKPAW, SEVEN, background, cli, form, free_port, has_ended, shared, tree, until

NUMBERS = {"confidence", "probabilities"}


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
        scheduler = stack.enter_context(
            background([*dask, "scheduler", *local, "--port", address.rpartition(":")[2]], stderr=log)
        )
        command = [*dask, "worker", address, *local, "--no-nanny", "--nthreads", 1]
        workers = [stack.enter_context(background(command, stderr=log, cwd=tmp_path)) for _ in range(2)]
        until(lambda: (tmp_path / "dask.log").read_text().count("Registered to") == 2, 60)
        yield address, workers, scheduler


@pytest.mark.slow
def test_dask_predicts_the_same_even_when_a_worker_is_killed(cluster, digit_folder, tmp_path):
    address, workers, _ = cluster
    words = ["predict", *[digit_folder] * 30, "--format", "jsonl"]
    with background(
        [*INKPAW, *words, "--scheduler", address], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as run:
        lines = [run.stdout.readline() for _ in range(6000)]
        workers[0].kill()
        lines += run.stdout.readlines()
        assert run.wait() == 0
    assert "".join(lines) == cli(*words, cwd=tmp_path).stdout


@pytest.mark.slow
def test_dask_trains_the_same_even_when_a_worker_is_killed(cluster, backbones, tmp_path):
    address, workers, _ = cluster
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


def test_http_the_command_line_and_python_agree_on_a_mixed_folder(server, tmp_path):
    folders = ("digits/wild", "pets/oxford", "not-pets/everyday", "not-digits/symbols", "formats", "faults")
    for folder in folders:
        paths = sorted(shared(folder).rglob("*.*"))
        for number, path in enumerate(paths[:: len(paths) // 12 + 1]):
            shutil.copyfile(path, tmp_path / f"{folder.replace('/', '-')}-{number}")
    for name, content in {"cut": SEVEN[:200], "empty.png": b"", "text.png": b"hello\n"}.items():
        (tmp_path / name).write_bytes(content)
    printed = cli("predict", ".", "--format", "jsonl", cwd=tmp_path, ok=False).stdout.splitlines()
    results = list(inkpaw.classify(tmp_path))
    batch = server.call("/predict/batch", form(*(result.file.read_bytes() for result in results))).json
    assert len(results) > 60
    for line, (file, prediction, error), in_batch in zip(printed, results, batch["predictions"], strict=True):
        expected = (prediction or error).reply()
        expected |= {name: pytest.approx(expected[name], abs=1e-4) for name in expected.keys() & NUMBERS}
        assert server.predict(file.read_bytes()) == in_batch == expected
        assert json.loads(line) == {"file": file.name, **expected}


def test_a_copy_that_is_stopped_leaves_nothing_under_its_name(tmp_path):
    (tmp_path / "x.png").write_bytes(SEVEN)
    stopping = (
        "import os, shutil, sys, time, inkpaw.cli.main as m\n"
        "def half(_, to):\n"
        "    to.write_bytes(b'half'); os.kill(os.getpid(), int(os.environ['WITH'])); time.sleep(9)\n"
        "shutil.copyfile = half; m.main()"
    )
    words = ["predict", "x.png", "--sort-into", "out"]
    for number in (signal.SIGTERM, signal.SIGKILL):
        subprocess.run(
            [sys.executable, "-c", stopping, *words],
            cwd=tmp_path,
            env=os.environ | {"WITH": str(int(number))},
        )
        left = contents(tmp_path / "out")
        assert not left if number == signal.SIGTERM else all("/." in name for name in left)
    cli(*words, cwd=tmp_path)
    assert (tmp_path / "out/7/x.png").read_bytes() == SEVEN


@pytest.mark.parametrize("victim", ["parent", "parent, politely", "worker"])
def test_killing_a_process_leaves_no_other_behind(victim, digit_folder, tmp_path):
    command = [*INKPAW, "predict", *[digit_folder] * 500]
    with background(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        run.stdout.readline()
        family = psutil.Process(run.pid).children()
        if victim == "worker":
            next(each for each in family if "popen_loky" in " ".join(each.cmdline())).kill()
        else:
            run.send_signal(signal.SIGKILL if victim == "parent" else signal.SIGTERM)
        _, errors = run.communicate(timeout=20)
        until(lambda: all(map(has_ended, family)))
    assert run.returncode and "Traceback" not in errors
    assert ("worker process was killed" in errors) == (victim == "worker")


def test_a_worker_killed_halfway_through_its_result_ends_the_run():
    script = """
import os, signal
from multiprocessing.connection import Connection
from inkpaw.parallel import spread

def send_half(connection, data):
    os.write(connection.fileno(), data[: len(data) // 2])
    os.kill(os.getpid(), signal.SIGKILL)

def work(item):
    if item == 3:
        Connection._send = send_half
    return item

list(spread(work, range(20)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30)
    assert "InkpawError: A worker process was killed" in done.stderr


def test_a_full_disk_names_the_file(digit_folder, tmp_path):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*INKPAW, "predict", digit_folder], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.stderr == "inkpaw: standard output: No space left on device.\n"
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))}
    done = cli("train", "x", "--data", digit_folder, "--epochs", 1, cwd=tmp_path, ok=False, **small)
    assert "models/x/" in done.stderr and "Errno" not in done.stderr


# Whether Dask logs a traceback of its own depends on a race, so this makes sure that it does.
IMPATIENT = """
import atexit, logging
logging.basicConfig()  # as in the command, before Dask is imported
import inkpaw.cli.main, inkpaw.cluster
inkpaw.cluster.NO_WORKER_SECONDS = 2
atexit.register(logging.getLogger("distributed.batched").info, "Traceback of a closed connection")
inkpaw.cli.main.main()
"""


@pytest.mark.parametrize(("victims", "words"), [("workers", "has no workers"), ("scheduler", "went away")])
@pytest.mark.slow
def test_a_cluster_that_fails_is_named(cluster, digit_folder, tmp_path, victims, words):
    address, workers, scheduler = cluster
    command = [sys.executable, "-c", IMPATIENT, "predict", *[digit_folder] * 500, "--scheduler", address]
    with background(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        run.stdout.readline()
        for process in workers if victims == "workers" else [scheduler]:
            process.kill()
        _, errors = run.communicate(timeout=60)
    assert run.returncode == 1 and words in errors and "Traceback" not in errors, errors


def test_a_photo_library_is_sorted_with_its_sidecars(digits, tmp_path):
    other_seven = saved(digits[0][digits[1] == 7][0])
    video = b"\0\0\0\x14ftypqt  "
    companions = ["IMG_1.MOV", "IMG_1.png.xmp", "IMG_O1.AAE", "IMG_1.png.supplemental-metad.json"]
    files = {"a/IMG_1.png": SEVEN, "b/IMG_1.png": other_seven, "b/IMG_1(1).png": SEVEN, "misnamed.txt": SEVEN}
    files |= {f"{folder}/{name}": video + folder.encode() for folder in "ab" for name in companions}
    files |= {"b/IMG_1.png(1).json": b"{}", "a/IMG_10.MOV": video, "film.mp4": video}
    files |= {f"{folder}/x.png": SEVEN for folder in ("$RECYCLE.BIN", "#recycle", "a/@eaDir", "Thumbnails")}
    tree(tmp_path / "library", files)
    os.truncate(tmp_path / "library/film.mp4", 300 << 20)
    for _ in range(2):
        done = cli("predict", "library", "--sort-into", "out", cwd=tmp_path)
        assert len(done.stdout.splitlines()) == 4 and "Passed over 12 files" in done.stderr
        copies = contents(tmp_path / "out/7")
        assert len(copies) == 4 + 9
    stem = next(name for name, content in copies.items() if content == other_seven).removesuffix(".png")
    assert (copies["IMG_1.MOV"], copies[f"{stem}.MOV"]) == (video + b"a", video + b"b")
    assert {f"{stem}.png.xmp", "IMG_O1.AAE", "IMG_1.png(1).json"} <= copies.keys()
    assert "not an image" in cli("predict", "library/film.mp4", cwd=tmp_path, ok=False).stdout
