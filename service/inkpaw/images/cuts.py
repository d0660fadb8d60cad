"""Cutting a line of writing into slivers, and proposing every run of them that could be one character.

Nothing here decides where a character ends. The network judges the runs, and a search chooses among them.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images import redraw
from inkpaw.images.boxes import Box
from inkpaw.images.grey import above, square

HEIGHT = 40  # of a character, in pixels, once the line is scaled. The lengths below are in those pixels
CUT_STEP = HEIGHT // 6  # coarser cuts miss the joint between two narrow 0s, and finer ones gain nothing
NARROWEST_PAIR = 0.55 * HEIGHT  # a narrower piece is not cut
WIDEST_RUN = 1.5 * HEIGHT  # of several slivers
WIDEST_DIGIT = 2.2 * HEIGHT
WIDEST_GAP = 0.3 * HEIGHT  # inside one character
SHORTEST_DIGIT = 0.33 * HEIGHT
LARGEST_DOT = 0.22 * HEIGHT
MOST_SLIVERS = 12  # in one character
LEANING = -0.3, 0.8  # the most that writing leans, across for each step up
SLANT_BLUR = 1.2  # pixels, so that a slanted edge is no staircase
SLANT_ROUNDS = 3  # what counts as steep leans along, or a strong slant would be underrated
FAINT = 50  # what scaling leaves below this does not join pieces


class Upright(NamedTuple):
    ink: Pixels  # (height, width)
    from_source: Floats  # (2, 3), from the pixels that it was made of


class Sliver(NamedTuple):
    box: Box
    piece: int  # slivers of one piece were connected
    area: int


class Run(NamedTuple):
    """The slivers from `start` up to `stop`."""

    start: int
    stop: int
    box: Box


def upright(ink: Pixels, character_height: float) -> Upright:
    """Scaled to HEIGHT, and sheared until its strokes stand upright."""
    scale = HEIGHT / character_height
    size = max(1, round(ink.shape[1] * scale)), max(1, round(ink.shape[0] * scale))
    small = cv2.resize(ink, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    small = cv2.convertScaleAbs(small, alpha=255 / max(1, int(small.max())))
    width, height = size
    slant = _slant(small)
    shear = np.array([[1, slant, max(0, -slant * height)], [0, 1, 0]])
    sheared = cv2.warpAffine(small, shear, (width + round(abs(slant) * height) + 1, height))
    return Upright(sheared, shear @ np.diag([width / ink.shape[1], height / ink.shape[0], 1]))


def _slant(ink: Pixels) -> float:
    """The usual lean of the steep strokes, from the direction of their edges."""
    soft = cv2.GaussianBlur(ink, (0, 0), SLANT_BLUR)
    across, down = (cv2.Sobel(soft, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1)))
    slant = 0.0
    for _ in range(SLANT_ROUNDS):
        steep = np.abs(down - slant * across) < np.abs(across)
        slant = float(across[steep] @ down[steep] / (across[steep] @ across[steep] + 1))
    return float(np.clip(slant, *LEANING))


class Slivers:
    """A line's ink, in parts ordered from left to right. Without `cut`, each part is a connected piece."""

    def __init__(self, ink: Pixels, cut: bool) -> None:
        self.ink = ink
        self.pen = redraw.pen_width(ink > redraw.SOLID)
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(above(ink, FAINT), ltype=cv2.CV_16U)
        found: list[Sliver] = []
        self.dots: list[Sliver] = []  # too small to matter to a digit, and in no run
        self.piece_boxes: dict[int, Box] = {}
        for piece, (x, y, width, height, area) in enumerate(stats.tolist()[1:], 1):
            box = Box.of(x, y, width, height)
            if box.size < LARGEST_DOT:
                self.dots.append(Sliver(box, piece, area))
            else:
                self.piece_boxes[piece] = box
                found += _slivers_of(pieces[box.slices] == piece, box, piece, cut)
        self.all = sorted(found, key=lambda sliver: sliver.box.x)
        numbers = np.zeros(ink.shape, np.uint16)  # each pixel's sliver, from 1
        for number, sliver in enumerate(self.all, 1):
            area = sliver.box.slices
            numbers[area][pieces[area] == sliver.piece] = number
        # A stroke's soft edge goes with the stroke.
        self.numbers = np.where(numbers, numbers, cv2.dilate(numbers, square(3)))

    def runs(self) -> Iterator[Run]:
        """Each sliver alone, and each longer run that could be one character."""
        for start, first in enumerate(self.all):
            box = first.box
            yield Run(start, start + 1, box)
            for stop in range(start + 2, min(start + MOST_SLIVERS, len(self.all)) + 1):
                added = self.all[stop - 1].box
                if box.gap_across(added) > WIDEST_GAP:
                    break
                box = box.joined(added)
                if box.width > WIDEST_RUN:
                    break
                yield Run(start, stop, box)

    def mask(self, run: Run) -> Pixels:
        """Within the run's box."""
        return cv2.inRange(self.numbers[run.box.slices], run.start + 1, run.stop)

    def redrawn(self, run: Run) -> redraw.Redrawn | None:
        """None if it is too low or too wide to be a digit."""
        if run.box.height < SHORTEST_DIGIT or run.box.width > WIDEST_DIGIT:
            return None
        ink = cv2.bitwise_and(self.ink[run.box.slices], self.mask(run))
        return redraw.centred(redraw.even_pen(ink, self.pen))


def _slivers_of(own: Pixels, box: Box, piece: int, cut: bool) -> Iterator[Sliver]:
    """`own` is the piece's mask within its box. A cut falls on the column with least ink in each step."""
    edges = [0, box.width]
    if cut and box.width > NARROWEST_PAIR and box.height >= SHORTEST_DIGIT:
        columns = own.sum(axis=0)
        margin = CUT_STEP // 2
        for start in range(margin, box.width - margin - 1, CUT_STEP):
            at = start + int(columns[start : min(start + CUT_STEP, box.width - margin)].argmin())
            if at - edges[-2] >= margin - 1:
                edges.insert(-1, at)
    for left, right in pairwise(edges):
        part = own[:, left:right].view(np.uint8)
        _, y, _, height = cv2.boundingRect(np.ascontiguousarray(part))
        yield Sliver(Box.of(box.left + left, box.top + y, right - left, height), piece, int(part.sum()))
