"""Preparation for photographs."""

import math

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.grey import shrunk

SIDE = 320
KEPT = 0.9  # of each side, as the backbones were trained on crops
KEPT_PIXELS = 400_000
PROBE_STEP = 32  # pixels. So few show at once that nearly any photo is not flat
PARTS_FOR_EACH_SQUARE = 1.5  # of a long photo, so that they overlap
LONG = 1.9  # one side over the other
PART = 0.6  # of each side
MOST_PARTS = 8


def prepare(pixels: Pixels) -> Pixels | None:
    """(SIDE, SIDE, 3), or None if it is all one colour.

    The longer side is half cropped and half squeezed, since either alone costs accuracy.
    """
    height, width = pixels.shape[:2]
    top, left = (int(side - KEPT * math.sqrt(side * min(height, width))) // 2 for side in (height, width))
    pixels = resized(pixels[top : height - top, left : width - left], SIDE)
    if _is_flat(pixels[::PROBE_STEP, ::PROBE_STEP]) and _is_flat(pixels):
        return None
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def reduced(pixels: Pixels) -> Pixels:
    """Small enough to be kept while the photo waits, and large enough for `parts`."""
    while pixels.shape[0] * pixels.shape[1] > KEPT_PIXELS and min(pixels.shape[:2]) > 1:
        pixels = shrunk(pixels, 2)
    return pixels


def parts(pixels: Pixels) -> list[Pixels]:
    """Prepared views that cover a photo: squares along a long one, or else its corners and its middle."""
    height, width = pixels.shape[:2]
    short, long = sorted((height, width))
    if is_long(pixels):
        steps = np.linspace(0, 1, min(MOST_PARTS, math.ceil(PARTS_FOR_EACH_SQUARE * long / short)))
        rows = columns = short
        places = [(step, step) for step in steps.tolist()]
    else:
        rows, columns = round(PART * height), round(PART * width)
        places = [(0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5)]
    corners = [(round(down * (height - rows)), round(across * (width - columns))) for down, across in places]
    views = [prepare(pixels[top : top + rows, left : left + columns]) for top, left in corners]
    return [view for view in views if view is not None]


def is_long(pixels: Pixels) -> bool:
    """So long that `prepare` leaves much of it out."""
    return bool(max(pixels.shape[:2]) > LONG * min(pixels.shape[:2]))


def resized(pixels: Pixels, side: int) -> Pixels:
    """A square without aliasing."""
    while min(pixels.shape[:2]) >= 2 * side:
        pixels = shrunk(pixels, 2)
    return pixels if pixels.shape[:2] == (side, side) else cv2.resize(pixels, (side, side))


def _is_flat(pixels: Pixels) -> bool:
    return bool(cv2.meanStdDev(pixels)[1].max() < 1)
