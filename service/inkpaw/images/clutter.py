"""Telling a photograph of a scene from ink on a plain ground."""

import math

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.boxes import Box
from inkpaw.images.grey import closed, contrast, square, thumbnail

SURELY_A_SCENE = 0.26  # of `patchiness`
HOPELESS = 0.8  # of `clutter`. Above it there is no mark to read

# Patches, in a thumbnail's pixels.
THUMBNAIL = 64
LINE_WIDTH, SHADOW_WIDTH = 3, 13
STROKE_HALO = 5  # the soft surround of a stroke is no patch
STROKE_DEPTH = 0.45  # of the contrast
PATCH_DEPTH, NOISE = 0.04, 4  # of the contrast, and grey levels beyond that
PATCH_WEIGHT = 2  # against half-tones

HALF_TONES = 0.1, 0.6  # of the strongest ink
STROKE_EDGES = 0.02  # of the picture. Strokes alone leave this many half-tones

# A shaded body, such as an animal on a white ground.
SMALLEST_BODY = 30  # pixels
GAP, GIRTH = 30, 4  # the parts of its size that a gap is under, and its thickest place over
SHADING = 0.07  # the deviation of its inside, over the strongest ink


def patchiness(grey: Pixels) -> float:
    """The share of the picture in faint patches, wider than a line and narrower than a shadow."""
    small = thumbnail(grey, THUMBNAIL)
    return min(_dark_patches(small), _dark_patches(255 - small))


def _dark_patches(grey: Pixels) -> float:
    span = contrast(grey)
    depth = cv2.morphologyEx(closed(grey, LINE_WIDTH), cv2.MORPH_BLACKHAT, square(SHADOW_WIDTH))
    strokes = cv2.dilate((depth > STROKE_DEPTH * span).view(np.uint8), square(STROKE_HALO))
    patches = (depth > PATCH_DEPTH * span + NOISE) & (strokes == 0)
    return float(np.count_nonzero(patches) / patches.size)


def clutter(ink: Pixels, mask: Pixels, peak: float, patches: float) -> float:
    """High if what was lifted as ink has half-tones in many pieces, or is a shaded body and not a stroke."""
    faintest, strongest = HALF_TONES
    half_tones = cv2.countNonZero(cv2.inRange(ink, faintest * peak, strongest * peak)) / ink.size
    if half_tones < STROKE_EDGES:
        return 0
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    score = half_tones * math.log(len(outlines) or 1) + PATCH_WEIGHT * patches
    is_ragged = len(outlines) > 2  # a blot or a fat 0 has no more
    if score <= HOPELESS and is_ragged and _is_body(ink, mask, peak):
        return math.inf
    return score


def _is_body(ink: Pixels, mask: Pixels, peak: float) -> bool:
    size = Box.around(mask).size
    if size <= SMALLEST_BODY:
        return False
    core = cv2.erode(closed(mask, size // GAP + 1), square(size // GIRTH + 1), borderValue=0)
    if not cv2.countNonZero(core):
        return False
    _, deviation = cv2.meanStdDev(ink, mask=cv2.erode(mask, square(3)))
    return bool(deviation.item() > SHADING * peak)
