"""Reading a page: lift its writing, find its lines, and search each for its characters."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw import limits
from inkpaw.arrays import Pixels
from inkpaw.images import cuts, writing
from inkpaw.images.boxes import Box
from inkpaw.images.grey import to_grey
from inkpaw.images.lines import lines
from inkpaw.images.pages import Page
from inkpaw.reading import search, signs
from inkpaw.reading.numbers import numbers
from inkpaw.reading.results import Character, Number, Reading
from inkpaw.replies import Reason

WORKING_SIDE = 1400
WORKING_PIXELS = 900_000
REMNANT = 0.42  # of a line's ink strength. What is fainter is left from ruling, or shows through
PLAIN = 0.97  # if each piece of a line is so surely a character, none is cut
INSIDE = 0.3  # of a digit's width, from its middle
LEAST_CONFIDENCE = 0.6
NO_NUMBER = 0.01  # below this, what is there is not handwriting that is hard to read, but something else


class Strip(NamedTuple):
    """A line of writing, upright."""

    ink: cuts.Upright
    origin: Box  # in the working image
    scale: float  # the page's own pixels for each of the working image's


class TooBusy(Exception):
    """The page is a texture or a photo, or has more writing than is read in bounded time."""


def read(
    pages: Iterable[Page], judge: search.Judge, labels: Sequence[str], name: str, version: str
) -> Reading:
    found: list[Number] = []
    unread = 1.0  # the probability that lines which gave no number really hold none
    count = 0
    for page in pages:
        try:
            page_strips = list(strips(page))
        except TooBusy:
            unread = 0
            continue
        for strip in page_strips:
            characters, doubt = _characters(strip, judge, labels)
            own = numbers(characters, doubt, page.number, count)
            unread *= 1 if own else doubt
            found += own
            count += 1
    confidence = unread * math.prod(number.confidence for number in found)
    if not found:
        return Reading(name, version, "blank" if unread == 1 else "unfamiliar", 0.0, [])
    reason: Reason | None = None
    if confidence < LEAST_CONFIDENCE:
        reason = "unfamiliar" if max(number.confidence for number in found) < NO_NUMBER else "unsure"
    return Reading(name, version, reason, confidence, found)


def strips(page: Page) -> Iterator[Strip]:
    grey = to_grey(page.pixels)
    shrink = max(max(grey.shape) / WORKING_SIDE, math.sqrt(grey.size / WORKING_PIXELS))
    if shrink > 1:
        size = [max(1, round(side / shrink)) for side in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    written = writing.lift(grey)
    if written is None:
        return
    if len(written.pieces) > writing.MOST_PIECES:
        raise TooBusy
    found = lines(written.pieces)
    if sum(line.box.area / line.height**2 for line in found) > limits.PAGE_CHARACTERS:
        raise TooBusy
    for line in found:
        strengths = [written.strength(piece) for piece in line.pieces]
        least = REMNANT * np.average(strengths, weights=[piece.area for piece in line.pieces])
        pieces = [piece for piece, own in zip(line.pieces, strengths, strict=True) if own > least]
        ink = cv2.bitwise_and(written.ink[line.box.slices], written.mask_of(pieces, line.box))
        yield Strip(cuts.upright(ink, line.height), line.box, page.scale * max(1, shrink))


def _characters(strip: Strip, judge: search.Judge, labels: Sequence[str]) -> tuple[list[Character], float]:
    """From left to right; and the probability that the line was cut rightly and nothing was left out."""
    for cut in (False, True):
        slivers = cuts.Slivers(strip.ink.ink, cut)
        best, *rivals = search.best_paths(search.options(slivers, judge), labels)
        if all(step.probability > PLAIN for step in best.steps if step.is_digit or not step.label):
            break
    total = best.score + sum(rival.score for rival in rivals)
    doubt = best.score / total if total else 0.0
    placed = []
    for step in best.steps:
        if step.label:
            points = cv2.findNonZero(slivers.mask(step.run)).reshape(-1, 2) + step.run.box[:2]
            placed.append((step.run.box.x, Character(step.label, step.probability, _on_page(points, strip))))
        else:
            doubt *= step.probability
    digits = [step.run.box for step in best.steps if step.is_digit]
    for dot in slivers.dots if digits else ():
        sign = signs.sign(dot, signs.place(dot.box, digits), slivers.pen)
        if sign and sign.label and not any(_is_within(dot.box, digit, slivers.ink) for digit in digits):
            corners = np.array([dot.box[:2], (dot.box.right - 1, dot.box.bottom - 1)])
            placed.append((dot.box.x, Character(sign.label, sign.confidence, _on_page(corners, strip))))
    return [character for _, character in sorted(placed)], doubt


def _is_within(dot: Box, digit: Box, ink: Pixels) -> bool:
    """A crumb of a broken stroke, and no point. One may stand under the overhang of a 7 or a 9."""
    if not (digit.left < dot.x < digit.right and digit.top <= dot.y <= digit.bottom):
        return False
    row = ink[int(dot.y)] > cuts.FAINT
    is_high_inside = dot.y < digit.y and abs(dot.x - digit.x) < INSIDE * digit.width
    return is_high_inside or bool(row[digit.left : dot.left].any() and row[dot.right : digit.right].any())


def _on_page(points: np.ndarray, strip: Strip) -> Box:
    """The box, in the page's own pixels, round (n, 2) points of the upright line."""
    back = cv2.invertAffineTransform(strip.ink.from_source)
    centres = (points + 0.5) @ back[:, :2].T + back[:, 2] + strip.origin[:2]
    half = back[1, 1] / 2
    low = np.maximum(centres.min(axis=0) - half, strip.origin[:2])
    high = np.minimum(centres.max(axis=0) + half, strip.origin[2:])
    return Box(*(round(edge * strip.scale) for edge in (*low.tolist(), *high.tolist())))
