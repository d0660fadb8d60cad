"""Photo models: the backbones, the choice between them, steady heads, and looking at the whole photo."""

import base64
import json
import shutil

import cv2
import numpy as np
import pytest

from inkpaw import InkpawError
from inkpaw.images.decode import decode
from inkpaw.models.runtime import Runtime
from inkpaw_training.features.extractors import OFFERED, Extractor, session
from inkpaw_training.features.weights import FEATURE_LENGTH
from inkpaw_training.photos import heads
from inkpaw_training.photos.chain import choose
from redraw import photographed, ruled_paper, saved
from support import ROOT, cli, shared


@pytest.mark.parametrize("side", [154, 224])
def test_dinov2_matches_the_reference_implementation(side, backbones):
    expected = json.loads((ROOT / "tests/stored/dinov2-reference.json").read_text())["features"][str(side)]
    image = (np.sin(np.arange(side * side * 3) / 97) * 127 + 128).astype(np.uint8).reshape(side, side, 3)
    (features,) = session(Extractor("dinov2", side), Runtime()).run(
        None, {"image": np.array([image, image[::-1]])}
    )
    assert features[0, ::8] * 3**0.5 / FEATURE_LENGTH == pytest.approx(expected, abs=1e-4)


def pretend(errors):
    """Stands in for cross-validation. A backbone is wrong on the first images, and unsure of those."""
    asked = []

    def probabilities(extractor):
        asked.append(extractor)
        count = errors[OFFERED.index(extractor)]
        if count is None:
            raise InkpawError("The hub is away.")
        right = np.where(np.arange(1000) < count, 0.4, np.linspace(0.97, 0.999, 1000))
        right[500:count] = 0.001  # of many mistakes, it is sure of some
        return np.column_stack([right, 1 - right])

    return probabilities, asked


@pytest.mark.parametrize(
    ("errors", "chain", "tried"),
    [
        ([5, 0, 0, 0], "mobilenet-160", 1),
        ([100, 100, 99, 99], "mobilenet-160", 4),
        ([80, 6, 0, 0], "mobilenet-160,efficientnet-256", 2),
        ([900, 900, 900, 100], "dinov2-224", 4),
        ([80, 80, None, None], "mobilenet-160", 3),
    ],
)
def test_the_cheapest_chain_within_noise_is_chosen(errors, chain, tried):
    probabilities, asked = pretend(errors)
    assert str(choose(probabilities, np.zeros(1000, int))) == chain
    assert asked == list(OFFERED[:tried])


@pytest.mark.parametrize("hidden", [(), (16,)])
@pytest.mark.slow
def test_heads_agree_whatever_the_seed(hidden):
    rng = np.random.default_rng(0)
    targets = np.arange(2150) % 3
    features = (rng.normal(0, 0.2, (3, 200))[targets] + rng.normal(size=(2150, 200))).astype(np.float32)
    problem = heads.Problem(targets[:150], np.arange(150) % heads.FOLDS, False)
    scores = []
    for seed in range(5):
        shape = heads.Shape(hidden, seed=seed)
        network = heads.on_everything(
            features[:150], problem, shape, heads.cross_validated(features[:150], problem, shape)
        )
        scores.append(network.score(features[150:], targets[150:]))
    assert min(scores) > 0.85 and max(scores) - min(scores) <= 0.005


@pytest.mark.slow
def test_steel_defects_which_are_unlike_imagenet(backbones, tmp_path):
    data = shared("own/neu")
    assert " ms an image" in cli("train", "steel", "--data", data, cwd=tmp_path).stdout
    scores = json.loads(cli("evaluate", "steel", "--data", data, "--json", cwd=tmp_path).stdout)
    assert scores["accuracy"] >= 0.96 and scores["declined"] <= 0.04 and scores["calibration_error"] <= 0.04


def discs(root, labels):
    rng = np.random.default_rng(0)
    for number in range(60):
        page, colour = np.full((120, 120, 3), 255, np.uint8), np.eye(3)[number % 3] * rng.integers(150, 255)
        cv2.circle(page, rng.integers(45, 75, 2).tolist(), int(rng.integers(10, 22)), colour.tolist(), -1)
        (root / labels(number)).mkdir(parents=True, exist_ok=True)
        (root / labels(number) / f"{number}.png").write_bytes(saved(page))


@pytest.mark.slow
def test_colours_get_photo_features_and_chance_is_named(backbones, tmp_path):
    discs(tmp_path / "colours", lambda number: "rgb"[number % 3])
    cli("train", "colours", "--data", "colours", cwd=tmp_path)
    manifest = json.loads((tmp_path / "models/colours/1/manifest.json").read_text())
    assert manifest["kind"] == "photo" and manifest["scores"]["accuracy"] > 0.95
    discs(tmp_path / "noise", lambda number: "ab"[number % 2])
    assert (
        "no better than chance"
        in cli("train", "x", "--data", "noise", "--backbones", "mobilenet-128", cwd=tmp_path).stdout
    )
    assert (
        "multiple of 14"
        in cli("train", "x", "--data", "noise", "--backbones", "dinov2-100", cwd=tmp_path, ok=False).stderr
    )


@pytest.mark.slow
def test_other_photos_teach_a_model_to_decline_them(backbones, tmp_path):
    for label, source in (("set/cat", "cat"), ("other", "dog"), ("set/car", None)):
        (tmp_path / label).mkdir(parents=True)
        for path in sorted(shared(f"pets/train/{source}" if source else "vehicles/train/car").iterdir())[:30]:
            shutil.copyfile(path, tmp_path / label / path.name)
    cli("train", "x", "--data", "set", "--other", "other", cwd=tmp_path)
    cats, dogs = (
        cli("predict", shared(f"pets/oxford/{kind}"), "--model", "x", cwd=tmp_path).stdout.splitlines()
        for kind in ("cat", "dog")
    )
    assert np.mean([line.startswith("cat") for line in cats]) > 0.8
    assert np.mean([line.startswith("(") for line in dogs]) > 0.9


@pytest.mark.parametrize("third", [0, 2])
def test_a_dog_at_one_end_of_a_long_photo_is_found(server, third):
    rooms = [
        cv2.resize(decode(p.read_bytes()), (300, 300))
        for p in sorted(shared("not-pets/everyday/room").iterdir())[:8]
    ]
    labels = []
    for number, path in enumerate(sorted(shared("pets/oxford/dog").iterdir())[::6][:20]):
        parts = [rooms[number % 8], rooms[(number + 1) % 8]]
        dog = cv2.resize(decode(path.read_bytes()), (300, 300))
        parts.insert(third, dog)
        reply = server.call("/explain", saved(np.hstack(parts), "JPEG")).json
        seen = cv2.resize(
            decode(base64.b64decode(reply["seen"].partition(",")[2])), (8, 8), interpolation=cv2.INTER_AREA
        )
        difference = seen - cv2.resize(dog, (8, 8), interpolation=cv2.INTER_AREA).astype(int)
        labels.append((reply["label"], np.abs(difference).mean() < 30))
    assert [label for label, _ in labels].count("dog") >= 18 and "cat" not in dict(labels)
    assert labels.count(("dog", True)) >= 10  # /explain shows the part that answered


def test_squared_paper_is_never_a_dog(server):
    rng = np.random.default_rng(0)
    pages = [photographed(ruled_paper(rng, True).astype(np.float32), rng) for _ in range(60)]
    assert {server.predict(page, "model=pets")["label"] for page in pages} == {None}
