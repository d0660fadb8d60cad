"""Models that a release stored must open, and answer the same, in every later release.

Never regenerate stored/format-N: a new format or preparation revision adds a folder beside it. The models
were trained on, and are asked about, pictures that a program drew.
"""

import json

import cv2
import pytest

import inkpaw
from inkpaw.images.preparation import prepare
from inkpaw.models.manifest import FORMAT
from support import ROOT

STORED = ROOT / "tests/stored"
FORMATS = [STORED / f"format-{number}" for number in range(1, FORMAT + 1)]


def answers(folder):
    return json.loads((folder / "answers.json").read_text())


@pytest.mark.parametrize("name", answers(FORMATS[-1]))
def test_prepared_pixels_stay_as_they_are(name):
    kind = name.partition("/")[0]
    pixels = prepare((STORED / "images" / name).read_bytes(), kind).pixels
    means = cv2.resize(pixels, (7, 7) if kind == "ink" else (4, 4), interpolation=cv2.INTER_AREA)
    assert means.ravel().tolist() == pytest.approx(answers(FORMATS[-1])[name]["prepared"], abs=2)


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
