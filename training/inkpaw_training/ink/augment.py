"""Fresh distortions of prepared ink, as another hand or another pen would have made it."""

from collections.abc import Callable
from itertools import batched
from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Floats, Pixels
from inkpaw.images.redraw import SIDE


class Change(NamedTuple):
    least: float
    most: float
    share: float  # of the images, that get it


DROPPED = 1 / 8  # of the features
FADING = 0.8  # of the distortions' strength, that is gone by the end
# Standard deviations.
TURN, STRETCH = 0.08, 0.05  # radians, and shares of a length
SHIFT, WOBBLE = 0.35, 0.7  # pixels
# The first two are shares of a pixel's dilation or blur. Below 0 they thin and sharpen.
WIDTH = Change(-0.8, 1, share=0.6)
SOFTNESS = Change(-0.8, 1, share=0.5)
UNEVENNESS = Change(0, 0.9, share=0.25)  # of the ink, that the lightest pressure leaves out
SATURATION = Change(0, 100, share=0.5)  # grey levels past white
PRESSURE_PATCHES = 6  # along each side

_CHUNK = 64  # images stacked into one tall picture, which should stay in the cache
_PAD = 2
_CELL = SIDE + 2 * _PAD
_KNOTS, _KNOT_WIDTH = 5, 4  # along each side, and in pixels
_AXIS = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
_GRID = np.stack(np.meshgrid(_AXIS, _AXIS)).reshape(2, -1)
_KNOT_PLACES = np.linspace(_PAD - SIDE / 2, SIDE / 2 - _PAD, _KNOTS, dtype=np.float32)
_BUMPS = np.exp(-0.5 * ((_AXIS - _KNOT_PLACES[:, None]) / _KNOT_WIDTH) ** 2)
_PULL = np.kron(_BUMPS, _BUMPS)  # (_KNOTS ** 2, 784): how far each knot pulls each pixel


def distorted_features(
    images: list[Pixels], features: Callable[[Pixels], Floats], rng: np.random.Generator, done: float
) -> Floats:
    """`done` runs from 0 to 1 over a training. Distortions fade, so that it ends on images like real ones."""
    strength = 1 - FADING * done**2
    pieces = map(np.array, batched(images, _CHUNK, strict=False))
    rows = np.concatenate([features(_distort(piece, rng, strength)) for piece in pieces])
    # Dropout, which scikit-learn does not have.
    is_kept = rng.integers(256, size=rows.shape, dtype=np.uint8) >= 256 * DROPPED
    rows *= is_kept / np.float32(1 - DROPPED)
    return rows


def _distort(images: Pixels, rng: np.random.Generator, strength: float) -> Pixels:
    """(n, SIDE, SIDE) uint8 in and out."""
    count = len(images)
    tall = np.pad(images, ((0, 0), (_PAD, _PAD), (_PAD, _PAD))).reshape(-1, _CELL).astype(np.float32)
    tall = _other_pen(tall, count, rng, strength)
    # Where each pixel is read from: an affine map plus a smooth wobble.
    turn = rng.normal(0, TURN * strength, (count, 1, 1)) * np.array([[0, 1], [-1, 0]])
    linear = np.eye(2) + turn + rng.normal(0, STRETCH * strength, (count, 2, 2))
    shift = rng.normal(0, SHIFT * strength, (count, 2, 1)) + (_CELL - 1) / 2
    source = linear.astype(np.float32) @ _GRID + shift.astype(np.float32)  # (count, 2, 784)
    knots = rng.normal(0, WOBBLE * strength, (2 * count, _KNOTS**2)).astype(np.float32)
    source += (knots @ _PULL).reshape(count, 2, -1)
    source.clip(0, _CELL - 1, out=source)
    source[:, 1] += np.arange(count, dtype=np.float32)[:, None] * _CELL
    moved = cv2.remap(tall, source[:, 0].reshape(-1, SIDE), source[:, 1].reshape(-1, SIDE), cv2.INTER_LINEAR)
    return cv2.convertScaleAbs(moved).reshape(count, SIDE, SIDE)


def _other_pen(tall: Pixels, count: int, rng: np.random.Generator, strength: float) -> Pixels:
    """Thicker or thinner, softer or harder, and with uneven pressure along the stroke."""
    is_changed = rng.random((count, 1)) < strength

    def drawn(change: Change) -> Floats:
        amounts = rng.uniform(change.least, change.most, (count, 1))
        is_chosen = rng.random((count, 1)) < change.share
        return (amounts * is_chosen * is_changed).astype(np.float32)

    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    ink = tall.reshape(count, -1)
    thicker = cv2.dilate(tall, cross).reshape(count, -1) - ink
    thinner = cv2.erode(tall, cross).reshape(count, -1) - ink
    softer = cv2.GaussianBlur(tall, (0, 0), 1).reshape(count, -1) - ink
    width = drawn(WIDTH)
    ink = ink + width.clip(0) * thicker - width.clip(None, 0) * thinner + drawn(SOFTNESS) * softer
    patches = rng.random((count * PRESSURE_PATCHES, PRESSURE_PATCHES), np.float32)
    lightness = cv2.resize(patches, (_CELL, count * _CELL)).reshape(count, -1)
    ink *= 1 - drawn(UNEVENNESS) * lightness
    ink *= (255 + drawn(SATURATION)) / ink.max(axis=1, keepdims=True).clip(1)
    return np.asarray(ink.clip(0, 255)).reshape(-1, _CELL)
