"""What helps a user to a better model: honest validation, `evaluate`, and the reports."""

import csv
import io
import json
import logging
import re
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training.data.samples import Loader
from inkpaw_training.data.sources import data_set
from inkpaw_training.data.split import read_split
from inkpaw_training.history import History
from inkpaw_training.job import Job, train
from inkpaw_training.scores import coverage
from redraw import saved
from support import cli, shared, tree


def trained_on(root, data, **options):
    return train(
        Job("mine", [str(data)], Store(root / "models"), Runtime(), reports=root / "reports", **options)
    )


def scores_of(root):
    return json.loads((root / "models/mine/1/manifest.json").read_text())["scores"]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def photos(count):
    paths = sorted(shared("pets/train/cat").iterdir())[:count]
    return [Image.open(io.BytesIO(path.read_bytes())).convert("RGB") for path in paths]


def turned(image):
    return image, ImageOps.mirror(image), image.rotate(9, Image.BILINEAR), image.rotate(-12, expand=True)


def beyond_recognition(image):
    return (
        image,
        image.rotate(90),
        image.rotate(180),
        image.crop((0, 0, image.width * 0.7, image.height * 0.7)),
    )


@pytest.mark.parametrize(
    ("name", "copies"), [("{copy}{n}.jpg", turned), ("{n}_jpg.rf.{copy}f00.jpg", beyond_recognition)]
)
def test_copies_cannot_make_random_labels_look_learnt(name, copies, backbones, tmp_path):
    files = {
        f"{'ab'[n % 2]}/{name.format(n=n, copy=letter)}": saved(copy, "JPEG")
        for n, image in enumerate(photos(60))
        for letter, copy in zip("abcd", copies(image), strict=True)
    }
    trained_on(tmp_path, tree(tmp_path / "set", files), backbones=("mobilenet-128",))
    assert scores_of(tmp_path)["accuracy"] < 0.7


def test_turned_copies_of_a_digit_stay_on_one_side(digits, tmp_path):
    chosen = [(image, label) for image, label in zip(*digits, strict=True) if label in (2, 5)][:100]
    files = {
        f"{label}/{n}-{angle}.png": saved(Image.fromarray(image).rotate(angle, Image.BILINEAR))
        for n, (image, label) in enumerate(chosen)
        for angle in (0, 8, -10)
    }
    split = read_split({"set": data_set(str(tree(tmp_path, files)), ExitStack())}, Loader("ink", Runtime()))
    train, held = (
        {each.example.source.name.split("-")[0] for each in part} for part in (split.train, split.validation)
    )
    assert len(held) >= 20 and not train & held


def test_faults_in_the_data_are_reported_and_val_is_not_trained_on(backbones, tmp_path, caplog):
    images = photos(30)
    files = {f"train/{'ab'[n % 2]}/{n}.jpg": saved(images[n], "JPEG") for n in range(20)}
    files |= {f"valid/{'ab'[n % 2]}/{n}.jpg": saved(images[n], "JPEG") for n in range(20, 27)}
    files["train/b/twice.png"] = saved(images[0].resize((200, 200 * images[0].height // images[0].width)))
    files["valid/a/leak.png"] = saved(ImageOps.mirror(images[2]))
    files["test/b/seen.png"], files["test/a/new.png"] = saved(images[3].rotate(5)), saved(images[28])
    trained_on(tmp_path, tree(tmp_path / "set", files), backbones=("mobilenet-128",))
    for text in (caplog.text, (tmp_path / "reports/mine-1.html").read_text()):
        assert re.search(
            r"1 images are filed under two classes.*0\.jpg \(a\) is \S*twice\.png \(b\)", text, re.S
        )
        assert re.search(r"Left out 1 validation images.*leak\.png is \S*/2\.jpg", text, re.S)
        assert re.search(r"1 test images are copies.*seen\.png is \S*/3\.jpg", text, re.S)
    assert scores_of(tmp_path)["count"] == 7
    assert len(History.read(tmp_path / "models/mine/1").held_out) == 21


def test_a_version_is_not_judged_on_what_it_was_trained_on(digit_folder, tmp_path):
    trained_on(tmp_path, digit_folder, epochs=2)
    history = History.read(tmp_path / "models/mine/1")
    fewer = shutil.copytree(digit_folder, tmp_path / "fewer", ignore=shutil.ignore_patterns("*[02468].png"))
    held = read_split({"set": data_set(str(fewer), ExitStack())}, Loader("ink", Runtime())).validation
    seen = sum(sample.fingerprint in history.trained_on for sample in held)
    verdict = trained_on(tmp_path, fewer, epochs=2)
    judged_on, left_out = map(
        int, re.search(r"of (\d+) where 1 scores.*; (\d+) more were left", verdict).groups()
    )
    assert 0 < seen <= left_out == len(held) - judged_on


def with_swapped_labels(source, target):
    """Returns the names of the 5% that were moved to another class."""
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in (target, *target.iterdir()):
        folder.chmod(0o755)
    rng, paths = np.random.default_rng(0), sorted(target.glob("*/*"))
    swapped = set()
    for path in rng.choice(paths, len(paths) // 20, replace=False):
        other = rng.choice([folder for folder in sorted(target.iterdir()) if folder != path.parent])
        swapped.add(str(path.rename(other / f"moved-{path.parent.name}-{path.name}")))
    return swapped


@pytest.mark.slow
def test_swapped_labels_lead_the_list_of_suspects(backbones, tmp_path):
    swapped = with_swapped_labels(shared("own/clothing/train"), tmp_path / "set")
    assert "labels are probably wrong" in trained_on(tmp_path, tmp_path / "set")
    first = [row["file"] for row in rows_of(tmp_path / "reports/mine-1-suspects.csv")[:25]]
    assert len(swapped) == 25 and len(swapped.intersection(first)) >= 20
    assert first[0] in (tmp_path / "reports/mine-1.html").read_text()


def test_swapped_digits_do_too(digit_folder, tmp_path):
    swapped = with_swapped_labels(digit_folder, tmp_path / "set")
    trained_on(tmp_path, tmp_path / "set", epochs=2)
    first = [row["file"] for row in rows_of(tmp_path / "reports/mine-1-suspects.csv")[:20]]
    assert len(swapped.intersection(first)) >= 16


def test_evaluate_scores_any_version_and_its_limits_hold(models, digits, caplog):
    caplog.set_level(logging.INFO)
    root = models.parent
    rows = zip(digits[0][400:1000], digits[1][400:1000], strict=True)
    tree(root / "set", {f"{label}/={n}.png": saved(image) for n, (image, label) in enumerate(rows)})
    figures = json.loads(
        cli("evaluate", "digits", "--version", 1, "--data", "set", "--json", cwd=root).stdout
    )
    assert figures["version"] == "1" and Store(models).current("digits") != "1"
    assert sum(each["images"] * each["recall"] for each in figures["classes"].values()) == pytest.approx(
        600 * figures["accuracy"]
    )
    mistakes = rows_of(root / figures["mistakes"])
    assert len(mistakes) == round(600 * (1 - figures["accuracy"])) > 0
    assert all(row["label"] != row["best_guess"] and (root / row["file"]).exists() for row in mistakes)
    assert mistakes[0]["file"] in (root / figures["report"]).read_text()
    for promise in figures["coverage"]:
        words = ["--model", "digits", "--version", 1, "--min-confidence", promise["min_confidence"]]
        printed = cli("predict", "set", *words, "--format", "jsonl", cwd=root).stdout
        answered = [row for row in map(json.loads, printed.splitlines()) if row["label"]]
        assert len(answered) == round(600 * promise["answered"])
        assert np.mean([row["label"] == row["file"][4] for row in answered]) >= promise["precision"]
    said = cli("evaluate", "digits", "--data", "set", "--reports", "/dev/null/x", cwd=root).stdout
    assert "At 99.9% precision" in said and "could not be written" in said
    assert "belongs to a model" in cli("predict", "set", "--version", 1, cwd=root, ok=False).stderr


@given(
    st.lists(st.tuples(st.sampled_from([0.5, 0.7, 0.9, 1.0]), st.booleans())), st.sampled_from([0.6, 0.99])
)
def test_coverage_is_the_most_that_any_limit_gives(answers, precision):
    def kept(limit):
        return [is_right for confidence, is_right in answers if confidence >= limit]

    found = coverage([each[0] for each in answers], [each[1] for each in answers], 100, precision)
    precise = [limit for limit, _ in answers if np.mean(kept(limit)) >= precision]
    assert found.min_confidence == min(precise, default=None)
    assert found.answered == (len(kept(min(precise))) / 100 if precise else 0)
