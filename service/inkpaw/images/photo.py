"""Preparation for photographs."""

import math

import cv2

from inkpaw.images.decode import Pixels

SIDE = 320
KEPT = 0.9


def prepare(pixels: Pixels) -> Pixels | None:
    """(SIDE, SIDE, 3), or None if it is all one colour.

    The longer side is half cropped and half squeezed, since either alone costs accuracy.
    """
    height, width = pixels.shape[:2]
    top, left = (int(side - KEPT * math.sqrt(side * min(height, width))) // 2 for side in (height, width))
    pixels = resized(pixels[top : height - top, left : width - left], SIDE)
    if _is_flat(pixels[::32, ::32]) and _is_flat(pixels):
        return None
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def resized(pixels: Pixels, side: int) -> Pixels:
    """A square without aliasing. OpenCV averages by two many times faster than by any other factor."""
    while min(pixels.shape[:2]) >= 2 * side:
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return pixels if pixels.shape[:2] == (side, side) else cv2.resize(pixels, (side, side))


def _is_flat(pixels: Pixels) -> bool:
    return bool(cv2.meanStdDev(pixels)[1].max() < 1)
