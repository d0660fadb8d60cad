"""Lifting all the writing off a page, as connected pieces, without its rules, boxes and margins."""

from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images import frames, ground, ruling
from inkpaw.images.boxes import Box
from inkpaw.images.grey import above, histogram, inset, levels, odd, quantiles, square
from inkpaw.images.ground import LEAST_CONTRAST, ROOMY

NARROWEST_WINDOW = 17  # pixels. It must be wider than a stroke, also one that is out of focus
WINDOW_OF_SHORT, WINDOW_OF_LONG = 3, 12  # otherwise it is the smaller of these parts of the image's sides
STROKE_EDGE = 0.36  # of the strongest ink nearby
MOST_PIECES = 3000  # more is a texture or a photo
FLAT = 0.65  # of a drawing or a clean scan, that has exactly one shade
SMALLEST = 4  # pixels

# The paper's grain or pattern. Its quantiles are low enough to hold no ink.
SMOOTHING = 0.6  # pixels
LEVEL_QUANTILE, GRAIN_QUANTILE = 0.4, 0.65
DEVIATIONS_BETWEEN = 1 / 1.6  # those two, in a normal distribution
ROUNDING = 0.5  # grey levels of grain, on any paper

# The page's strong ink is that of its darkest pixels, away from its edges.
STRONG_PIXELS, STRONG_SHARE = 30, 0.02
STRONG_INSET = 8  # the part of the shorter side that is left out
STRONG_DEVIATIONS, PLAINLY_INK = 3, 45  # it stands out by so much grain, or by so many grey levels
GRAIN_DEVIATIONS = 4.5  # all other ink stands out by this much, within these shares of the strong ink:
FAINTEST, HIGHEST_FLOOR = 0.22, 0.45

# Light on dark, or dark on light.
SAMPLED_SIDE, WIDEST_MEDIAN = 60, 99  # pixels
POLARITY_INSET = 6  # the part of the shorter side that is left out

# Margins. The shares are of the tallest piece that stands free, unless they say otherwise.
SPECK_PART, SPECK_PIXELS = 25, 4  # of the image's shorter side, and beyond that
THIN_OF_OWN_SIZE, THIN = 0.2, 0.3
TOWERING = 2
SMALL_WRITING = 0.3  # of the image's shorter side. Beside such writing, what the edge cuts is something else
STRIP_HEIGHT, STRIP_ASPECT = 150, 1.3  # a low, wide image is one line, whose digits may touch the edges


class Piece(NamedTuple):
    label: int
    box: Box
    area: int


class Writing(NamedTuple):
    plain: Pixels  # (height, width): how much darker than its ground each pixel is
    ink: Pixels  # the same, with each stroke near 255
    labels: Pixels  # each pixel's piece, or 0
    pieces: list[Piece]

    @property
    def whole(self) -> Box:
        return Box(0, 0, self.ink.shape[1], self.ink.shape[0])

    def strength(self, piece: Piece) -> int:
        area = piece.box.slices
        return int(self.plain[area][self.labels[area] == piece.label].max())

    def mask_of(self, pieces: list[Piece], box: Box) -> Pixels:
        """Within `box`, and with the soft edges of their strokes."""
        labels = self.labels[box.slices]
        chosen = np.zeros(int(labels.max()) + 1, np.uint8)
        chosen[[piece.label for piece in pieces]] = 255
        return cv2.dilate(chosen.take(labels), square(3))


class Lifted(NamedTuple):
    ink: Pixels
    floor: float  # what is weaker is ground


def lift(grey: Pixels) -> Writing | None:
    """None for a blank page."""
    lifted = _on_flat_ground(grey) or _on_any_ground(grey)
    if lifted is None:
        return None
    ink = _evened(*lifted)
    mask = above(ink, 255 * STROKE_EDGE)
    writing = Writing(lifted.ink, ink, *_in_pieces(mask))
    if len(writing.pieces) > MOST_PIECES:
        return writing
    rules = frames.find(writing.labels, [piece.box for piece in writing.pieces])
    if rules is not None:
        writing = Writing(lifted.ink, ink, *_in_pieces(frames.erased(mask, rules)))
    free = [piece.box for piece in writing.pieces if not piece.box.edges_touched(ink.shape)]
    tallest = max((box.height for box in free), default=0)
    pieces = [piece for piece in writing.pieces if not _is_margin(piece.box, ink.shape, tallest)]
    return writing._replace(pieces=pieces) if pieces else None


def _in_pieces(mask: Pixels) -> tuple[Pixels, list[Piece]]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    rows = enumerate(stats.tolist())
    return labels, [Piece(label, Box.of(*rectangle), area) for label, (*rectangle, area) in rows if label]


def _on_flat_ground(grey: Pixels) -> Lifted | None:
    """A drawing or a clean scan: most of it is exactly its darkest or its lightest shade."""
    darkest, lightest, _, _ = cv2.minMaxLoc(grey)
    if lightest - darkest < LEAST_CONTRAST:
        return None
    shares = histogram(grey) / grey.size
    for bare, core in ((lightest, darkest), (darkest, lightest)):
        if shares[int(bare)] > FLAT:
            ink = cv2.LUT(grey, levels(bare, core))
            return Lifted(ruling.erase(ink, 0), floor=FAINTEST * 255)
    return None


def _on_any_ground(grey: Pixels) -> Lifted | None:
    if min(grey.shape) < SMALLEST:
        return None
    dark_on_light = grey if _is_dark_on_light(grey) else 255 - grey
    ink = ground.below_ground(dark_on_light, _window(grey), continued=True)
    ink = cv2.GaussianBlur(ink, (3, 3), SMOOTHING)
    level, upper = quantiles(ink, LEVEL_QUANTILE, GRAIN_QUANTILE)
    grain = (upper - level) / DEVIATIONS_BETWEEN + ROUNDING
    ink = cv2.subtract(ink, np.full_like(ink, level))
    is_roomy = min(grey.shape) >= 2 * ROOMY
    ink = ruling.erase(ink, round(2 * grain)) if is_roomy else _without_long_runs(ink)
    # The edges of the sheet may be far darker than what is written on it.
    inner = inset(ink, min(grey.shape) // STRONG_INSET)
    (strong,) = quantiles(inner, 1 - min(STRONG_SHARE, STRONG_PIXELS / inner.size))
    if strong < max(LEAST_CONTRAST, min(STRONG_DEVIATIONS * grain, PLAINLY_INK)):
        return None
    floor = min(GRAIN_DEVIATIONS * grain, HIGHEST_FLOOR * strong)
    return Lifted(ink, max(FAINTEST * strong, floor))


def _without_long_runs(ink: Pixels) -> Pixels:
    """A strip is too low to look for ruling in. But no character is as long as its strip is high.

    Subtracting leaves a stroke whole where it crosses or follows a fainter line.
    """
    height, width = ink.shape
    if width < STRIP_ASPECT * height:
        return ink
    run = np.ones((1, odd(height)), np.uint8)
    lines = cv2.morphologyEx(ink, cv2.MORPH_OPEN, run, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    return cv2.subtract(ink, lines)


def _window(grey: Pixels) -> int:
    short, long = sorted(grey.shape)
    return int(max(NARROWEST_WINDOW, min(short // WINDOW_OF_SHORT, long // WINDOW_OF_LONG)))


def _evened(ink: Pixels, floor: float) -> Pixels:
    """Each stroke at full strength, so that one threshold suits firm and faint ones. `floor` lands on it."""
    nearby = cv2.dilate(ink, square(odd(_window(ink) // 2)))
    weakest = min(255, round(floor / STROKE_EDGE))
    return cv2.divide(ink, np.maximum(nearby, weakest), scale=255)


def _is_dark_on_light(grey: Pixels) -> bool:
    step = max(1, min(grey.shape) // SAMPLED_SIDE)
    small = np.ascontiguousarray(grey[::step, ::step])
    side = min(small.shape)
    weights = ground.standing_out(small, min(WIDEST_MEDIAN, side * 2 // 3))
    return bool(inset(weights, side // POLARITY_INSET).sum() <= 0)


def _is_margin(box: Box, shape: tuple[int, ...], tallest: int) -> bool:
    """What lies along an edge of the image, or runs in from it far past the `tallest` piece inside."""
    if not box.edges_touched(shape):
        return False
    if tallest < min(shape) / SPECK_PART + SPECK_PIXELS:
        return False  # there is nothing else, so it is the writing
    is_along_edge = box.reach_into(shape) < max(THIN_OF_OWN_SIZE * box.size, THIN * tallest)
    height, width = shape
    if height < min(STRIP_HEIGHT, width / STRIP_ASPECT):
        return is_along_edge
    return is_along_edge or box.height > TOWERING * tallest or tallest < SMALL_WRITING * min(shape)
