"""Points, commas and minus signs. Redrawn alone they all look alike: their size and place tell them apart."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inkpaw.images.boxes import Box
from inkpaw.images.cuts import HEIGHT, SHORTEST_DIGIT, Sliver

TALL = 0.6 * HEIGHT  # a piece this high shows where the line runs
DAB = 0.22 * HEIGHT  # a point that is no higher was made without moving the pen down

# Tops and bottoms are those of a Place. Aspects are width over height.
COMMA_TOP, COMMA_BOTTOM, COMMA_ASPECT = 0.42, 1.12, 2
ONE_STROKE = 1.25  # of a straight stroke's area. With more it is a digit, set low
DAB_TOP, DAB_BOTTOM, DAB_ASPECT = 0.62, 0.9, 0.8
FLOURISH_BOTTOM = 0.6
FAT_BLOT = 1.8  # pen widths. So high a piece is still a point, if the pen is very fat

DASH_ASPECT, SHORTEST_DASH = 1.7, 0.2 * HEIGHT
THICKEST_DASH = 2  # pen widths. A thicker piece is small letters
LONGEST_MINUS, LONGEST_POINT = 1.5 * HEIGHT, 0.35 * HEIGHT
MINUS_TOP, MINUS_BOTTOM, LOWEST_DASH = 0.25, 0.8, 1.25

# Areas, in squares of the pen's width. A pen that is set down and lifted leaves about 0.8.
DUST, SLIGHT, HEAVY = 0.3, 0.5, 1
POINT_TOP, USUAL_POINT_TOP, POINT_BOTTOM = 0.3, 0.45, 1.35


class Sign(NamedTuple):
    label: str  # "" for dirt, or a stray stroke
    confidence: float


COMMA = Sign(",", 0.95)
MINUS = Sign("-", 0.98)
POINT = Sign(".", 0.99)
DRAWN_POINT = Sign(".", 0.9)
HIGH_POINT = Sign(".", 0.8)
SLIGHT_POINT = Sign(".", 0.55)  # too slight to be sure of, and too much to leave out
DIRT = Sign("", 1.0)
HEAVY_DIRT = Sign("", 0.7)
FLOURISH = Sign("", 0.3)
MORE_FLOURISH = Sign("", 0.99)  # its later slivers, so that the doubt counts once
UNDERLINE = Sign("", 0.9)
LOOSE_BAR = Sign("", 0.2)  # more likely the top of a 5


class Place(NamedTuple):
    """Of a box, from 0 at the top of the characters beside it to 1 at their foot."""

    top: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


def place(box: Box, characters: Sequence[Box]) -> Place:
    others = [each for each in characters if each != box and each.height > TALL] or list(characters) or [box]
    nearest = sorted(others, key=box.gap_across)[:2]
    top = sum(each.top for each in nearest) / len(nearest)
    height = sum(each.bottom for each in nearest) / len(nearest) - top
    return Place((box.top - top) / height, (box.bottom - top) / height)


def flourishes(pieces: Mapping[int, Box]) -> set[int]:
    """Small, high and after the last digit: a tick, a quote or a currency's mark more often than a digit."""
    tall = [box for box in pieces.values() if box.height > TALL]
    if not tall:
        return set()
    end = max(box.right for box in tall)
    return {
        piece
        for piece, box in pieces.items()
        if box.x > end and box.height >= SHORTEST_DIGIT and place(box, tall).bottom < FLOURISH_BOTTOM
    }


def sign(sliver: Sliver, where: Place, pen: float) -> Sign | None:
    """What a separate piece is, if it is no digit. None if it is too large for anything else."""
    box = sliver.box
    if box.height > DAB:
        if _is_comma(sliver, where, pen):
            return COMMA
        if box.width < DAB_ASPECT * box.height and where.top > DAB_TOP and where.bottom > DAB_BOTTOM:
            return DRAWN_POINT
    if box.height >= max(SHORTEST_DIGIT, FAT_BLOT * pen):
        return None
    if box.width > max(DASH_ASPECT * box.height, SHORTEST_DASH):
        is_line = sliver.area <= THICKEST_DASH * pen * box.width
        return _dash(box.width, where.middle) if is_line else None
    return _blot(sliver.area / pen**2, where.middle)


def _is_comma(sliver: Sliver, where: Place, pen: float) -> bool:
    box = sliver.box
    hangs_below = where.top > COMMA_TOP and where.bottom > COMMA_BOTTOM
    is_one_stroke = sliver.area < ONE_STROKE * pen * math.hypot(box.width, box.height)
    return hangs_below and is_one_stroke and box.width < COMMA_ASPECT * box.height


def _dash(length: int, middle: float) -> Sign:
    if length < LONGEST_MINUS and MINUS_TOP < middle < MINUS_BOTTOM:
        return MINUS
    if length < LONGEST_POINT and MINUS_BOTTOM <= middle < LOWEST_DASH:
        return DRAWN_POINT
    return UNDERLINE if middle > 1 else LOOSE_BAR


def _blot(area: float, middle: float) -> Sign:
    if area < DUST or not POINT_TOP < middle < POINT_BOTTOM:
        return DIRT if area < HEAVY else HEAVY_DIRT
    if area < SLIGHT:
        return SLIGHT_POINT
    return POINT if middle > USUAL_POINT_TOP else HIGH_POINT
