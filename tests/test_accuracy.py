"""The shipped models, with default settings, through the service."""

import functools
import json
from collections import defaultdict
from contextlib import ExitStack

import numpy as np
import pytest

import redraw
from inkpaw_training.data.sources import examples
from support import cli, form, shared

pytestmark = pytest.mark.slow


def answers(server, images, model=""):
    parts = (images[at : at + 100] for at in range(0, len(images), 100))
    return [
        a
        for part in parts
        for a in server.call(f"/predict/batch?model={model}", form(*part)).json["predictions"]
    ]


def share(flags):
    return np.mean(list(flags))


def files(folder):
    return sorted(shared(folder).rglob("*.*"))


@functools.cache
def mnist_test():
    return examples(str(shared("mnist")), "test", ExitStack())[:100]


@functools.cache
def labelled(server, folder):
    """Each image's true label and reply, with no model named."""
    listed = examples(str(shared(folder)), "test", ExitStack())
    sources = [example.read() for example in listed]
    images = [source if isinstance(source, bytes) else redraw.saved(source) for source in sources]
    return list(zip([example.label for example in listed], answers(server, images), strict=True))


@pytest.mark.parametrize(
    ("model", "folder", "accuracy"),
    [
        ("digits", "mnist", 0.994),  # the goal of 0.996 stands in test_goals.py
        ("digits", "digits/wild", 0.985),
        ("digits", "digits/usps", 0.97),
        ("pets", "pets/test", 0.993),
        ("pets", "pets/oxford", 0.99),
    ],
)
def test_scores(model, folder, accuracy, tmp_path):
    scores = json.loads(cli("evaluate", model, "--data", shared(folder), "--json", cwd=tmp_path).stdout)
    assert scores["calibration_error"] <= 0.02 or scores["count"] < 2000
    assert scores["accuracy"] >= accuracy


@pytest.mark.parametrize(
    ("folder", "most"),
    [
        ("mnist", 0.01),
        ("digits/wild", 0.02),
        ("digits/usps", 0.02),
        ("pets/test", 0.01),
        ("pets/oxford", 0.02),
    ],
)
def test_few_are_taken_for_none_of_the_classes(server, folder, most):
    assert (
        share(reply.get("reason") in ("blank", "unfamiliar") for _, reply in labelled(server, folder)) <= most
    )


@pytest.mark.parametrize(
    ("folder", "right", "wrong"),
    [
        ("mnist", 0.985, 0.003),
        ("digits/wild", 0.97, 0.006),
        ("digits/usps", 0.95, 0.01),
        ("digits/cvl", 0.94, 0.016),
        ("digits/crohme", 0.97, 0.008),
        ("digits/printed", 0.9, 0.015),
        ("pets/test", 0.985, 0.004),
        ("pets/candid", 0.885, 0.025),
    ],
)
def test_right_and_wrong(server, folder, right, wrong):
    assert share(reply["label"] == truth for truth, reply in labelled(server, folder)) >= right
    assert share(reply["label"] not in (truth, None) for truth, reply in labelled(server, folder)) <= wrong


@pytest.mark.parametrize(
    ("folder", "most"),
    [
        ("not-digits/symbols", 0.1),
        ("not-digits/words", 0.02),
        ("numbers/pen", 0.005),
        ("numbers/cheques/test", 0.006),
        ("numbers/registers", 0.03),
        ("not-pets/everyday", 0.02),
        ("not-pets/lookalikes", 0.15),
    ],
)
def test_few_strangers_get_a_label(server, folder, most):
    replies = answers(server, [path.read_bytes() for path in files(folder)])
    assert share(reply["label"] is not None for reply in replies) <= most


def test_no_large_source_of_wild_digits_lags(server):
    paths, right = files("digits/wild"), defaultdict(list)
    for path, answer in zip(
        paths, answers(server, [path.read_bytes() for path in paths], "digits"), strict=True
    ):
        guess = max(answer["probabilities"], key=answer["probabilities"].get)
        right["scan" if path.name.startswith("scan") else path.name[:7]].append(guess == path.parent.name)
    assert min(share(flags) for flags in right.values() if len(flags) >= 100) >= 0.97


@pytest.mark.parametrize(
    ("model", "folder"), [("pets", "neither"), ("pets", "vehicles/test"), ("digits", "neither")]
)
def test_other_things_are_declined(server, model, folder):
    replies = answers(server, [path.read_bytes() for path in files(folder)], model)
    assert share(reply["label"] is None for reply in replies) >= 0.95


@pytest.mark.parametrize(
    ("model", "folder"), [("digits", "digits/wild"), ("pets", "pets/test"), ("pets", "pets/oxford")]
)
def test_an_image_finds_its_model(server, model, folder):
    assert share(reply["model"] == model for _, reply in labelled(server, folder)) >= 0.995


@pytest.mark.parametrize("way", redraw.WAYS)
def test_a_digit_reads_the_same_however_it_was_made(server, way):
    rng, digits = np.random.default_rng(0), mnist_test()
    replies = answers(server, [redraw.WAYS[way](digit.source, rng) for digit in digits])
    right = sum(reply["label"] == digit.label for reply, digit in zip(replies, digits, strict=True))
    # A known weak spot: a stroke that lies along a line as dark as itself goes with the line.
    assert right >= (95 if way == "pencil on squared paper" else 97)


def test_a_dark_band_of_shadow_is_not_the_mark(server, digits):
    rng, (images, labels) = np.random.default_rng(0), digits
    pages = [redraw.shadow(image, rng, band=True, depth=0.6) for image in images[:160]]
    replies = answers(server, pages, "digits")
    assert sum(reply["label"] == str(label) for reply, label in zip(replies, labels, strict=False)) >= 152


def test_a_pencilled_1_is_not_taken_for_ruling(server, digits):
    rng, (images, labels) = np.random.default_rng(0), digits
    pages = [redraw.WAYS["pencil on squared paper"](image, rng) for image in images[labels == 1][:40]]
    assert {reply["label"] for reply in answers(server, pages, "digits")} == {"1"}


@pytest.mark.parametrize("count", [2, 3, 5])
def test_several_digits_are_not_one(server, digits, count):
    rng = np.random.default_rng(0)
    rows = [redraw.side_by_side(group, rng) for group in digits[0][: 30 * count].reshape(30, count, 28, 28)]
    assert {reply["label"] for reply in answers(server, rows, "digits")} == {None}


def test_a_number_on_squared_paper_is_not_a_dog(server, digits):
    rng, pages = np.random.default_rng(0), []
    for pair in digits[0][:80].reshape(40, 2, 28, 28):
        ink = redraw.placed(np.hstack([redraw.stroked(digit, 9) for digit in pair]), (480, 640), 90, 40)
        pages.append(redraw.photographed(redraw.painted(ink, (90,) * 3, redraw.ruled_paper(rng, True)), rng))
    assert {reply["label"] for reply in answers(server, pages)} == {None}


def test_digits_that_touch_are_not_one_confident_digit(server, digits):
    rng = np.random.default_rng(0)
    pairs = [
        redraw.side_by_side(pair, rng, touching=True) for pair in digits[0][:200].reshape(100, 2, 28, 28)
    ]
    assert sum(reply.get("confidence", 0) > 0.9 for reply in answers(server, pairs, "digits")) <= 10


def test_every_blank_page_is_blank(server):
    rng = np.random.default_rng(0)
    pages = [
        redraw.saved(np.full((*size, 3), shade, np.uint8))
        for size in ((1, 1), (28, 28), (900, 700))
        for shade in (0, 128, 255)
    ]
    pages.append(redraw.saved(np.zeros((280, 280, 4), np.uint8)))
    nothing = np.zeros((28, 28), np.uint8)
    for way in ("faint pencil", "shadow", "lined paper", "squared paper", "on a table", "framed"):
        pages += [redraw.WAYS[way](nothing, rng) for _ in range(15)]
    pages += [redraw.specks(nothing, rng) for _ in range(100)]  # "unfamiliar" will do for these
    replies = answers(server, pages, "digits")
    assert [index for index, reply in enumerate(replies) if reply["label"] is not None] == []
    assert all(reply["reason"] == "blank" and "probabilities" not in reply for reply in replies[:25])
    assert share(reply["reason"] == "blank" for reply in replies[:-100]) >= 0.9


def test_a_straight_stroke_to_the_edge_of_a_canvas_is_no_ruling(server):
    rng, labels = np.random.default_rng(0), "17" * 30
    replies = answers(server, [redraw.straight_to_the_edge(label, rng) for label in labels])
    assert sum(reply["label"] == label for reply, label in zip(replies, labels, strict=True)) >= 58


def test_a_scan_margin_or_column_rule_is_no_1(server, digits):
    rng, (images, labels) = np.random.default_rng(0), digits
    replies = answers(server, [redraw.beside_a_margin(image, rng) for image in images[:60]])
    assert sum(reply["label"] == str(label) for reply, label in zip(replies, labels, strict=False)) >= 57
    empty = answers(server, [redraw.beside_a_margin(0 * image, rng) for image in images[:60]])
    assert sum(reply["label"] is not None for reply in empty) <= 1
