"""Preparation for something written or drawn: find the mark, and redraw it in one standard way.

On a clean ground there is one way to see the mark. Elsewhere a second is proposed, for the network to choose.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images import marks, oddities, paper, redraw, writing
from inkpaw.images.decode import FINE_SIDE, decode
from inkpaw.images.grey import above, count_pieces, shrunk_to_grey, to_grey
from inkpaw.images.ground import ROOMY
from inkpaw.images.header import is_jpeg

WORKING_SIDE = 200
SMALL_MARK = 32  # pixels at WORKING_SIDE, under which detail has been lost
SURROUNDINGS = 0.75  # of such a mark's size, that is looked at on each side of it
SAME_MARK = 0.5, 1.4  # its size on that closer look, over its size at first
WIDE, WIDEST = 1.5, 1.9  # a mark this wide for its height may be several that touch, or surely is
LINE_ASPECT, LINE_STROKES = 1.4, 4  # a row through one mark crosses fewer strokes
SMALL_CELL = 100  # pixels. In a smaller image a soft stroke can pass for a shadow, and leave it blank
HAIRLINE = 128  # shrinking leaves a thin line fainter than this, and in beads
VISIBLE = 36  # of the levelled ink of a small image


# Works out another way to see the mark, if there is one. It is called only when the first leaves doubt.
type SecondView = Callable[[], Pixels | None]


class Found(NamedTuple):
    pixels: Pixels | None  # (redraw.SIDE, redraw.SIDE), or None for a blank page
    oddity: str = ""
    second_view: SecondView | None = None


BLANK = Found(None)


def small_and_flat(pixels: Pixels) -> Found | None:
    """The quick way, for an image like MNIST's. None for any other."""
    ink = paper.lift_flat(to_grey(pixels)) if max(pixels.shape) < ROOMY else None
    return None if ink is None else _small(ink)


def prepare(pixels: Pixels, source: bytes | Pixels) -> Found:
    factor = math.ceil(max(pixels.shape[:2]) / WORKING_SIDE)
    grey = shrunk_to_grey(pixels, factor)
    page = paper.lift(grey, factor)
    mark = page and marks.choose(page)
    if factor > 1 and mark and not mark.oddity and mark.size < SMALL_MARK:
        fine = decode(source, FINE_SIDE) if isinstance(source, bytes) and is_jpeg(source) else pixels
        mark = _closer(pixels, fine, mark, factor)
    found = _redrawn(mark)
    if mark and page and not found.oddity and _is_hairline(page, factor):
        even = mark._replace(ink=above(mark.ink, 2 * VISIBLE))
        return found._replace(second_view=lambda: _redrawn(even).pixels)
    if not _is_in_doubt(page, mark, grey):
        return found
    lifted = functools.cache(lambda: writing.lift(grey))
    is_wide = grey.shape[1] > LINE_ASPECT * grey.shape[0]
    if found.pixels is not None and is_wide and _is_line(lifted()):
        return found._replace(oddity=oddities.SEVERAL)
    return found._replace(second_view=lambda: _as_read(lifted()))


def _small(ink: Pixels) -> Found:
    if count_pieces(ink) == 1:  # one stroke, and nothing to choose
        return _centred(ink, "")
    mask, oddity = marks.select(paper.Page(ink, above(ink, VISIBLE), peak=255))
    return _centred(cv2.bitwise_and(ink, mask), oddity)


def _is_hairline(page: paper.Page, factor: int) -> bool:
    return not page.uneven and factor > 2 and page.peak < HAIRLINE


def _is_in_doubt(page: paper.Page | None, mark: marks.Mark | None, grey: Pixels) -> bool:
    if page is None or mark is None:
        return bool(max(grey.shape) < SMALL_CELL)
    if mark.oddity == oddities.SCENE:
        return True
    is_cropped_tight = mark.size >= max(grey.shape) and min(mark.ink.shape) > min(grey.shape) / 2
    return page.uneven and not page.sheet and (bool(mark.oddity) or not is_cropped_tight)


def _as_read(written: writing.Writing | None) -> Pixels | None:
    """The mark as /read lifts it, which suits soft strokes, patterned paper and dark margins."""
    if written is None:
        return None
    mask = written.mask_of(written.pieces, written.whole)
    found = _redrawn(marks.choose(paper.Page(written.plain, mask, peak=255, uneven=True)))
    return None if found.oddity else found.pixels


def _is_line(written: writing.Writing | None) -> bool:
    """Digits that touch each other and the edge pass for a margin, and may leave one that does not."""
    if written is None:
        return False
    height = len(written.labels)
    middle = written.labels[height // 3 : height - height // 3] > 0
    strokes_crossed = np.count_nonzero(middle[:, 1:] > middle[:, :-1], axis=1)
    return bool(np.median(strokes_crossed) >= LINE_STROKES)


def _closer(pixels: Pixels, fine: Pixels, mark: marks.Mark, factor: int) -> marks.Mark:
    """A mark that is small on its page has lost detail: look again at its surroundings alone."""
    scale = factor * fine.shape[0] / pixels.shape[0]
    margin = mark.size * SURROUNDINGS + 2
    top, left = (max(0, int((edge - margin) * scale)) for edge in (mark.top, mark.left))
    height, width = mark.ink.shape
    bottom, right = (int((edge + margin) * scale) for edge in (mark.top + height, mark.left + width))
    around = fine[top:bottom, left:right]
    factor = math.ceil(max(around.shape[:2]) / WORKING_SIDE)
    page = paper.lift(shrunk_to_grey(around, factor), factor)
    closer = page and marks.choose(page)
    if closer is None:
        return mark
    growth = closer.size * factor / (mark.size * scale)
    return closer if SAME_MARK[0] < growth < SAME_MARK[1] else mark


def _redrawn(mark: marks.Mark | None) -> Found:
    if mark is None:
        return BLANK
    if mark.oddity == oddities.SCENE:
        return Found(cv2.resize(mark.ink, (redraw.SIDE, redraw.SIDE)), mark.oddity)
    return _centred(redraw.even_pen(mark.ink), mark.oddity)


def _centred(ink: Pixels, oddity: str) -> Found:
    redrawn = redraw.centred(ink)
    if redrawn is None:
        return BLANK
    if not oddity and redrawn.aspect > WIDE:
        oddity = oddities.SEVERAL if redrawn.aspect > WIDEST else oddities.WIDE
    return Found(redrawn.pixels, oddity)
