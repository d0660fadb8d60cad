"""Lifting one mark's ink off its page, whatever their colours, the light and the ruling."""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images import clutter, ground, ruling, sheet
from inkpaw.images.boxes import Box
from inkpaw.images.grey import above, highest, inset, levels, quantiles
from inkpaw.images.ground import LEAST_CONTRAST, ROOMY

FAINT = 0.25  # what is weaker than this share of the strongest ink is ground
SAME_SHADE = 0.1  # of a small image's contrast
FAINTEST_HAIRLINE = 3  # grey levels, however far it was shrunk
ROUNDING = 2  # grey levels by which a flat ground may waver
# What covers this much of its box, and of the image's shorter side, is a sheet and no stroke.
SHEET_FILL, SHEET_SIDE = 0.6, 0.3
RIM = 3  # pixels, once the image is shrunk
NOISE_QUANTILE = 0.25  # so much of any page is bare
OVER_NOISE = 3  # times the noise, that ink stands out by
# The grain of a blank page is faint, and has no patches.
GRAIN_PEAK, GRAIN_PATCHES = 2.5 * LEAST_CONTRAST, 0.1


class Page(NamedTuple):
    ink: Pixels  # (height, width): 0 on the ground, higher where there is more ink
    mask: Pixels  # non-zero where the ink is not FAINT
    peak: float
    uneven: bool = False  # whether the ground had to be flattened
    clutter: float = 0  # how much this looks like a photograph of things, and not like ink
    sheet: Box | None = None  # where `ink` lies in the image, if it is not all of it


def lift_flat(grey: Pixels) -> Pixels | None:
    """The levelled ink of a small image, if its corners show that the ground is one flat shade."""
    darkest, lightest, _, _ = cv2.minMaxLoc(grey)
    if lightest - darkest < LEAST_CONTRAST:
        return None
    slack = SAME_SHADE * (lightest - darkest)
    _, second, third, _ = sorted((grey.item(0), grey.item(0, -1), grey.item(-1, 0), grey.item(-1)))
    # Three corners settle it. A tight crop may leave only two, and then they must be pure black or white.
    if third <= darkest + slack or (second == 0 and third < lightest - slack):
        return cv2.LUT(grey, levels(darkest, lightest))
    if second >= lightest - slack or (third == 255 and second > darkest + slack):
        return cv2.LUT(grey, levels(lightest, darkest))
    return None


def lift(grey: Pixels, shrunk: int) -> Page | None:
    """None for a blank page. `shrunk` is the factor by which averaging has already thinned a hairline."""
    least = max(FAINTEST_HAIRLINE, LEAST_CONTRAST / shrunk)
    flat = _on_corners_shade(grey)
    if flat.peak < least:
        return None
    drawing = flat if _is_drawing(flat) else _within_rim(grey, max(least, flat.peak / 2))
    if drawing:
        return drawing._replace(clutter=clutter.clutter(drawing.ink, drawing.mask, drawing.peak, 0))
    found = sheet.find(grey)
    paper = found.grey if found else grey
    patches = clutter.patchiness(paper)
    if patches > clutter.SURELY_A_SCENE:
        return flat._replace(clutter=math.inf)
    if not found and not ground.ink_is_dark(paper):
        paper = 255 - paper
    page = _from_uneven(paper, least)
    if page is None or ground.is_shadow(paper, page.peak):
        return None
    score = clutter.clutter(page.ink, page.mask, page.peak, patches)
    is_grain = score > clutter.HOPELESS and page.peak < GRAIN_PEAK and patches < GRAIN_PATCHES
    return None if is_grain else page._replace(clutter=score, sheet=found.box if found else None)


def _on_corners_shade(grey: Pixels) -> Page:
    ink = cv2.LUT(grey, _distances(grey.item(0)))
    peak = highest(ink)
    return Page(ink, above(ink, FAINT * peak), peak)


def _within_rim(grey: Pixels, least: float) -> Page | None:
    """A screenshot of a canvas has a thin strip of its window round the drawing."""
    if min(grey.shape) < 2 * ROOMY:
        return None
    page = _on_corners_shade(inset(grey, RIM))
    if page.peak < least or not _is_drawing(page):
        return None
    height, width = page.ink.shape
    return page._replace(sheet=Box.of(RIM, RIM, width, height))


@functools.cache
def _distances(shade: int) -> Pixels:
    """A table of how far each grey level is from `shade`."""
    return np.abs(np.arange(256) - shade).astype(np.uint8)


def _is_drawing(page: Page) -> bool:
    """Whether the ground has the corner's shade throughout, with only strokes on it."""
    ink, mask = page.ink, page.mask
    box = Box.around(mask)
    if box.edges_touched(mask.shape):
        return False
    if mask.size < ROOMY**2:
        return True
    is_filled = cv2.countNonZero(mask) > SHEET_FILL * box.area
    if is_filled and min(box.width, box.height) > SHEET_SIDE * min(mask.shape):
        return False
    return cv2.countNonZero(above(ink, ROUNDING)) < ink.size / 2


def _from_uneven(grey: Pixels, least: float) -> Page | None:
    """From dark ink on a lighter ground."""
    ink = ground.flattened(grey)
    # Noise lifts the closing above the paper by about the same amount everywhere.
    (noise,) = quantiles(ink, NOISE_QUANTILE)
    ink = cv2.subtract(ink, np.full_like(ink, noise))
    if min(grey.shape) >= ROOMY:
        ink = ruling.erase(ink, noise)
    peak = highest(ink)
    if peak < least + min(OVER_NOISE * noise, 2 * LEAST_CONTRAST):
        return None
    floor = max(FAINT * peak, min(noise, peak / 2))
    return Page(ink, above(ink, floor), peak, uneven=True)
