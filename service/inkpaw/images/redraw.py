"""Redrawing a mark in the form that ink models are trained on. This is revision 1 of the ink preparation.

How the mark is found may change for all models at once. What is done here may not: stored models rely on it.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.grey import disc

SIDE = 28
PEN = 0.1  # thinner strokes are widened to this share of the mark's size
SOLID = 100  # ink above this counts towards the pen's width
SPREAD = 6.6  # the standard deviation of the ink along its longer axis, in pixels of the result
SPECK_VARIANCE = 1.5
THINNEST = 0.09  # of one axis's variance over the other's. Past it, a mark is stretched no further
_PIXEL_VARIANCE = 0.1  # that of a single pixel, which keeps a straight line from having none
_MIDDLE = (SIDE - 1) / 2
_FROM_SOURCE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Redrawn(NamedTuple):
    pixels: Pixels  # (SIDE, SIDE), light ink on black
    aspect: float  # the mark's spread across, once upright, over its spread down


def pen_width(strokes: Pixels) -> float:
    """Twice the area over the outline's length."""
    solid = strokes.view(np.uint8)
    outlines, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return 2 * cv2.countNonZero(solid) / max(1.0, sum(cv2.arcLength(outline, True) for outline in outlines))


def even_pen(ink: Pixels, pen: float | None = None) -> Pixels:
    """A cropped mark at about SIDE, with strokes no thinner than PEN. `pen` is their width, if known."""
    size = max(ink.shape)
    if size <= SIDE:
        return ink
    pad = int(PEN * size)  # room to widen into
    ink = cv2.copyMakeBorder(ink, pad, pad, pad, pad, cv2.BORDER_CONSTANT, value=0)
    grow = round(PEN * size - (pen or pen_width(ink > SOLID)))
    if grow > 0:
        ink = cv2.dilate(ink, disc(grow + 1))
    scale = SIDE / size  # warpAffine does not average, so come close to the final size first
    shape = [max(1, round(side * scale)) for side in ink.shape[::-1]]
    return cv2.resize(ink, shape, interpolation=cv2.INTER_AREA)


def centred(ink: Pixels) -> Redrawn | None:
    """Centre by mass, stand upright and scale by moments, which a stray tail moves less than a box.

    None for a speck.
    """
    moments = cv2.moments(ink)
    mass = moments["m00"]
    if not mass:
        return None
    xx = moments["mu20"] / mass + _PIXEL_VARIANCE
    xy = moments["mu11"] / mass
    tall = moments["mu02"] / mass + _PIXEL_VARIANCE
    if xx + tall < SPECK_VARIANCE:
        return None
    slant = xy / tall if -tall < xy < tall else math.copysign(1, xy)
    wide = xx - 2 * slant * xy + slant * slant * tall  # the variance across, once upright
    # The shorter axis is stretched half way to a square, so that a 1 stays thin and a narrow 8 opens up.
    if wide < tall:
        down = math.sqrt(tall) / SPREAD
        across = down * max(wide / tall, THINNEST) ** 0.25
    else:
        across = math.sqrt(wide) / SPREAD
        down = across * max(tall / wide, THINNEST) ** 0.25
    x = moments["m10"] / mass - (across + slant * down) * _MIDDLE
    y = moments["m01"] / mass - down * _MIDDLE
    to_source = np.array(((across, slant * down, x), (0.0, down, y)))
    return Redrawn(cv2.warpAffine(ink, to_source, (SIDE, SIDE), None, _FROM_SOURCE), math.sqrt(wide / tall))
