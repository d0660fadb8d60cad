"""Lifting ink off its ground, whatever their colours, the light and the ruling."""

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.images import clutter, ruling
from inkpaw.images.clutter import square
from inkpaw.images.decode import Pixels

FAINT = 0.25  # what is weaker than this share of the strongest ink is ground
LEAST_CONTRAST = 12  # grey levels
ROOMY = 40  # a smaller image has no room for shadows, ruling or a table beside its mark


class Page(NamedTuple):
    ink: Pixels  # (height, width): 0 on the ground, higher where there is more ink
    mask: Pixels  # non-zero where the ink is not FAINT
    peak: float
    uneven: bool  # whether the ground had to be flattened
    clutter: float  # how much this looks like a photograph of things, and not like ink
    origin: tuple[int, int] = (0, 0)  # the top and left of `ink` in the image


def lift_flat(grey: Pixels) -> Pixels | None:
    """The levelled ink of a small image, if its corners show that the ground is one flat shade."""
    darkest, lightest, _, _ = cv2.minMaxLoc(grey)
    slack = 0.1 * (lightest - darkest)
    if lightest - darkest < LEAST_CONTRAST:
        return None
    _, second, third, _ = sorted((grey.item(0), grey.item(0, -1), grey.item(-1, 0), grey.item(-1)))
    # Three corners settle it. A tight crop may leave only two, and then they must be pure black or white.
    if third <= darkest + slack or (second == 0 and third < lightest - slack):
        return cv2.LUT(grey, levels(darkest, lightest))
    if second >= lightest - slack or (third == 255 and second > darkest + slack):
        return cv2.LUT(grey, levels(lightest, darkest))
    return None


@functools.lru_cache(maxsize=1024)
def levels(ground: float, core: float) -> Pixels:
    """A table that sends the ground, and its grain, to 0 and the strongest ink to 255."""
    return np.interp((np.arange(256) - ground) / (core - ground), (0.08, 1), (0, 255)).astype(np.uint8)


def lift(grey: Pixels, shrunk: int) -> Page | None:
    """None for a blank page. `shrunk` is the factor by which averaging has already thinned a hairline."""
    least = max(3, LEAST_CONTRAST / shrunk)
    corner = grey.item(0)
    ink = cv2.LUT(grey, _distances(corner))
    peak = cv2.minMaxLoc(ink)[1]
    if peak < least:
        return None
    # The usual drawing: everything near the border has the corner's shade.
    _, mask = cv2.threshold(ink, FAINT * peak, 255, cv2.THRESH_BINARY)
    left, top, width, height = cv2.boundingRect(mask)
    inside = left and top and left + width < grey.shape[1] and top + height < grey.shape[0]
    if inside and (grey.size < ROOMY**2 or _is_drawing(ink, mask, width, height)):
        return Page(ink, mask, peak, False, clutter.clutter(ink, mask, peak, 0))
    sheet = _sheet(grey)
    paper, origin = (grey, (0, 0)) if sheet is None else _alone(grey, sheet)
    patches = clutter.patchiness(paper)
    if patches > clutter.SURELY_A_SCENE:
        return Page(ink, mask, peak, False, math.inf)
    if sheet is None and not _ink_is_dark(paper):
        paper = 255 - paper
    lifted = _lift_from_uneven(paper, least)
    if lifted is None or _is_shadow(paper, lifted[2]):
        return None
    page = Page(*lifted, True, clutter.clutter(*lifted, patches), origin)
    # Faint half-tones everywhere, and no patches, are the grain of a blank page.
    grain = page.clutter > clutter.HOPELESS and page.peak < 2.5 * LEAST_CONTRAST and patches < 0.1
    return None if grain else page


@functools.cache
def _distances(shade: int) -> Pixels:
    return np.abs(np.arange(256) - shade).astype(np.uint8)


def _is_drawing(ink: Pixels, mask: Pixels, width: int, height: int) -> bool:
    """Not a sheet on a table or a page in a frame, and with no shading left around the strokes."""
    sheet = cv2.countNonZero(mask) > 0.6 * width * height and min(width, height) > 0.3 * min(mask.shape)
    return not sheet and cv2.countNonZero(cv2.threshold(ink, 2, 1, cv2.THRESH_BINARY)[1]) < 0.5 * ink.size


def to_grey(rgb: Pixels) -> Pixels:
    if rgb.ndim == 2:
        return rgb
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if _range(grey) > 100 or 2 * _range(grey) >= max(map(_range, cv2.split(rgb))):
        return grey
    # Yellow on white, red on green: the colours differ far more than their brightness does.
    ground = np.median(_border(rgb), axis=0)
    return np.asarray(255 - cv2.absdiff(rgb, np.full_like(rgb, ground)).max(axis=2))


def _range(channel: Pixels) -> float:
    least, most, _, _ = cv2.minMaxLoc(channel)
    return float(most - least)


def _border(pixels: Pixels) -> Pixels:
    return np.concatenate((pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def _lift_from_uneven(grey: Pixels, least: float) -> tuple[Pixels, Pixels, float] | None:
    """The ink, mask and peak of a Page, from dark ink on a lighter ground."""
    ink = _flattened(grey)
    # Noise lifts the closing above the paper by about the same amount everywhere.
    noise = int(cv2.calcHist([ink], [0], None, [256], [0, 256]).cumsum().searchsorted(0.25 * ink.size))
    ink = cv2.subtract(ink, np.full_like(ink, noise))
    if min(grey.shape) >= ROOMY:
        ink = ruling.erase(ink, noise)
    peak = cv2.minMaxLoc(ink)[1]
    if peak < least + min(3 * noise, 2 * LEAST_CONTRAST):
        return None
    _, mask = cv2.threshold(ink, max(FAINT * peak, min(noise, peak / 2)), 255, cv2.THRESH_BINARY)
    return ink, mask, peak


def _is_shadow(grey: Pixels, peak: float) -> bool:
    """Even a fat stroke has ends and bends that a narrow window finds. A shadow has only a long edge."""
    # A shadow lets light through, and a small or narrow picture may be the crop of a fat 1.
    if peak > 0.85 * grey.max() or min(grey.shape) < max(2 * ROOMY, 0.6 * max(grey.shape)):
        return False
    return bool(_below_ground(grey, max(grey.shape) // 10, continued=True).max() < 0.5 * peak)


def _flattened(grey: Pixels) -> Pixels:
    """Closing wipes out whatever dark is narrower than its window, and keeps the edges of shadows.

    So the best window is the narrowest that misses nothing as dark as what it finds.
    """
    darkest, lightest, _, _ = cv2.minMaxLoc(grey)
    ink = int(lightest) - grey
    bare, solid = np.count_nonzero(ink < 3), np.count_nonzero(ink > 0.7 * (lightest - darkest))
    if bare > 0.3 * ink.size and bare + 2 * solid > ink.size:  # two flat tones need no flattening
        return ink
    side = max(grey.shape)
    if min(grey.shape) >= ROOMY:
        widest = _below_ground(grey, side // 2, continued=True)
        for window in (side // 10, side // 5):
            ink = _below_ground(grey, window, continued=True)
            peak = cv2.minMaxLoc(ink)[1]
            found = widest[ink > 0.5 * peak]
            missed = cv2.subtract(widest, ink) > max(LEAST_CONTRAST, 0.8 * found.max(initial=0))
            if np.count_nonzero(missed) <= 0.05 * len(found):
                # Continuing the border also hides a stroke that touches it: bring back what is plainly ink.
                bounded = _below_ground(grey, window)
                return cv2.max(ink, cv2.threshold(bounded, max(40, 0.6 * peak), 0, cv2.THRESH_TOZERO)[1])
    return _below_ground(grey, side // 2)


def _sheet(grey: Pixels) -> Pixels | None:
    """The mask of a sheet of paper that lies on something darker, if there is one."""
    if min(grey.shape) < ROOMY:
        return None
    _, light = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    if np.count_nonzero(_border(light)) > 0.35 * 2 * sum(grey.shape):
        return None
    outlines, _ = cv2.findContours(light, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))
    _, sides, _ = cv2.minAreaRect(hull)
    area = cv2.contourArea(hull)
    if min(sides) < max(0.25 * min(grey.shape), 0.45 * max(sides)) or area < 0.85 * sides[0] * sides[1]:
        return None
    mask = cv2.fillConvexPoly(np.zeros_like(grey), hull, 255)
    # The bright middle of a vignette has the shape, but no edge, unless it borrows one from the ruling.
    unlined = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, square(5))
    outline = cv2.polylines(np.zeros_like(grey), [hull], True, 255)
    step = cv2.mean(cv2.morphologyEx(unlined, cv2.MORPH_GRADIENT, square(5)), outline)[0]
    return mask if step > 25 and cv2.countNonZero(cv2.bitwise_and(light, mask)) > 0.8 * area else None


def _alone(grey: Pixels, sheet: Pixels) -> tuple[Pixels, tuple[int, int]]:
    """The sheet without its edges, and paper in place of the table."""
    inner = cv2.erode(sheet, square(5))
    left, top, width, height = cv2.boundingRect(inner)
    paper = cv2.dilate(grey & inner, square(max(width, height) // 2 + 1))
    return np.where(inner, grey, paper)[top : top + height, left : left + width], (top, left)


def _below_ground(grey: Pixels, window: int, continued: bool = False) -> Pixels:
    """How much darker each pixel is than its ground, as a ratio, which a shadow leaves unchanged.

    Light that fades towards the border looks like ink there, unless the border is `continued` outwards.
    """
    pad = window // 2 * continued
    padded = cv2.copyMakeBorder(grey, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, square(window | 1))
    ground = closed[pad : pad + grey.shape[0], pad : pad + grey.shape[1]]
    lit = cv2.minMaxLoc(ground)[1]
    light = cv2.convertScaleAbs(ground, alpha=0.75, beta=0.25 * lit)  # a floor, lest dark areas amplify noise
    return cv2.divide(cv2.subtract(ground, grey), light, scale=lit)


def _ink_is_dark(grey: Pixels) -> bool:
    least, most, _, _ = cv2.minMaxLoc(grey)
    dark, light = (grey < 0.8 * least + 0.2 * most).mean(), (grey > 0.2 * least + 0.8 * most).mean()
    if max(dark, light) > 0.75:
        return bool(light > dark)
    if min(grey.shape) >= ROOMY and dark + light < 0.8:
        # Strokes stand out from the local median on one side only; shadows, tables and frames hardly do.
        excess = grey.astype(np.float32) - cv2.medianBlur(grey, max(grey.shape) // 5 | 1)
        cubes = excess * excess * excess
        if abs(cubes.sum()) > 0.6 * np.abs(cubes).sum():
            return bool(cubes.sum() < 0)
    # Thick strokes, cropped tight: the ground is what the border, and above all its corners, mostly shows.
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    return bool(_border(grey).mean() + corners.mean() > least + most)
