"""Erasing the lines of ruled and squared paper."""

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images import straight
from inkpaw.images.boxes import Box
from inkpaw.images.grey import above, disc, highest, square
from inkpaw.images.redraw import pen_width
from inkpaw.images.straight import Line

VISIBLE = 0.06  # of the strongest ink
SURELY_RULED = 5  # lines. No mark has so many
CUT_SLACK = 5  # pixels, by which a cut through a stroke may be wider than the line that made it
SPANNING = 0.85  # of the page

# Lines that are strokes of the mark. The first two are shares of the page's strongest ink.
STRONG, STROKE_STRENGTH = 0.3, 0.72
THICKEST = 0.02  # of the page's side. No paper is ruled so heavily
SAME_PEN = 0.7  # of the width of the other strokes

# What erasing leaves behind.
REMNANT_EDGE = 0.35  # of the strongest that is left
NEAR_LINE, FAINT = 1.5, 2.5  # times the strength of the line beside it, and of the strongest line
MOSTLY = 0.9  # of its outline
CRUMB, AT_EDGE = 6, 2  # pixels
WRITTEN = 0.2, 0.7  # of the page's side. A pencilled 1 is faint too, but longer than a dash, and no line


def erase(ink: Pixels, noise: int) -> Pixels:
    """`ink` (height, width) without the thin straight lines that cross the whole page."""
    peak = highest(ink)
    lines = straight.find(ink, visible=max(noise, VISIBLE * peak))
    if not lines:
        return ink
    level = np.zeros_like(ink)  # how much ink the lines account for
    for line in sorted(lines, key=lambda line: line.strength):
        cv2.line(level, line.start, line.end, min(255, line.strength + noise), line.width + 1)
    rest = cv2.bitwise_and(ink, cv2.compare(ink, level, cv2.CMP_GT))
    is_ruled = len(lines) >= SURELY_RULED
    if not is_ruled and _belong_to_mark(lines, rest, peak):
        return ink
    # A stroke no darker than a line has been cut where the two cross: join its ends.
    widest = max(line.width for line in lines)
    joined = cv2.morphologyEx(rest, cv2.MORPH_CLOSE, disc(widest + CUT_SLACK))
    rest = cv2.min(ink, joined)
    return np.zeros_like(ink) if is_ruled and _only_remnants(rest, level, widest + 1) else rest


def _belong_to_mark(lines: list[Line], rest: Pixels, peak: float) -> bool:
    """In a tight crop the stem of a 1 or a 4 also runs from edge to edge, and on a canvas it may."""
    strong = above(rest, STRONG * peak)
    size = Box.around(strong).size
    thinnest = min(line.width for line in lines)
    is_thick = thinnest > THICKEST * max(rest.shape)
    if not size:
        return len(lines) == 1 or is_thick
    if min(line.strength for line in lines) < STROKE_STRENGTH * peak:
        return False
    is_same_pen = is_thick and thinnest > SAME_PEN * pen_width(strong)
    return is_same_pen or size > SPANNING * min(rest.shape)


def _only_remnants(rest: Pixels, level: Pixels, line_width: int) -> bool:
    """Where two lines cross or run together, slivers outlast the erasing. They are not a 1."""
    height, width = rest.shape
    strong = above(rest, REMNANT_EDGE * highest(rest))
    box = Box.around(strong)
    is_scattered = box.width > SPANNING * width or box.height > SPANNING * height
    is_near_line = rest <= NEAR_LINE * cv2.dilate(level, square(3))
    outlines, _ = cv2.findContours(strong, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    for outline in outlines:
        _, sides, _ = cv2.minAreaRect(outline)
        thickness, length = sorted(sides)
        if thickness > line_width:
            return False
        x, y = outline.reshape(-1, 2).T.astype(int)
        is_at_edge = min(x.min(), y.min(), width - 1 - x.max(), height - 1 - y.max()) < AT_EDGE
        may_be_written = WRITTEN[0] < length / min(height, width) < WRITTEN[1]
        is_faint = is_scattered and not may_be_written and rest[y, x].max() < FAINT * highest(level)
        if not (is_at_edge or is_faint or length < CRUMB or is_near_line[y, x].mean() > MOSTLY):
            return False
    return True
