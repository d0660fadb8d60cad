"""Erasing the lines of ruled and squared paper."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.images.clutter import square
from inkpaw.images.decode import Pixels

_MOST_TRIED = 2000
# Sixty-fourths of a line. Even steps could all land on the lines that cross it.
_STEPS = (0, 64, 32, 7, 17, 20, 29, 30, 41, 43, 54)


class Line(NamedTuple):
    start: tuple[int, int]
    end: tuple[int, int]
    width: int
    strength: int  # what is no darker than this belongs to the line


def erase(ink: Pixels, noise: int) -> Pixels:
    """`ink` (height, width) without the thin straight lines that cross the whole page."""
    visible = max(noise, 0.06 * cv2.minMaxLoc(ink)[1])
    lines = _lines(ink, visible)
    if not lines:
        return ink
    level = np.zeros_like(ink)
    for line in sorted(lines, key=lambda line: line.strength):
        cv2.line(level, line.start, line.end, min(255, line.strength + noise), line.width + 1)
    rest = cv2.bitwise_and(ink, cv2.compare(ink, level, cv2.CMP_GT))
    if len(lines) < 5 and _belong_to_mark(lines, rest, 0.3 * cv2.minMaxLoc(ink)[1]):
        return ink
    # A stroke no darker than a line has been cut where the two cross: join its ends.
    gap = max(line.width for line in lines) + 5
    joined = cv2.morphologyEx(rest, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap, gap)))
    rest = cv2.min(ink, joined)
    return np.zeros_like(ink) if len(lines) >= 5 and _only_remnants(rest, lines, level) else rest


def _only_remnants(rest: Pixels, lines: list[Line], level: Pixels) -> bool:
    """Where two lines cross or run together, slivers outlast the erasing. They are not a 1."""
    _, strong = cv2.threshold(rest, 0.35 * cv2.minMaxLoc(rest)[1], 1, cv2.THRESH_BINARY)
    explained = rest <= 1.5 * cv2.dilate(level, square(3))
    thin, (_, _, width, height) = max(line.width for line in lines) + 1, cv2.boundingRect(strong)
    scattered = width > 0.85 * rest.shape[1] or height > 0.85 * rest.shape[0]
    for outline in cv2.findContours(strong, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        x, y = outline.reshape(-1, 2).T.astype(int)
        short, long = sorted(cv2.minAreaRect(outline)[1])
        at_edge = min(x.min(), y.min(), rest.shape[1] - 1 - x.max(), rest.shape[0] - 1 - y.max()) < 2
        written = 0.2 < long / min(rest.shape) < 0.7  # a pencilled 1 is faint too, but neither dash nor line
        faint = scattered and not written and rest[y, x].max() < 2.5 * level.max()
        if short > thin or not (at_edge or faint or long < 6 or explained[y, x].mean() > 0.9):
            return False
    return True


def _belong_to_mark(lines: list[Line], rest: Pixels, strong: float) -> bool:
    """In a tight crop the stem of a 1 or a 4 also runs from edge to edge."""
    _, _, width, height = cv2.boundingRect(cv2.threshold(rest, strong, 1, cv2.THRESH_BINARY)[1])
    if not width:
        return len(lines) == 1
    return min(line.strength for line in lines) > 2.4 * strong and max(width, height) > 0.85 * min(rest.shape)


def _lines(ink: Pixels, visible: float) -> list[Line]:
    _, seen = cv2.threshold(ink, visible, 255, cv2.THRESH_BINARY)
    _, _, width, height = cv2.boundingRect(seen)
    if width < 0.9 * ink.shape[1] and height < 0.9 * ink.shape[0]:
        return []
    # Only thin ink votes: a fat stroke would cost milliseconds and hold no line.
    thin, votes = cv2.morphologyEx(seen, cv2.MORPH_TOPHAT, square(2 * _reach(ink) + 1)), min(ink.shape) // 2
    found = cv2.HoughLines(thin, 1, math.pi / 360, votes) if cv2.countNonZero(thin) > votes else None
    taken, lines, misses = np.zeros_like(ink), [], 0
    for distance, angle in [] if found is None else found.reshape(-1, 2)[:_MOST_TRIED].tolist():
        x, y, far = distance * math.cos(angle), distance * math.sin(angle), 2 * max(ink.shape)
        dx, dy = -far * math.sin(angle), far * math.cos(angle)
        ends = (round(x - dx), round(y - dy)), (round(x + dx), round(y + dy))
        _, (x0, y0), (x1, y1) = cv2.clipLine((0, 0, ink.shape[1], ink.shape[0]), *ends)
        if all(taken[y0 + (y1 - y0) * step // 64, x0 + (x1 - x0) * step // 64] for step in _STEPS):
            continue
        if line := _measured(ink, (x0, y0), (x1, y1), visible):
            cv2.line(taken, line.start, line.end, 1, line.width + 2)
            lines.append(line)
        elif (misses := misses + 1) > 20 * (1 + len(lines)):  # the best-voted come first: this is no ruling
            break
    return lines


def _reach(ink: Pixels) -> int:
    """How far from the middle of a line there must be clear ground."""
    return int(max(ink.shape) // 50 + 2)


def _measured(ink: Pixels, start: tuple[int, int], end: tuple[int, int], visible: float) -> Line | None:
    """The line from `start` to `end`, if ink follows it all the way with clear ground on both sides."""
    length, reach = int(math.dist(start, end)) + 1, _reach(ink)
    dx, dy = (end[0] - start[0]) / length, (end[1] - start[1]) / length
    to_source = np.array(((dx, -dy, start[0] + reach * dy), (dy, dx, start[1] - reach * dx)))
    # (2 * reach + 1, length), with the line along the middle row
    strip = cv2.warpAffine(
        ink, to_source, (length, 2 * reach + 1), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    )
    along = np.sort(strip[reach - 1 : reach + 2].max(axis=0))
    if along[length // 8] <= visible:
        return None
    across = np.sort(strip, axis=1)[:, length // 2]
    usual = int(along[length * 5 // 8])
    inked = across > 0.25 * usual
    if not inked[reach] or inked[:reach].all() or inked[reach:].all():
        return None
    above, below = int(inked[reach::-1].argmin()), int(inked[reach:].argmin())
    shift = (below - above) / 2
    start, end = ((round(x - shift * dy), round(y + shift * dx)) for x, y in (start, end))
    # An even line needs little slack, so that a pencil stroke which is barely darker survives on top of it.
    slack = max(0.08 * usual, 1.5 * (usual - int(along[length // 4])))
    return Line(start, end, above + below - 1, round(usual + min(slack, 0.3 * usual)))
