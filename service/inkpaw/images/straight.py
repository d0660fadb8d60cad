"""Finding the thin straight lines that cross a whole page."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.boxes import Box
from inkpaw.images.grey import above, square

type Point = tuple[int, int]  # x, y

SPAN = 0.9  # of the page's width or height, that its ink must span for there to be a line
ANGLE_STEP = math.pi / 360
CLEAR_GROUND = 50  # the part of the page's side within which a line has clear ground beside it
MOST_TRIED = 2000
MISSES_FOR_EACH = 20  # line found. The best-voted come first, so after that many this is no ruling
# Sixty-fourths of a line. Even steps could all land on the lines that cross it.
PROBES, PROBE_PARTS = (0, 64, 32, 7, 17, 20, 29, 30, 41, 43, 54), 64

# Quantiles of the ink along a line.
GAPS = 1 / 8  # so much of it may be missing
WEAK, USUAL = 1 / 4, 5 / 8
EDGE = 0.25  # of its usual ink, where its width ends
# How far over its usual ink a line reaches. An even one needs little, so a pencil stroke on it survives.
SLACK_FOR_UNEVENNESS = 1.5
LEAST_SLACK, MOST_SLACK = 0.08, 0.3


class Line(NamedTuple):
    start: Point
    end: Point
    width: int
    strength: int  # what is no darker than this belongs to the line


def find(ink: Pixels, visible: float) -> list[Line]:
    """In `ink` (height, width), where what is no stronger than `visible` is ground."""
    taken = np.zeros_like(ink)
    lines: list[Line] = []
    misses = 0
    for start, end in _candidates(above(ink, visible)):
        if _is_taken(start, end, taken):
            continue
        if line := _measured(ink, start, end, visible):
            cv2.line(taken, line.start, line.end, 1, line.width + 2)
            lines.append(line)
            continue
        misses += 1
        if misses > MISSES_FOR_EACH * (1 + len(lines)):
            break
    return lines


def _candidates(seen: Pixels) -> Iterator[tuple[Point, Point]]:
    """Where each meets the page's edges, by the Hough transform, with the most votes first."""
    height, width = seen.shape
    box = Box.around(seen)
    if box.width < SPAN * width and box.height < SPAN * height:
        return
    # Only thin ink votes: a fat stroke would cost milliseconds and hold no line.
    thin = cv2.morphologyEx(seen, cv2.MORPH_TOPHAT, square(2 * _reach(seen) + 1))
    votes = min(height, width) // 2
    found = cv2.HoughLines(thin, 1, ANGLE_STEP, votes) if cv2.countNonZero(thin) > votes else None
    if found is None:
        return
    far = 2 * max(height, width)
    for distance, angle in found.reshape(-1, 2)[:MOST_TRIED].tolist():
        x, y = distance * math.cos(angle), distance * math.sin(angle)
        dx, dy = -far * math.sin(angle), far * math.cos(angle)
        ends = (round(x - dx), round(y - dy)), (round(x + dx), round(y + dy))
        crosses, (x0, y0), (x1, y1) = cv2.clipLine((0, 0, width, height), *ends)
        if crosses:  # rounding can put a line along an edge just outside it
            yield (x0, y0), (x1, y1)


def _is_taken(start: Point, end: Point, taken: Pixels) -> bool:
    (x0, y0), (x1, y1) = start, end
    return all(
        taken[y0 + (y1 - y0) * probe // PROBE_PARTS, x0 + (x1 - x0) * probe // PROBE_PARTS]
        for probe in PROBES
    )


def _reach(ink: Pixels) -> int:
    """How far from the middle of a line there must be clear ground."""
    return int(max(ink.shape) // CLEAR_GROUND + 2)


def _measured(ink: Pixels, start: Point, end: Point, visible: float) -> Line | None:
    """The line from `start` to `end`, if ink follows it all the way with clear ground on both sides."""
    length = int(math.dist(start, end)) + 1
    reach = _reach(ink)
    dx, dy = (end[0] - start[0]) / length, (end[1] - start[1]) / length
    to_source = np.array(((dx, -dy, start[0] + reach * dy), (dy, dx, start[1] - reach * dx)))
    # (2 * reach + 1, length), with the line along the middle row
    strip = cv2.warpAffine(
        ink, to_source, (length, 2 * reach + 1), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    )
    along = np.sort(strip[reach - 1 : reach + 2].max(axis=0))
    if along[int(GAPS * length)] <= visible:
        return None
    usual, weak = int(along[int(USUAL * length)]), int(along[int(WEAK * length)])
    medians = np.sort(strip, axis=1)[:, length // 2]
    is_inked = medians > EDGE * usual
    if not is_inked[reach] or is_inked[:reach].all() or is_inked[reach:].all():
        return None
    # Steps from the middle row to the first bare one.
    up, down = int(is_inked[reach::-1].argmin()), int(is_inked[reach:].argmin())
    shift = (down - up) / 2
    start, end = ((round(x - shift * dy), round(y + shift * dx)) for x, y in (start, end))
    slack = max(LEAST_SLACK * usual, SLACK_FOR_UNEVENNESS * (usual - weak))
    return Line(start, end, width=up + down - 1, strength=round(usual + min(slack, MOST_SLACK * usual)))
