"""Models that a release stored must open, and answer the same, in every later release.

Never regenerate stored/format-N: a new format or preparation revision adds a folder beside it. The models
were trained on pictures that a program drew, except format-1/digits, which 0.1.0 shipped.
"""

import json

import cv2
import pytest

import inkpaw
from inkpaw.images.preparation import prepare
from inkpaw.models.manifest import FORMAT
from support import ROOT, cli, shared

STORED = ROOT / "tests/stored"
FORMATS = [STORED / f"format-{number}" for number in range(1, FORMAT + 1)]


def answers(folder):
    return json.loads((folder / "answers.json").read_text())


@pytest.mark.parametrize("name", answers(FORMATS[0]))
def test_prepared_pixels_stay_as_they_are(name):
    kind = name.partition("/")[0]
    pixels = prepare((STORED / "images" / name).read_bytes(), kind).pixels
    means = cv2.resize(pixels, (7, 7) if kind == "ink" else (4, 4), interpolation=cv2.INTER_AREA)
    assert means.ravel().tolist() == pytest.approx(answers(FORMATS[0])[name]["prepared"], abs=2)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", ["ink", "photo"])
def test_a_stored_model_answers_as_it_did(folder, kind, request):
    if kind == "photo":
        request.getfixturevalue("backbones")
    results = list(inkpaw.classify(STORED / "images" / kind, model=kind, models=folder))
    assert results
    for file, prediction, _ in results:
        expected = answers(folder)[f"{kind}/{file.name}"]
        assert prediction.label == expected["label"]
        assert prediction.probabilities == pytest.approx(expected["probabilities"], abs=0.005)


# What 0.1.0 itself gave for its own shipped digits, which stand here as a user's stored model.
@pytest.mark.parametrize(
    ("folder", "accuracy", "declined"), [("wild", 0.9931, 0.0057), ("usps", 0.9841, 0.0149)]
)
def test_a_model_of_the_first_release_scores_as_well_as_it_did(folder, accuracy, declined, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/old").symlink_to(FORMATS[0] / "digits")
    scores = json.loads(
        cli("evaluate", "old", "--data", shared(f"digits/{folder}"), "--json", cwd=tmp_path).stdout
    )
    assert round(scores["accuracy"], 4) >= accuracy
    assert scores["declined"] <= declined + 0.0025  # a stroke that has come away can pass for a minus sign


def test_an_imported_model_answers_as_it_did():
    folder = STORED / "format-2"
    expected = json.loads((folder / "imported/answers.json").read_text())
    results = inkpaw.classify(STORED / "images", model="imported", models=folder)
    found = {file.name: prediction.probabilities for file, prediction, _ in results}
    assert found == {name: pytest.approx(shares, abs=0.005) for name, shares in expected.items()}
