"""Preparation for something written or drawn: find the mark, and redraw it in one standard way."""

import math

import cv2
import numpy as np

from inkpaw.images import clutter, marks, paper
from inkpaw.images.decode import Pixels, decode, is_jpeg

SIDE = 28
WORKING_SIDE = 200
PEN = 0.1  # thinner strokes are widened to this share of the mark's size
SPREAD = 6.6  # the standard deviation of the ink along its longer axis, in pixels of the result
WIDEST = 1.5  # a mark wider than this, for its height, is several that touch
_MIDDLE = (SIDE - 1) / 2
_FROM_SOURCE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def prepare(pixels: Pixels, source: bytes | Pixels, most_clutter: float) -> tuple[Pixels | None, str]:
    """Light ink on black (SIDE, SIDE), or None for a blank page; and what is odd about it, if anything."""
    side, oddity = max(pixels.shape), ""
    if side < paper.ROOMY and (ink := paper.lift_flat(paper.to_grey(pixels))) is not None:
        if cv2.connectedComponents(ink)[0] == 2:  # one stroke, and nothing to choose
            return _centred(ink, oddity)
        mask = cv2.threshold(ink, 36, 255, cv2.THRESH_BINARY)[1]
        mask, oddity = marks.select(paper.Page(ink, mask, 255, False, 0))
        return _centred(cv2.bitwise_and(ink, mask), oddity)
    mark, factor = _find(pixels, most_clutter)
    if side > WORKING_SIDE and mark and not mark.oddity and mark.size < 32:
        fine = decode(source, fine=True) if isinstance(source, bytes) and is_jpeg(source) else pixels
        mark = _closer(pixels, fine, mark, factor)
    if mark is None:
        return None, ""
    if mark.oddity == marks.SCENE:
        return cv2.resize(mark.ink, (SIDE, SIDE)), mark.oddity
    return _centred(_even_pen(mark.ink), mark.oddity)


def _find(pixels: Pixels, most_clutter: float = clutter.HOPELESS) -> tuple[marks.Mark | None, int]:
    factor = math.ceil(max(pixels.shape[:2]) / WORKING_SIDE)
    page = paper.lift(paper.to_grey(_shrunk(pixels, factor)), factor)
    return page and marks.choose(page, most_clutter), factor


def _closer(pixels: Pixels, fine: Pixels, mark: marks.Mark, factor: int) -> marks.Mark:
    """A mark that is small on its page has lost detail: look again at its surroundings alone."""
    scale, margin = factor * fine.shape[0] / pixels.shape[0], mark.size * 0.75 + 2
    top, left = (max(0, int((edge - margin) * scale)) for edge in (mark.top, mark.left))
    height, width = mark.ink.shape
    bottom, right = (int((edge + margin) * scale) for edge in (mark.top + height, mark.left + width))
    closer, factor = _find(fine[top:bottom, left:right])
    return closer if closer and 0.5 < closer.size * factor / (mark.size * scale) < 1.4 else mark


def _shrunk(pixels: Pixels, factor: int) -> Pixels:
    if factor == 1:
        return pixels
    height, width = (max(1, side // factor) for side in pixels.shape[:2])
    # A whole factor takes OpenCV's fast path.
    return cv2.resize(
        pixels[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )


def _even_pen(ink: Pixels) -> Pixels:
    size = max(ink.shape)
    if size <= SIDE:
        return ink
    pad = size // 10
    ink = cv2.copyMakeBorder(ink, pad, pad, pad, pad, cv2.BORDER_CONSTANT, value=0)
    grow = round(PEN * size - marks.pen_width(ink > 100))
    if grow > 0:
        ink = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (grow + 1, grow + 1)))
    scale = SIDE / size  # warpAffine does not average, so come close to the final size first
    shape = [max(1, round(side * scale)) for side in ink.shape[::-1]]
    return cv2.resize(ink, shape, interpolation=cv2.INTER_AREA)


def _centred(ink: Pixels, oddity: str) -> tuple[Pixels | None, str]:
    """Centre by mass, stand upright and scale by moments, which a stray tail moves less than a box."""
    m = cv2.moments(ink)
    mass = m["m00"]
    if not mass:
        return None, ""
    xx, xy, yy = m["mu20"] / mass + 0.1, m["mu11"] / mass, m["mu02"] / mass + 0.1
    if xx + yy < 1.5:  # a speck
        return None, ""
    slant = xy / yy if -yy < xy < yy else math.copysign(1, xy)
    wide = xx - 2 * slant * xy + slant * slant * yy  # the variance across, once upright
    # The shorter axis is stretched half way to a square, so that a 1 stays thin and a narrow 8 opens up.
    if wide < yy:
        down = math.sqrt(yy) / SPREAD
        across = down * max(wide / yy, 0.09) ** 0.25
    else:
        across = math.sqrt(wide) / SPREAD
        down = across * max(yy / wide, 0.09) ** 0.25
        if wide > WIDEST**2 * yy:
            oddity = marks.SEVERAL
    x, y = m["m10"] / mass - (across + slant * down) * _MIDDLE, m["m01"] / mass - down * _MIDDLE
    to_source = np.array(((across, slant * down, x), (0.0, down, y)))
    return cv2.warpAffine(ink, to_source, (SIDE, SIDE), None, _FROM_SOURCE), oddity
