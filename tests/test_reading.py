"""Whole numbers: /read, `inkpaw read`, and training and scoring with --numbers."""

import csv
import io
import json
from collections import Counter
from contextlib import ExitStack
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from PIL import Image

from inkpaw import InkpawError, limits
from inkpaw.engine.jobs import Question, Task
from inkpaw.engine.lineup import Lineup
from inkpaw.engine.pipeline import Pipeline
from inkpaw.images.decode import decode
from inkpaw.models.model import Model
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training.data.numbers import numbers
from redraw import BIRO, PAPER, painted, photographed, placed, ruled_paper, saved, signed, stroked
from support import PHOTO, SEVEN, cli, form, shared
from test_limits import pages

HEIGHT = 100  # of a digit's square; the digit itself takes about 70


@pytest.fixture(scope="module")
def write(digits, server):
    """Text as (height, width) ink from 0 to 1. `gap` may be negative, for digits that touch."""

    def legible(label):
        """These tests are of layout, so each digit must be one that is read when it stands alone."""
        drawn = (stroked(digit, 5, HEIGHT) for digit in digits[0][digits[1] == int(label)])
        whole = (ink for ink in drawn if cv2.connectedComponents(ink.astype(np.uint8))[0] == 2)
        sure = (ink for ink in whole if server.predict(saved(painted(ink)))["probabilities"][label] > 0.99)
        return list(islice(sure, 6))

    by_label = {label: legible(label) for label in "0123456789"}

    def glyph(character, rng):
        if character.isdigit():
            ink = by_label[character][rng.integers(6)]
            return ink[:, ink.any(axis=0)]
        ink = np.zeros((HEIGHT, {" ": 90, "-": 36}.get(character, 14)), np.float32)
        strokes = {".": ((7, 82), (7, 82), 8), ",": ((9, 78), (3, 98), 5), "-": ((3, 52), (33, 51), 5)}
        return cv2.line(ink, *strokes[character][:2], 1, strokes[character][2]) if character != " " else ink

    def write(text, rng, gap=12):
        page = np.zeros(
            (HEIGHT * len(text.splitlines()) + 40, 100 * max(map(len, text.splitlines())) + 40), "f4"
        )
        for row, line in enumerate(text.splitlines()):
            left = 20
            for ink in (glyph(character, rng) for character in line):
                page = np.maximum(page, placed(ink, page.shape, 20 + HEIGHT * row, left))
                left += ink.shape[1] + gap
        return page[:, : np.flatnonzero(page.any(axis=0))[-1] + 20]

    return write


def read(server, image, query=""):
    return server.call(f"/read?{query}", image).json


def guess(reply):
    return " ".join(number["text"] for number in reply["numbers"])


def scores(folder, tmp_path, name="digits"):
    return json.loads(cli("evaluate", name, "--numbers", folder, "--json", cwd=tmp_path).stdout)


def test_the_reply(server, write):
    ink = write("-7.5 12\n3,06", np.random.default_rng(0))
    reply = read(server, saved(painted(ink)))
    assert list(reply) == ["model", "version", "text", "confidence", "numbers"]
    assert (reply["model"], reply["text"]) == ("digits", "-7.5 12\n3,06")
    assert [(number["text"], number["page"]) for number in reply["numbers"]] == [
        ("-7.5", 1),
        ("12", 1),
        ("3,06", 1),
    ]
    assert [each["label"] for each in reply["numbers"][0]["characters"]] == list("-7.5")
    assert 0.6 < reply["confidence"] <= min(number["confidence"] for number in reply["numbers"])
    covered = np.zeros(ink.shape, bool)
    for x, y, width, height in (each["box"] for number in reply["numbers"] for each in number["characters"]):
        covered[y : y + height, x : x + width] = True
    assert ink[covered].sum() > 0.98 * ink.sum() and covered.mean() < 0.3
    assert server.metric("readings_total", model="digits", outcome="read") >= 1


def test_boxes_are_in_the_upright_images_own_pixels(server, write):
    ink = cv2.resize(placed(write("408", np.random.default_rng(1)), (600, 800), 300, 200), (4000, 3000))
    tags = Image.Exif()
    tags[0x0112] = 6
    (number,) = read(server, saved(np.rot90(painted(ink)), "JPEG", exif=tags))["numbers"]
    assert number["text"] == "408"
    assert number["box"] == pytest.approx(cv2.boundingRect((ink > 0.5).view(np.uint8)), abs=20)


def in_boxes(joined):
    def draw(text, write, rng):
        page = np.zeros((200, 130 * (len(text) + 1) + 60), np.float32)
        for cell, character in enumerate(text + " "):
            left = 30 + cell * (110 if joined else 126)
            cv2.rectangle(page, (left, 40), (left + 110, 160), 0.9, 2)
            if character != " ":
                ink = write(character, rng)[20:-20, 20:]
                page = np.maximum(page, placed(ink, page.shape, int(rng.integers(42, 76)), left + 15))
        turn = cv2.getRotationMatrix2D((page.shape[1] / 2, 100), rng.uniform(-2, 2), 1)
        return photographed(painted(cv2.warpAffine(page, turn, page.shape[::-1]), BIRO, PAPER), rng)

    return draw


def on_ruled_paper(text, write, rng):
    return photographed(
        painted(placed(write(text, rng), (480, 640), 170, 60), BIRO, ruled_paper(rng, False)), rng
    )


def on_a_line(text, write, rng):
    ink = np.pad(write(text, rng), 60)
    return saved(painted(cv2.line(ink, (40, 166), (ink.shape[1] - 40, 168), 1, 2)))


def in_a_strip(text, write, rng):
    """As a cheque's amount is cropped: low and grainy, on a printed line that fades in and out."""
    ink = write(text, rng)[25:120]
    ink[78:81] = np.maximum(ink[78:81], 0.45 + 0.1 * np.sin(np.arange(ink.shape[1]) / 7))
    small = cv2.resize(ink, None, fx=0.55, fy=0.55, interpolation=cv2.INTER_AREA)
    return saved((190 - 130 * small + rng.normal(0, 4, small.shape)).astype(np.uint8))


WAYS = {
    "apart": lambda text, write, rng: saved(painted(write(text, rng))),
    "light on dark": lambda text, write, rng: saved(255 * write(text, rng)),
    "touching": lambda text, write, rng: saved(painted(write(text, rng, gap=-3))),
    "photographed": lambda text, write, rng: photographed(painted(write(text, rng), (150,) * 3, PAPER), rng),
    "on ruled paper": on_ruled_paper,
    "on a line": on_a_line,
    "in a strip": in_a_strip,
    "in boxes": in_boxes(joined=False),
    "in a comb": in_boxes(joined=True),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_number_is_read_however_it_stands(server, write, way):
    rng = np.random.default_rng(0)
    texts = [str(number) for number in rng.integers(1000, 10_000, 40)]
    replies = [read(server, WAYS[way](text, write, rng)) for text in texts]
    right = sum(guess(reply) == text for reply, text in zip(replies, texts, strict=True))
    wrong = sum(reply["text"] not in (None, text) for reply, text in zip(replies, texts, strict=True))
    assert right >= (30 if way == "touching" else 36) and wrong <= 2, (right, wrong)


def test_a_raised_flourish_after_a_number_is_no_digit(server, write):
    rng, right = np.random.default_rng(0), 0
    for text in map(str, rng.integers(1000, 10_000, 20)):
        page = np.pad(write(text, rng), ((0, 0), (0, 40)))
        zigzag = np.array([(0, 0), (20, 0), (2, 26), (22, 26)]) + np.array([page.shape[1] - 50, 32])
        cv2.polylines(page, [zigzag.astype(np.int32)], False, 1, 5)
        reply = read(server, saved(painted(page)))
        assert reply["text"] in (None, text)
        right += guess(reply) == text
    assert right >= 18


def test_a_digit_after_a_point_or_a_minus_is_read_whole_and_declined_as_one(server):
    rng, paths = np.random.default_rng(0), sorted(shared("digits/crohme").glob("*/*"))[::8]
    cases = [
        (signed(decode(p.read_bytes()), sign, rng), sign + p.parent.name) for p in paths for sign in ".-"
    ]
    assert np.mean([read(server, image)["text"] == text for image, text in cases]) >= 0.95
    assert np.mean([server.predict(image)["label"] is not None for image, _ in cases]) <= 0.03


@pytest.mark.parametrize(
    ("folder", "right", "wrong"), [("pen", 0.91, 0.025), ("decimals", 0.93, 0.035), ("photos", 0.92, 0.04)]
)
def test_strangers_numbers(folder, right, wrong, tmp_path):
    figures = scores(shared(f"numbers/{folder}"), tmp_path)
    assert figures["right"] >= right and figures["wrong"] <= wrong


def test_photographed_pages(server):
    right = 0
    for example in numbers(str(shared("numbers/pages")), "test", ExitStack()):
        found = [number["text"] for number in read(server, example.read())["numbers"]]
        right += sum((Counter(example.label.splitlines()) & Counter(found)).values())
    assert right >= 14  # of 17 lines


def test_what_is_no_number_is_declined(server):
    assert read(server, saved(np.full((90, 300), 200, np.uint8)))["reason"] == "blank"
    paths = [*sorted(shared("not-digits/words").iterdir()), *sorted(shared("pets/oxford").glob("*/*"))[::4]]
    replies = [read(server, image) for image in [PHOTO, *(path.read_bytes() for path in paths)]]
    assert np.mean([reply["text"] is not None for reply in replies]) <= 0.04
    assert read(server, SEVEN, "model=pets")["code"] == "wrong_model"
    assert read(server, form(SEVEN, SEVEN))["code"] == "several_files"


def test_each_page_of_a_tiff_or_pdf(server, write, tmp_path):
    rng = np.random.default_rng(0)
    first, *more = (Image.open(io.BytesIO(saved(painted(write(text, rng))))) for text in ("7", "30", "4"))
    tiff = saved(first, "TIFF", save_all=True, append_images=more)
    reply = read(server, tiff)
    assert reply["text"] == "7\n30\n4" and [number["page"] for number in reply["numbers"]] == [1, 2, 3]
    assert server.predict(tiff)["code"] == "several_pages"
    assert (
        read(server, saved(first, "TIFF", save_all=True, append_images=[first] * limits.PAGES))["code"]
        == "too_many_pages"
    )

    (tmp_path / "a.tif").write_bytes(tiff)
    first.save(tmp_path / "b.pdf", save_all=True, append_images=more, resolution=200)
    assert read(server, (tmp_path / "b.pdf").read_bytes())["code"] == "not_an_image"
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4\n")
    rows = [
        *map(json.loads, cli("read", ".", "--format", "jsonl", cwd=tmp_path, ok=False).stdout.splitlines())
    ]
    assert [(row["page"], row["text"]) for row in rows[:6]] == [(1, "7"), (2, "30"), (3, "4")] * 2
    assert rows[6]["code"] == "damaged_image"
    table = csv.DictReader(io.StringIO(cli("predict", "a.tif", "--format", "csv", cwd=tmp_path).stdout))
    assert [(row["file"], row["label"]) for row in table] == [
        ("a.tif#page=1", "7"),
        ("a.tif#page=2", ""),
        ("a.tif#page=3", "4"),
    ]


def test_a_tiffs_thumbnail_is_no_page(server):
    page = Image.open(io.BytesIO(SEVEN))
    thumbnail = page.resize((16, 16))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert server.predict(saved(page, "TIFF", save_all=True, append_images=[thumbnail]))["label"] == "7"


@pytest.fixture(scope="module")
def question(tmp_path_factory):
    model = Model.load(Store(tmp_path_factory.mktemp("none")).current_folder("digits"), Runtime())
    return Question(Lineup.of(model), model, Task.READ)


@settings(max_examples=600)
@given(page=pages())
def test_any_page_gets_a_reading(question, page):
    (reading,) = Pipeline().predict([page], question)
    assert 0 <= reading.confidence <= 1
    for box in (each.box for number in reading.numbers for each in number.characters):
        assert 0 <= box.left <= box.right <= page.shape[1] and 0 <= box.top <= box.bottom <= page.shape[0]


@pytest.mark.parametrize(
    "table",
    [
        'file,label\na.png,007\nsub/b.png,"1,5|-2"\n',
        "\ufeffMarks of 2026\r\n\r\nText;File;Writer\r\n007;a.png;Zoë\r\n;;\r\n1,5 | -2;sub\\b.png;Al\r\n",
        "a.png\t007\nsub/b.png\t1,5|-2\n",
    ],
)
def test_labels_come_from_a_table_as_a_spreadsheet_saves_it(table, tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a.png", "sub/b.png"):
        (tmp_path / name).write_bytes(SEVEN)
    with pytest.raises(InkpawError, match="is no number"):
        numbers(str(tmp_path), "test", ExitStack())
    (tmp_path / "labels.csv").write_text(table, newline="")
    found = numbers(str(tmp_path), "test", ExitStack())
    assert [(each.source.name, each.label) for each in found] == [("a.png", "007"), ("b.png", "1,5\n-2")]


@pytest.mark.slow
def test_labelled_numbers_teach_a_model_their_kind(digit_folder, tmp_path):
    cheques = shared("numbers/cheques")
    words = ["--data", digit_folder, "--hidden", 128, "--epochs", 8]
    cli("train", "before", *words, cwd=tmp_path)
    assert "Aligned" in cli("train", "after", *words, "--numbers", cheques, cwd=tmp_path).stderr
    before, after = (scores(cheques, tmp_path, name) for name in ("before", "after"))
    assert after["count"] == 179 and after["digits_accuracy"] > before["digits_accuracy"] + 0.25
