"""`inkpaw.load`, and the Python examples in the docs."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import inkpaw
from redraw import saved
from support import ROOT, SEVEN

PATH = ROOT / "examples/seven.png"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return inkpaw.load("digits", models=tmp_path_factory.mktemp("none"))


def test_every_kind_of_image_gives_one_answer(model):
    picture = Image.open(io.BytesIO(SEVEN))
    grey = np.asarray(picture.convert("L"))
    exif = Image.Exif()
    exif[0x112] = 3
    upside_down = Image.open(io.BytesIO(saved(picture.rotate(180), exif=exif)))
    arrays = [grey, grey / 255, grey.astype(int), grey.astype(np.uint16) * 257, grey[..., None], grey[None]]
    arrays += [
        np.asarray(picture.convert("RGB")),
        np.asarray(picture.convert("RGBA")),
        np.asfortranarray(grey),
    ]
    images = [PATH, str(PATH), SEVEN, bytearray(SEVEN), picture, picture.convert("P"), upside_down, *arrays]
    expected = model.predict(SEVEN)
    assert isinstance(expected, inkpaw.Prediction) and expected.label == "7"
    for prediction in (*map(model.predict, images), *model.predict(images)):
        assert prediction.probabilities == pytest.approx(expected.probabilities, abs=1e-3)
    assert model.predict([]) == []
    assert [reading.text for reading in model.read(images)] == ["7"] * len(images)


def test_options_and_threads(model, digits):
    images, labels = list(digits[0][:200].reshape(-1, 784)), digits[1][:200].astype(str)
    with ThreadPoolExecutor(4) as pool:
        assert np.mean([each.label for each in pool.map(model.predict, images)] == labels) > 0.98
    assert list(model.predict(PATH, top_k=1).probabilities) == ["7"]
    assert (
        model.predict(PATH, min_confidence=1).reason == model.read(PATH, min_confidence=1).reason == "unsure"
    )


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("gone.png", "gone.png: The file cannot be read"),
        ([SEVEN, b"junk"], "Image 1: This is not an image"),
        (None, "This is a NoneType"),
        (np.zeros((3, 28, 28)), r"shape is \(3, 28, 28\).*as a list"),
        (np.full((28, 28), -0.4), "run from -0.4"),
        (np.full((28, 28), np.nan), "run from nan"),
        (np.zeros((0, 28)), "there are none"),
        (Image.open(io.BytesIO(SEVEN[:200])), "cut short"),
    ],
)
def test_mistakes_are_named(model, image, cause):
    with pytest.raises(inkpaw.InkpawError, match=cause):
        model.predict(image)


def test_a_long_list_of_large_images_keeps_its_order(model, digits):
    pages = [np.kron(image, np.ones((12, 12), np.uint8)) for image in digits[0][:40]]
    assert [each.label for each in model.predict(pages)] == [model.predict(page).label for page in pages]


def test_versions_and_classify(models):
    assert inkpaw.load("digits", 2, models=models).predict(PATH).version == "2"
    with pytest.raises(inkpaw.InkpawError, match="has no version '9'"):
        inkpaw.load("digits", 9, models=models)
    assert [each.label for each in inkpaw.classify([PATH, str(PATH)], PATH, models=models)] == ["7"] * 3
    for image in (SEVEN, Image.new("L", (9, 9)), np.zeros((9, 9))):
        with pytest.raises(inkpaw.InkpawError, match=r"inkpaw\.load"):
            next(inkpaw.classify(image))


def examples():
    """Each block of Python, with what its comments say that it prints."""
    pages = (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    blocks = [block for page in pages for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)]
    return [(block, re.findall(r"^ *print\(.*# (.*)", block, re.M)) for block in blocks]


@pytest.mark.parametrize(("code", "printed"), examples(), ids=lambda _: "")
def test_the_examples_in_the_docs(code, printed, server):
    code = code.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}").replace(
        "127.0.0.1:8001", server.grpc_address
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).splitlines() == printed
