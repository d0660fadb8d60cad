"""Compose the part of the shipped digits model's data that no public set has.

    python tools/compose_ink.py SHARED_DATA FONTS OUT

OUT/composed gets digits in print, in stretched bitmaps, out of focus and in a thin pen. OUT/composed-other
gets the fonts' letters, drawn signs and doodles. OUT/not-digits links to the public letters and doodles that
are unlike a digit. FONTS has a folder for each family.
"""

import string
import sys
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inkpaw.images.decode import decoded
from inkpaw.images.preparation import prepare
from inkpaw_training.data.sources import examples
from inkpaw_training.data.styles import STYLES, draw
from signs import SIGNS

# Folders of not-digits/train that a person could take for a digit. Model-labelled, from contact sheets.
LIKE_DIGITS = """
balinese-05 early-aramaic-02 early-aramaic-04 early-aramaic-06 early-aramaic-12 early-aramaic-16
early-aramaic-20 greek-04 greek-09 greek-15 katakana-08 katakana-27 katakana-37 katakana-46 korean-21
korean-22 korean-27 korean-33 korean-37 latin-b latin-g latin-i latin-l latin-o latin-q latin-s latin-z
tagalog-03 tagalog-16
"""
LETTERS = [c for c in string.ascii_letters + "+=<>%&#@?*" if c not in "bgijloqszDIJOQSZ"]
COUNTS = {
    "printed": 12_000,
    "stretched": 10_000,
    "blurred": 3000,
    "penned": 20_000,
    "drawn": 12_000,
    "letters": 9000,
    "words": 2500,
    "signs": 14_000,
    "doodles": 8000,
}

rng = np.random.default_rng(0)


def pick(items):
    return items[rng.integers(len(items))]


def cropped(ink):
    x, y, width, height = cv2.boundingRect((ink > 0.25 * ink.max()).view(np.uint8))
    return ink[y : y + height, x : x + width]


def typeset(character, fonts):
    page = Image.new("L", (160, 160))
    ImageDraw.Draw(page).text(
        (80, 80), character, 255, pick(fonts), anchor="mm", stroke_width=pick([0, 0, 0, 1])
    )
    if not page.getbbox():  # the font lacks it
        return typeset(character, fonts)
    return np.asarray(page.rotate(rng.normal(0, 3), Image.Resampling.BILINEAR))


def photographed(ink, most_blur):
    """Small, soft and grainy, on grey paper. The blur is a share of the mark's height."""
    ink = cropped(ink)
    height = int(rng.integers(13, 40))
    width = max(2, round(height * ink.shape[1] / ink.shape[0] * rng.uniform(0.85, 1.15)))
    ink = np.pad(cv2.resize(ink, (width, height), interpolation=cv2.INTER_AREA), height // 2) / 255
    blur = rng.uniform(0.01, most_blur) * height
    ink = cv2.GaussianBlur(
        ink, (0, 0), sigmaX=blur * rng.uniform(0.7, 1.1), sigmaY=blur * rng.uniform(0.7, 1.1)
    )
    paper = rng.uniform(130, 240)
    page = paper * (1 - rng.uniform(0.35, 0.9) * ink / ink.max())
    return (page + rng.normal(0, rng.uniform(0, 1.5), ink.shape)).clip(0, 255).astype(np.uint8)


def stretched(ink):
    """Filling its box, in two tones, as old scanners and hand-made bitmaps have it."""
    side = pick([16, 16, 16, 12, 20, 32])
    box = cv2.resize(cropped(cv2.resize(ink, None, fx=3, fy=3)), (side, side), interpolation=cv2.INTER_AREA)
    return np.pad((box > rng.uniform(0.2, 0.6) * box.max()).astype(np.uint8) * 255, 2)


def penned(ink):
    """With a thin, even pen, and leaning, wider or narrower. Else that look alone would pass for no digit."""
    ink = cropped(ink)
    size = round(np.clip(64 * ink.shape[1] / ink.shape[0] * rng.uniform(0.6, 1.3), 8, 90)), 64
    large = cv2.GaussianBlur(np.pad(cv2.resize(ink, size, interpolation=cv2.INTER_CUBIC), 24), (0, 0), 1.5)
    depth = cv2.distanceTransform((large > 0.4 * large.max()).view(np.uint8), cv2.DIST_L2, 3)
    middle = (depth > 0) & (depth >= 0.75 * cv2.dilate(depth, np.ones((7, 7))))
    path = cv2.morphologyEx(middle.view(np.uint8) * 255, cv2.MORPH_CLOSE, np.ones((3, 3)))
    path = cv2.dilate(path, np.ones((2, 2)))
    return np.asarray(Image.fromarray(path).rotate(rng.normal(0, 7), Image.Resampling.BILINEAR))


def doodle():
    """A few outlines, lines and zigzags on top of each other."""
    page, pen = np.zeros((112, 112), np.uint8), int(rng.integers(3, 9))
    for _ in range(rng.integers(3, 8)):
        centre, radii = rng.normal(56, 13, 2), rng.uniform(6, 38, 2)
        shape = pick(["ring", "arc", "polygon", "line", "zigzag"])
        count = {"ring": 24, "arc": 12, "polygon": pick([4, 5, 6]), "line": 2, "zigzag": pick([4, 6, 9])}[
            shape
        ]
        angles = rng.uniform(0, 6.3) + np.linspace(0, np.pi if shape in ("arc", "line") else 2 * np.pi, count)
        angles = rng.permutation(angles) if shape == "zigzag" else angles
        points = (
            centre
            + radii * np.column_stack([np.cos(angles), np.sin(angles)])
            + rng.normal(0, 0.8, (count, 2))
        )
        cv2.polylines(page, [points.astype(np.int32)], False, 255, pen, cv2.LINE_AA)
    return (
        cv2.resize(cropped(page), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        if page.any()
        else page
    )


def main(shared, font_folder, out):
    paths = sorted(path for path in font_folder.rglob("*.[ot]tf") if not {"Thin", "Hair"} & {path.stem[-4:]})
    families = {}
    for path in paths:  # so that a family of forty weights counts no more than one of two
        font = ImageFont.truetype(path, 80)
        families.setdefault(path.relative_to(font_folder).parts[0], []).append(font)
    fonts = [family[index % len(family)] for family in families.values() for index in range(40)]
    sets = [
        examples(str(shared / name), "train", ExitStack())
        for name in ("mnist", "digits/train-pen", "digits/train-sheets")
    ]

    def handwritten():
        example = pick(pick(sets))
        source = example.read()
        pixels = decoded(source)
        grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return example.label, 255 - grey if np.median(grey) > 127 else grey

    def printed():
        digit = pick(string.digits)
        ink = typeset(digit, fonts)
        return digit, photographed(ink, 0.12) if rng.random() < 0.8 else ink

    def remade(change):
        label, ink = handwritten()
        return label, change(ink)

    def drawn():
        digit = pick("0111122334455677789999")  # these have the most styles
        page = Image.fromarray(draw(pick(STYLES[digit]), rng, widths=(0.4, 1.15)))
        return digit, np.asarray(page.rotate(rng.normal(0, 5), Image.Resampling.BILINEAR))

    def letter():
        ink = typeset(pick(LETTERS), fonts)
        return None, photographed(ink, 0.04) if rng.random() < 0.3 else ink

    makers = {
        "printed": printed,
        "stretched": lambda: remade(stretched),
        "blurred": lambda: remade(lambda ink: photographed(ink, 0.05)),
        "penned": lambda: remade(penned),
        "drawn": drawn,
        "letters": letter,
        "words": lambda: (None, typeset("".join(rng.choice([*string.ascii_lowercase], 2)), fonts)),
        "signs": lambda: (None, draw(pick(SIGNS), rng, widths=(0.6, 1.15))),
        "doodles": lambda: (None, np.pad(doodle(), 2)),
    }
    for kind, make in makers.items():
        for number in range(COUNTS[kind]):
            label, pixels = make()
            prepared = prepare(pixels, "ink")
            if label is None or not (
                prepared.is_blank or prepared.oddity not in ("", "wide")
            ):  # a spoilt digit would mislead
                folder = out / "composed" / label if label else out / "composed-other"
                folder.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(folder / f"{kind}-{number}.png"), pixels)
    (out / "not-digits").mkdir()
    for folder in (shared / "not-digits/train").iterdir():
        if folder.name not in LIKE_DIGITS.split():
            (out / "not-digits" / folder.name).symlink_to(folder.resolve())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
