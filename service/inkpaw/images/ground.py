"""Telling ink from a ground that is unevenly lit. Except in `ink_is_dark`, the ink is the darker one."""

import cv2
import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images.grey import border, closed, highest, odd

LEAST_CONTRAST = 12  # grey levels
ROOMY = 40  # pixels. A smaller image has no room for shadows, ruling or a table beside its mark
LIGHT_FLOOR = 0.25  # of the brightest ground, added to all of it, lest dark areas amplify noise

# The windows that ink is looked for in, as the parts that they divide the image's longer side into.
NARROW, MEDIUM, WIDEST = 10, 5, 2
AS_DARK = 0.8  # of what a window found. What it missed counts if it is this dark
MOST_MISSED = 0.05  # of what it found
PLAIN_INK, PLAIN_INK_SHARE = 40, 0.6  # grey levels, and of the strongest ink. Fading light reaches neither

# A picture of two flat tones.
BARE = 3  # grey levels under the lightest
SOLID = 0.7  # of the contrast
LEAST_BARE = 0.3  # of the picture

OPAQUE = 0.85  # of the light. A shadow takes away less
NARROW_CROP = 0.6  # one side over the other

# Which of the two is the ground.
EXTREME = 0.2  # of the contrast, next to the darkest or the lightest shade
DOMINANT = 0.75  # of the picture. An extreme that covers this much is the ground
TWO_TONED = 0.8  # of the picture in the two extremes, past which the local median tells nothing
ONE_SIDED = 0.6  # of all that stands out from the local median


def below_ground(grey: Pixels, window: int, continued: bool = False) -> Pixels:
    """How much darker each pixel is than its ground, as a ratio, which a shadow leaves unchanged.

    Light that fades towards the border looks like ink there, unless the border is `continued` outwards.
    """
    height, width = grey.shape
    pad = window // 2 if continued else 0
    padded = cv2.copyMakeBorder(grey, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    ground = closed(padded, odd(window))[pad : pad + height, pad : pad + width]
    lit = highest(ground)
    light = cv2.convertScaleAbs(ground, alpha=1 - LIGHT_FLOOR, beta=LIGHT_FLOOR * lit)
    return cv2.divide(cv2.subtract(ground, grey), light, scale=lit)


def flattened(grey: Pixels) -> Pixels:
    """The ink alone. Closing wipes out what is narrower than its window, and keeps the edges of shadows.

    So the best window is the narrowest that misses nothing as dark as what it finds.
    """
    under_lightest = int(highest(grey)) - grey
    if _has_two_flat_tones(under_lightest):
        return under_lightest
    side = max(grey.shape)
    if min(grey.shape) >= ROOMY:
        widest = below_ground(grey, side // WIDEST, continued=True)
        for window in (side // NARROW, side // MEDIUM):
            ink = below_ground(grey, window, continued=True)
            if _misses_nothing(ink, widest):
                return _with_strokes_at_border(ink, below_ground(grey, window))
    return below_ground(grey, side // WIDEST)


def _has_two_flat_tones(ink: Pixels) -> bool:
    bare = np.count_nonzero(ink < BARE)
    solid = np.count_nonzero(ink > SOLID * highest(ink))
    half_tones = ink.size - bare - solid
    return bool(bare > LEAST_BARE * ink.size and half_tones < solid)


def _misses_nothing(ink: Pixels, widest: Pixels) -> bool:
    found = widest[ink > highest(ink) / 2]
    missed = cv2.subtract(widest, ink) > max(LEAST_CONTRAST, AS_DARK * found.max(initial=0))
    return bool(np.count_nonzero(missed) <= MOST_MISSED * len(found))


def _with_strokes_at_border(ink: Pixels, bounded: Pixels) -> Pixels:
    """Continuing the border also hides a stroke that touches it: bring back what is plainly ink."""
    least = max(PLAIN_INK, PLAIN_INK_SHARE * highest(ink))
    _, plain = cv2.threshold(bounded, least, 0, cv2.THRESH_TOZERO)
    return cv2.max(ink, plain)


def is_shadow(grey: Pixels, peak: float) -> bool:
    """Even a fat stroke has ends and bends that a narrow window finds. A shadow has only a long edge."""
    short, long = sorted(grey.shape)
    may_be_a_fat_one = short < max(2 * ROOMY, NARROW_CROP * long)
    if may_be_a_fat_one or peak > OPAQUE * highest(grey):
        return False
    return highest(below_ground(grey, long // NARROW, continued=True)) < peak / 2


def ink_is_dark(grey: Pixels) -> bool:
    darkest, lightest, _, _ = cv2.minMaxLoc(grey)
    dark = np.count_nonzero(grey < (1 - EXTREME) * darkest + EXTREME * lightest) / grey.size
    light = np.count_nonzero(grey > EXTREME * darkest + (1 - EXTREME) * lightest) / grey.size
    if max(dark, light) > DOMINANT:
        return bool(light > dark)
    if min(grey.shape) >= ROOMY and dark + light < TWO_TONED:
        weights = standing_out(grey, max(grey.shape) // MEDIUM)
        if abs(weights.sum()) > ONE_SIDED * np.abs(weights).sum():
            return bool(weights.sum() < 0)
    # Thick strokes, cropped tight: the ground is what the border, and above all its corners, mostly shows.
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    return bool(border(grey).mean() + corners.mean() > darkest + lightest)


def standing_out(grey: Pixels, window: int) -> Floats:
    """The cube of each pixel's excess over the local median.

    Strokes stand out on one side only. Shadows, tables and frames hardly do.
    """
    excess = grey.astype(np.float32) - cv2.medianBlur(grey, odd(window))
    return np.asarray(excess * excess * excess)
