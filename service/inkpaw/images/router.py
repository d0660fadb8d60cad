"""Telling ink from a photo, by a small network on a thumbnail. tools/train_router.py fits it."""

import functools
import math
from pathlib import Path

import cv2
import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images.grey import histogram, square, thumbnail

WEIGHTS = Path(__file__).with_name("router.npz")
SIDE = 64
BODY = 21  # pixels of the thumbnail: wider than any stroke
# From a difference in grey levels to its bin. Each is about twice as wide as the last.
_BINS = np.searchsorted([0, 1, 3, 6, 12, 24, 48, 96], np.arange(256)).astype(np.uint8)
_BIN_COUNT = int(_BINS.max()) + 1
_TO_BINS = np.eye(_BIN_COUNT, dtype=np.float32)[_BINS] / SIDE**2  # (256, bins)
_SMALL, _LARGE = square(3), square(9)


def photo_chance(pixels: Pixels) -> float:
    """The probability that this is a photo of things, and not something written or drawn on a ground."""
    weights = _weights()
    hidden = np.maximum(features(pixels) @ weights["first"] + weights["first_bias"], 0)
    logit = float(hidden @ weights["second"] + weights["second_bias"])
    return (1 + math.tanh(logit / 2)) / 2  # the logistic function, in a form that cannot overflow


def features(pixels: Pixels) -> Floats:
    """How much of the picture differs how far from its surroundings, in several senses."""
    small = thumbnail(pixels, SIDE)
    if small.ndim == 2:
        grey, colour = small, np.zeros_like(small)
    else:
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        # Only changes of tint count, so that yellow paper is as plain as white.
        tint = cv2.absdiff(cv2.extractChannel(small, 0), cv2.extractChannel(small, 2))
        colour = cv2.morphologyEx(tint, cv2.MORPH_GRADIENT, _LARGE)
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _LARGE)
    opened = cv2.morphologyEx(grey, cv2.MORPH_OPEN, _LARGE)
    views = (
        cv2.absdiff(grey, cv2.blur(grey, (3, 3))),  # grain
        cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SMALL),  # edges
        cv2.subtract(closed, grey),  # dark strokes
        cv2.subtract(grey, opened),  # light strokes
        cv2.morphologyEx(closed, cv2.MORPH_GRADIENT, _SMALL),  # what is left without the dark ones
        cv2.morphologyEx(opened, cv2.MORPH_GRADIENT, _SMALL),
        cv2.absdiff(closed, cv2.blur(closed, (BODY, BODY))),  # bodies
        colour,
    )
    counts = np.array([histogram(view) for view in views])
    return np.asarray(np.sqrt(counts @ _TO_BINS).ravel())


@functools.cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS) as stored:
        return dict(stored)
