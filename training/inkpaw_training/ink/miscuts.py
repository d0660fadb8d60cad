"""Numbers composed from training digits and cut as the reader cuts them.

A network that has seen only whole digits calls half of one a digit too. These teach it not to.
"""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images import cuts
from inkpaw.images.boxes import Box
from inkpaw.images.grey import above, square
from inkpaw.parallel import spread
from inkpaw_training.data.examples import OTHER

WRONG_EACH = 5  # runs kept from one number
NUMBERS_IN_CHUNK = 500
# A run is a digit if it has this share of the digit's ink, and the digit this share of the run's.
WHOLE = 0.9
# Under one of these it is none. Runs in between could be called either, and are left out.
BROKEN, MIXED = 0.62, 0.76
THIN = 0.42  # a fragment of a lower aspect is a fair 1. What it leaves behind gives that cut away

DIGITS_EACH = 3
_HEIGHT = 56  # of a composed digit
# Ranges that a hand, and then each of its digits, is drawn from.
NARROWING, THINNING = (0.6, 1), (1, 5)  # a factor, and pixels
HEIGHTS, WIDTHS = (0.8, 1.15), (0.85, 1.1)  # factors
GAPS = -0.2, 0.2  # of the height
RISE, NARROWEST, WIDEST = 6, 4, 90  # pixels
DARKENING = 1.5  # makes up for what enlarging and thinning take from the ink


class Cutout(NamedTuple):
    label: str
    pixels: Pixels


class Number(NamedTuple):
    digits: list[Cutout]
    seed: int


def miscuts(digits: Sequence[Cutout], count: int, seed: int) -> list[Cutout]:
    """About `count` wrong cuts, labelled OTHER, and a few right ones that have touched a neighbour."""
    rng = np.random.default_rng(seed)
    numbers = []
    for _ in range(count // WRONG_EACH):
        rows = rng.integers(len(digits), size=DIGITS_EACH).tolist()
        numbers.append(Number([digits[row] for row in rows], seed=int(rng.integers(2**32))))
    chunks = batched(numbers, NUMBERS_IN_CHUNK, strict=False)
    return [cutout for found in spread(_cut_all, chunks) for cutout in found]


def _cut_all(numbers: Sequence[Number]) -> list[Cutout]:
    return [cutout for number in numbers for cutout in _cut(number)]


def _cut(number: Number) -> Iterator[Cutout]:
    rng = np.random.default_rng(number.seed)
    layers = _composed([digit.pixels for digit in number.digits], rng)
    line = cuts.upright(layers.max(axis=0), _HEIGHT)
    slivers = cuts.Slivers(line.ink, cut=True)
    owned = [cv2.warpAffine(layer, line.from_source, line.ink.shape[::-1]) > cuts.FAINT for layer in layers]
    # (digits, slivers): how much of each digit's ink each sliver holds
    shares = np.array(
        [np.bincount(slivers.numbers[own], minlength=len(slivers.all) + 1)[1:] for own in owned]
    )
    runs = list(slivers.runs())
    shuffled = [runs[index] for index in rng.permutation(len(runs))]
    labels = [digit.label for digit in number.digits]
    return labelled_runs(slivers, shuffled, shares.astype(float), labels, most_right=1, most_wrong=WRONG_EACH)


def labelled_runs(
    slivers: cuts.Slivers,
    runs: list[cuts.Run],
    shares: Floats,
    labels: list[str],
    most_right: int,
    most_wrong: int,
) -> Iterator[Cutout]:
    """The first runs that are plainly a character or plainly none. `shares` is (characters, slivers)."""
    for run in runs:
        held = shares[:, run.start : run.stop].sum(axis=1)
        main = int(held.argmax())
        coverage = held[main] / max(1, shares[main].sum())
        purity = held[main] / max(1, held.sum())
        is_right = min(coverage, purity) > WHOLE and labels[main] != OTHER and most_right > 0
        is_wrong = (coverage < BROKEN or purity < MIXED) and most_wrong > 0
        redrawn = slivers.redrawn(run) if is_right or is_wrong else None
        if redrawn and is_right:
            most_right -= 1
            yield Cutout(labels[main], redrawn.pixels)
        elif redrawn and (redrawn.aspect > THIN or purity < MIXED):
            most_wrong -= 1
            yield Cutout(OTHER, redrawn.pixels)


def _composed(digits: list[Pixels], rng: np.random.Generator) -> Pixels:
    """(digits, height, width): one hand's digits, each in its place, from overlapping to well apart."""
    layers = np.zeros((len(digits), 2 * _HEIGHT, (2 * len(digits) + 1) * _HEIGHT), np.uint8)
    narrowing = rng.uniform(*NARROWING)
    thinning = square(int(rng.integers(*THINNING)))
    left = _HEIGHT // 2
    for layer, digit in zip(layers, digits, strict=True):
        digit = digit[Box.around(above(digit, cuts.FAINT)).slices]
        height = round(_HEIGHT * rng.uniform(*HEIGHTS))
        usual_width = height * digit.shape[1] / digit.shape[0] * narrowing
        width = int(np.clip(usual_width * rng.uniform(*WIDTHS), NARROWEST, WIDEST))
        large = cv2.erode(cv2.resize(digit, (width, height)), thinning)
        top = (len(layer) - height) // 2 + int(rng.integers(-RISE, RISE + 1))
        layer[Box.of(left, top, width, height).slices] = cv2.convertScaleAbs(large, alpha=DARKENING)
        gap = round(_HEIGHT * rng.uniform(*GAPS))
        left += max(NARROWEST, width + gap)
    rows, columns = Box.around(layers.max(axis=0)).slices
    return layers[:, rows, columns]
