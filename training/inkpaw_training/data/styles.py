"""Digits drawn by a program, in the styles that MNIST's American writers hardly used.

A style is strokes separated by "|". A stroke is a smooth curve through points "xy" on a 10 by 10 grid,
with y running down; a "," makes a corner at the point before it.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from inkpaw.arrays import Pixels

GRID = 10
PAGE, GRID_STEP = 96, 6.5  # pixels
PENS = 2, 8  # the range of their widths
# Standard deviations, in grid steps.
HAND, TREMORS = 0.22, (0.12, 0.04, 0)
TILT, SLANT, USUAL_SLANT = 0.04, 0.12, -0.05
# Some are as small and soft as a digit cut from a photo of a page.
SMALL_SHARE, SMALL_SIDES = 1 / 3, (18, 36)
FRACTION_BITS = 4  # of the coordinates that OpenCV draws by

STYLES = {
    "0": [
        "50 21 15 28 59 88 95 81 50 31",
        "50 21 15 28 59 88 95 81 50 | 81 28",  # slashed
        "50 21 15 28 59 88 95 81 50 | 90 09",
        "10 90, 99, 19, 10",  # square, as a mouse or a display draws it
        "50 22 16 49 87 83 60 31",
        "40 13 17 49 87 93 71",  # left open
        "60 22 16 49 87 83 51 22 14",  # run past its start
        "53 40 13 17 49 87 82 50 31",  # with a curl inside
    ],
    "1": [
        "32 50, 59",  # with a flag, from short to as long as the stem
        "23 50, 59",
        "14 60, 59",
        "15 43 60, 65 69",
        "07 34 60, 65 69",
        "32 50, 59 | 29 89",  # and a foot
        "23 50, 59 | 19 99",
        "23 50, 59, 29, 89",
        "31 50, 59 | 39 79",
        "23 60, 59, 29, 99",
        "03 60, 49",
        "50 59",
        "06 34 70, 69",  # an upstroke from low down, straight or sagging
        "08 45 70, 65 79",
        "06 25 53 70, 64 59",
        "05 60, 55 58 69 78",  # and a hook at the foot
        "15 60, 59 | 29 99",
        "06 50, 49, 19, 99",
        "24 42 50, 55 49",
        "07 26 54 71 70, 65 79",
        "05 24 52 60, 63 69",
        "06 70, 79",
        "16 43 60, 55 57 79",
    ],
    "2": [
        "12 31 50 82 65 19, 99",
        "10 90, 94, 14, 19, 99",
        "33 22 40 71 74 48 19 08 27 58 89 98",  # with a loop at the foot
        "43 32 41 60 82 75 48 29 18 37 69 98",
        "34 53 41 22 34, 22 40 71 75 39 18 37 69 97",
        "12 40 72 55 19, 48 99",
        "64 43 32 50 72 65 28 07 39 78 96",
        "21 40 62 46 19, 58 98",
        "11 50 71 45 18 39 88",
        "33 21 40 61 54 28 19, 38 69 88",
        "24 12 30 62 55 29 08 27 59 78",
        "21 50 61 35 18 29 79",
    ],
    "3": [
        "11 40 81 73 44, 75 87 59 18",
        "10 90, 99, 19 | 34 94",
        "10 80, 44, 75 87 59 18",  # flat-topped
        "22 40 71 63 44, 75 87 59 28 27",
        "21 50 61 33, 74 86 58 09",
        "20 60, 33, 65 67 39 18",
        "31 50 61 43 34, 64 77 59 29",
    ],
    "4": [
        "70 06, 96 | 70 79",  # closed
        "69 60, 06, 96",
        "69 60, 15, 85",
        "59 50, 14, 74",
        "69 60, 13, 83",
        "69 60, 14, 74",
        "70 13, 75, 69",  # in one stroke
        "20 15, 95 | 70 79",  # open
        "10 14, 84 | 80 89",
        "50 16, 96 | 63 69",
        "40 23 15 46 85 | 73 69",
        "50 15, 75, 59",  # like a bolt of lightning
        "40 14 25 74, 66 59",
        "60 06, 96 | 54 59",
        "30 15 26 65, 72, 69",
    ],
    "5": [
        "80 20, 14, 43 85 87 59 18",
        "90 10, 14, 94, 99, 19",
        "30 24, 54 86 68 39 18 | 30 90",
        "80 30, 24, 65 77 59 29",
        "90 20, 26, 44 75 78 59 48",
        "90 10, 17, 35 65 87 69 48 67",  # with a long stem and a curled bowl
        "80 20, 28, 35 54 76 69",
        "31 24, 64 77 49 18 | 41 90",  # with its bar apart
        "90 41 23 55 67 49 08",
        "90 30, 33, 65 67 39 08",
        "30 33, 65 67 39 18 | 21 90",
    ],
    "6": [
        "70 32 16 39 78 86 54 16",
        "90 10, 19, 99, 94, 14",
        "80 10, 19, 89, 85, 15",
        "10 19, 99, 95, 15",
        "81 50 22 16 39 78 86 54 25 17",
        "60 34 17 49 87 65 26",
        "73 71 50 22 16 39 78 86 54 16",
        "70 33 17 39 77 65 47 49",
    ],
    "7": [
        "10 90, 39",
        "10 90, 39 | 35 95",  # crossed
        "10 80, 59 | 35 95",
        "12 10, 90, 49",  # with a serif
        "12 10, 90, 49 | 45 95",
        "00 90, 99",
        "10 70, 49 | 27 97",
        "03 00, 90, 99",
        "11 20 51 90, 64 49 | 25 85",
        "01 40 70 73 59 | 16 94",
        "11 70, 65 59 | 05 95",
        "10 70, 49, 36, 85",  # crossed without lifting the pen
        "02 30 71 65 49 | 26 85",
        "13 10, 80, 65 59",
    ],
    "8": [
        "50 21 23 54 86 88 59 18 26 54 83 81 50",
        "10 90, 99, 19, 10 | 14 94",
        "50 21 23 54 83 81 50 | 54 26 18 59 98 86 54",  # two rings
        "81 50 22 44 77 59 27 54 91",
        "60 31 33 66 68 39 27 54 81",  # open at the top
    ],
    "9": [
        "81 50 21 13 45 83 81, 85 78 49 18",  # with a curled tail
        "94 14, 10, 90, 99, 19",
        "94 14, 10, 90, 99",
        "81 50 21 13 44 82, 81, 89",
        "82 50 22 34 64 82, 85 68 29",
        "64 34 22 40 71 84 67 39",
        "71 40 22 44 72, 75 88 79 19",
        "32 43 33 21 50 82 66 39",
        "72 41 13 25 54 71, 60, 83 86 49",
        "70 31 23 44 72, 75 68 39 07",  # like a g
        "60 21 13 34 72, 76 59 18 17",
        "71 40 12 34 63 71, 74 77 49 08",
        "80 41 23 44 73, 66 49 19",
    ],
}
EACH = 1500


def drawn_digits() -> Iterator[tuple[str, Pixels]]:
    """The same labelled pictures on every call."""
    rng = np.random.default_rng(0)
    for label, styles in STYLES.items():
        for number in range(EACH):
            yield label, draw(styles[number % len(styles)], rng)


def draw(style: str, rng: np.random.Generator, widths: tuple[float, float] = (0.5, 0.95)) -> Pixels:
    """`widths` is the range of the grid's width over its height."""
    # The hand moves each grid point, so that strokes which meet there still meet.
    grid = np.indices((GRID, GRID)).transpose(1, 2, 0) - (GRID - 1) / 2
    hand = grid + rng.normal(0, HAND, grid.shape)
    shape = np.array([[rng.uniform(*widths), rng.normal(0, TILT)], [rng.normal(USUAL_SLANT, SLANT), 1]])
    page = np.zeros((PAGE, PAGE), np.uint8)
    pen = int(rng.integers(*PENS))
    for stroke in style.split("|"):
        points: list[str] = []
        for part in stroke.split(","):
            points = points[-1:] + part.split()
            curve = _smooth(np.array([hand[int(x), int(y)] for x, y in map(tuple, points)]), rng)
            on_page = curve @ shape * GRID_STEP + PAGE / 2
            fixed_point = (on_page * 2**FRACTION_BITS).astype(np.int32)
            cv2.polylines(page, [fixed_point], False, 255, pen, cv2.LINE_AA, shift=FRACTION_BITS)
    side = int(rng.integers(*SMALL_SIDES)) if rng.random() < SMALL_SHARE else PAGE
    soft = cv2.blur(page, (PAGE // side, PAGE // side))
    return cv2.resize(soft, (side, side), interpolation=cv2.INTER_AREA)


def _smooth(points: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """Four-point subdivision: a curve through the points, with a slight tremor."""
    for tremor in TREMORS:
        p = np.pad(points, ((1, 1), (0, 0)), mode="edge")
        middles = (9 * (p[1:-2] + p[2:-1]) - p[:-3] - p[3:]) / 16
        middles += rng.normal(0, tremor, middles.shape)
        points = np.insert(points, np.arange(1, len(points)), middles, axis=0)
    return points
