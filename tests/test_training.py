import copy
import json
import os
import pty
import resource
import shutil
import subprocess
import sys
import termios
import xml.etree.ElementTree as ET
from contextlib import suppress

import numpy as np
import pytest

from inkpaw import InkpawError
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training import export
from inkpaw_training.features.convnets import EFFICIENTNET, MOBILENET, Network
from inkpaw_training.features.graph import Graph
from inkpaw_training.job import Job, train
from support import INKPAW, ROOT, SEVEN, cli, shared


def manifest(root, name, version="1"):
    return json.loads((root / "models" / name / version / "manifest.json").read_text())


def job(root, data, name="mine", **options):
    return Job(
        name,
        [str(data)],
        Store(root / "models"),
        Runtime(),
        reports=root / "reports",
        **{"epochs": 10} | options,
    )


@pytest.mark.parametrize("architecture", [MOBILENET, EFFICIENTNET])
def test_a_backbone_matches_timm(architecture, backbones):
    expected = json.loads(shared("backbone-features.json").read_text())[architecture.backbone.repository]
    g = Graph((1,))
    Network(g, architecture, backbones).build(
        g.constant(np.sin(np.arange(3 * 224 * 224) / 97).reshape(1, 3, 224, 224))
    )
    session = Runtime().open(g.serialise("embedding"), architecture.backbone)
    assert session.run(None, {"image": np.zeros((1, 1), np.uint8)})[0][0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_with_no_data_digits_trains_and_pets_says_where_to_get_some(tmp_path):
    done = cli("train", "digits", "--epochs", 3, cwd=tmp_path)
    assert "epoch 3/3" in done.stderr and "\r" not in done.stderr
    assert "not current" in done.stdout and "since shipped-2 was trained on them" in done.stdout
    assert manifest(tmp_path, "digits")["scores"]["accuracy"] > 0.97
    assert "oxford-pets" in cli("train", "pets", cwd=tmp_path, ok=False).stderr


@pytest.mark.slow
def test_a_terminal_gets_a_bar(digit_folder, tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    shown = b""
    with subprocess.Popen(
        [*INKPAW, "train", "x", "--data", digit_folder, "--epochs", "25"], cwd=tmp_path, stderr=theirs
    ):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                shown += piece
    assert b"100%|" in shown


@pytest.mark.parametrize(
    "options",
    [
        {"hidden": ()},
        {"hidden": (32, 16), "activation": "tanh"},
        {"hidden": (64,), "activation": "logistic"},
        {"features": "pixels"},
    ],
)
def test_every_shape_of_network_learns(options, digit_folder, tmp_path):
    train(job(tmp_path, digit_folder, epochs=25, **options))
    assert manifest(tmp_path, "mine")["scores"]["accuracy"] > 0.85


@pytest.mark.slow
def test_the_seed_alone_decides_the_model(digit_folder, tmp_path):
    one_core = (
        {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
        if sys.platform == "linux"
        else {}
    )
    for seed, options in ((5, {}), (5, one_core), (6, {})):
        cli("train", "x", "--data", digit_folder, "--epochs", 3, "--seed", seed, cwd=tmp_path, **options)
    first, second, third = ((tmp_path / f"models/x/{version}/strokes.onnx").read_bytes() for version in "123")
    assert first == second != third


def test_a_version_must_earn_its_place(digit_folder, tmp_path):
    fewer = shutil.copytree(digit_folder, tmp_path / "fewer", ignore=shutil.ignore_patterns("9"))
    for options, words, current in (
        ({"hidden": (4,), "epochs": 1}, "first version", "1"),
        ({}, "now current: it scores", "2"),
        ({"hidden": (4,), "epochs": 1, "features": "pixels"}, "not current", "2"),
        ({"data": fewer}, "classes differ", "2"),
        ({"data": fewer, "promote": True}, "--promote", "5"),
    ):
        assert words in train(job(tmp_path, **{"data": digit_folder} | options))
        assert Store(tmp_path / "models").current("mine") == current
    assert "0, 1, 2" in cli("evaluate", "mine", "--data", digit_folder, cwd=tmp_path, ok=False).stderr


def test_a_wrong_export_is_not_published(digit_folder, tmp_path, monkeypatch):
    def careless(network, **options):
        network = copy.deepcopy(network)
        network.intercepts_[-1][0] += 0.1
        return convert(network, **options)

    convert = export.convert_sklearn
    monkeypatch.setattr(export, "convert_sklearn", careless)
    with pytest.raises(InkpawError, match="differ"):
        train(job(tmp_path, digit_folder, epochs=1))
    assert not (tmp_path / "models").exists()


@pytest.mark.slow
def test_a_full_disk_or_a_kill_leaves_the_earlier_model(models, digit_folder):
    words, root = (
        ["train", "digits", "--data", str(digit_folder), "--epochs", "1", "--promote"],
        models.parent,
    )
    cli("models", "promote", "digits", "2", cwd=root)
    cli(
        *words, cwd=root, ok=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    dying = "import os, pathlib, inkpaw.cli.main as m; pathlib.Path.rename = lambda *_: os._exit(9); m.main()"
    assert subprocess.run([sys.executable, "-c", dying, *words], cwd=root, check=False).returncode == 9
    assert Store(models).versions("digits") == ["shipped-2", "1", "2"]
    assert (
        json.loads(cli("predict", ROOT / "examples", "--format", "jsonl", cwd=root).stdout)["version"] == "2"
    )
    assert "version 3" in cli(*words, cwd=root).stdout
    assert not list(models.rglob(".draft*"))


@pytest.mark.slow
def test_few_unbalanced_and_oddly_named_classes(digit_folder, tmp_path):
    names = {"0": "<b>ноль & nil", "1": "一", "7": "the seven"}
    for digit, name in names.items():
        shutil.copytree(digit_folder / digit, tmp_path / "set" / name)
    for path in sorted((tmp_path / "set/the seven").iterdir())[10:]:
        path.unlink()
    (tmp_path / "set/一/notes.txt").write_text("not a picture")
    (tmp_path / "set/一/cut.png").write_bytes(SEVEN[:200])
    done = cli("train", "my marks", "--data", "set", cwd=tmp_path)
    assert "Skipped 1" in done.stderr and "notes.txt" not in done.stderr and "cut.png" in done.stderr
    output = cli(
        "predict", digit_folder / "7", "--model", "my marks", "--format", "jsonl", cwd=tmp_path
    ).stdout
    sevens = [row["label"] for row in map(json.loads, output.splitlines())]
    assert sevens.count("the seven") > 0.8 * len(sevens)
    report = (tmp_path / "reports/my marks-1.html").read_text()
    assert "&lt;b&gt;ноль" in report and "<b>" not in report
    assert report.count("<svg") == 3 and "Confusion matrix" in report
    shutil.rmtree(tmp_path / "set/一")
    shutil.rmtree(tmp_path / "set/the seven")
    assert "two classes" in cli("train", "one", "--data", "set", cwd=tmp_path, ok=False).stderr


@pytest.mark.slow
def test_cars_against_motorcycles(backbones, tmp_path):
    data = shared("vehicles")
    assert "photo features" in cli("train", "vehicles", "--data", data, cwd=tmp_path).stderr
    scores = json.loads(cli("evaluate", "vehicles", "--data", data, "--json", cwd=tmp_path).stdout)
    assert scores["accuracy"] >= 0.98 and scores["declined"] < 0.05
    pets = cli("predict", shared("pets/oxford"), "--model", "vehicles", cwd=tmp_path).stdout
    assert pets.count("(unfamiliar)") >= 0.95 * 185
    # Features come from the disk the second time, and a damaged record is made again.
    kept = sorted((backbones.parent / "features").glob("*/*"), key=os.path.getmtime)
    kept[-1].write_bytes(b"cut")
    times = [path.stat().st_mtime_ns for path in kept[:-1]]
    cli("train", "vehicles", "--data", data, cwd=tmp_path)
    assert manifest(tmp_path, "vehicles", "2")["stages"] == manifest(tmp_path, "vehicles", "1")["stages"]
    assert [path.stat().st_mtime_ns for path in kept[:-1]] == times


@pytest.mark.slow
def test_ten_photos_a_class(backbones, tmp_path):
    for folder in shared("vehicles/train").iterdir():
        (tmp_path / "set" / folder.name).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:10]:
            shutil.copyfile(path, tmp_path / "set" / folder.name / path.name)
    cli("train", "few", "--data", "set", cwd=tmp_path)
    scores = json.loads(cli("evaluate", "few", "--data", shared("vehicles"), "--json", cwd=tmp_path).stdout)
    assert scores["accuracy"] > 0.95 and scores["declined"] < 0.1


@pytest.mark.slow
def test_study(digit_folder, tmp_path):
    rows = [
        line.rsplit(None, 4)
        for line in cli("study", "x", "--data", digit_folder, cwd=tmp_path).stdout.splitlines()[1:-1]
    ]
    assert len(rows) == 8 and rows[0][0] == "step perceptron"
    assert all(float(row[-1][:-1]) > float(row[1][:-1]) for row in rows if "sigmoid" not in row[0])
    assert {row[0] for row in rows} <= set(ET.parse(tmp_path / "reports/x-study.svg").getroot().itertext())
    assert not (tmp_path / "models").exists()
