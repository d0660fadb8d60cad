"""Telling a photograph of a scene from ink on a plain ground."""

import math

import cv2
import numpy as np

from inkpaw.images.decode import Pixels

SURELY_A_SCENE = 0.26  # of `patchiness`
# Of `clutter`. Above the first, a photo is the better guess. Above the second, there is no mark to read.
BUSY, HOPELESS = 0.25, 0.8


def patchiness(grey: Pixels) -> float:
    """The share of the picture in faint patches, wider than a line and narrower than a shadow."""
    thumbnail = cv2.resize(cv2.resize(grey, (128, 128)), (64, 64), interpolation=cv2.INTER_AREA)
    least, most, _, _ = cv2.minMaxLoc(thumbnail)

    def dark_patches(picture: Pixels) -> float:
        unlined = cv2.morphologyEx(picture, cv2.MORPH_CLOSE, square(3))
        depth = cv2.morphologyEx(unlined, cv2.MORPH_BLACKHAT, square(13))
        strokes = cv2.dilate((depth > 0.45 * (most - least)).view(np.uint8), square(5))
        return np.count_nonzero((depth > 0.04 * (most - least) + 4) & (strokes == 0)) / depth.size

    return min(dark_patches(thumbnail), dark_patches(255 - thumbnail))


def clutter(ink: Pixels, mask: Pixels, peak: float, patches: float) -> float:
    """High if what was lifted as ink has half-tones in many pieces, or is a shaded body and not a stroke."""
    half_tones = cv2.countNonZero(cv2.inRange(ink, 0.1 * peak, 0.6 * peak)) / ink.size
    if half_tones < 0.02:
        return 0
    outlines = len(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])
    score = half_tones * math.log(outlines or 1) + 2 * patches
    if score > HOPELESS:
        return score
    size = max(cv2.boundingRect(mask)[2:])
    core = cv2.erode(
        cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(size // 30 + 1)), square(size // 4 + 1), borderValue=0
    )
    body = (
        outlines > 2
        and size > 30
        and cv2.countNonZero(core) > 0
        and cv2.meanStdDev(ink, mask=cv2.erode(mask, square(3)))[1].item() > 0.07 * peak
    )
    return math.inf if body else score


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)
