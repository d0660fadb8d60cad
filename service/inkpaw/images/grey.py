"""Small operations on grey images, each (height, width), which the other modules here are written in."""

import functools

import cv2
import numpy as np

from inkpaw.arrays import Pixels

PLAIN_CONTRAST = 100  # grey levels. With this much, colour has nothing to add
GRAIN = 0.08  # of the way from the ground to the strongest ink


def to_grey(rgb: Pixels) -> Pixels:
    if rgb.ndim == 2:
        return rgb
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    kept = contrast(grey)
    if kept > PLAIN_CONTRAST or kept >= max(map(contrast, cv2.split(rgb))) / 2:
        return grey
    # Yellow on white, red on green: the colours differ far more than their brightness does.
    ground = np.median(border(rgb), axis=0)
    return np.asarray(255 - cv2.absdiff(rgb, np.full_like(rgb, ground)).max(axis=2))


def shrunk_to_grey(pixels: Pixels, factor: int) -> Pixels:
    """One channel shrinks in a third of the time, so the colours are shrunk only where they may matter."""
    if pixels.ndim == 3 and factor > 1:
        grey = shrunk(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), factor)
        if contrast(grey) > PLAIN_CONTRAST:
            return grey
    return to_grey(shrunk(pixels, factor))


def shrunk(pixels: Pixels, factor: int) -> Pixels:
    """OpenCV averages quickly by a whole factor, and many times more quickly by two."""
    while factor > 1:
        step = factor if factor % 2 else 2
        height, width = (max(1, side // step) for side in pixels.shape[:2])
        whole_cells = pixels[: height * step, : width * step]
        pixels = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)
        factor //= step
    return pixels


def contrast(grey: Pixels) -> float:
    least, most, _, _ = cv2.minMaxLoc(grey)
    return float(most - least)


def highest(grey: Pixels, mask: Pixels | None = None) -> float:
    return cv2.minMaxLoc(grey, mask)[1]


def above(grey: Pixels, level: float) -> Pixels:
    """A mask, of 0 and 255."""
    return cv2.threshold(grey, level, 255, cv2.THRESH_BINARY)[1]


def histogram(grey: Pixels) -> Pixels:
    """(256,) counts."""
    return cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()


def quantiles(grey: Pixels, *shares: float) -> list[int]:
    below = histogram(grey).cumsum()
    return [int(below.searchsorted(share * grey.size)) for share in shares]


def count_pieces(mask: Pixels) -> int:
    return cv2.connectedComponents(mask)[0] - 1  # OpenCV counts the ground too


def border(pixels: Pixels) -> Pixels:
    """The outermost pixels, in one row."""
    return np.concatenate((pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def inset(grey: Pixels, margin: int) -> Pixels:
    return grey[margin : grey.shape[0] - margin, margin : grey.shape[1] - margin]


def closed(grey: Pixels, side: int) -> Pixels:
    """Without whatever dark is narrower than `side`."""
    return cv2.morphologyEx(grey, cv2.MORPH_CLOSE, square(side))


@functools.lru_cache(maxsize=1024)
def levels(ground: float, core: float) -> Pixels:
    """A table that sends the ground, and its grain, to 0 and the strongest ink to 255."""
    shares = (np.arange(256) - ground) / (core - ground)
    return np.interp(shares, (GRAIN, 1), (0, 255)).astype(np.uint8)


@functools.lru_cache(maxsize=256)
def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def disc(side: int) -> Pixels:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def odd(side: int) -> int:
    """For a window that has a middle pixel."""
    return side | 1


def thumbnail(pixels: Pixels, side: int) -> Pixels:
    """A square, in a time that does not grow with the image: it is sampled, and then averaged by two."""
    sampled = cv2.resize(pixels, (2 * side, 2 * side))
    return cv2.resize(sampled, (side, side), interpolation=cv2.INTER_AREA)
