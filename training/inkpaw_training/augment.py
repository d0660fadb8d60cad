"""Fresh distortions of prepared ink, as another hand or another pen would have made it."""

from collections.abc import Callable

import cv2
import numpy as np

from inkpaw.images.decode import Pixels
from inkpaw.images.ink import SIDE
from inkpaw.models.model import Floats

DROPPED = 1 / 8
_CHUNK = 64  # images stacked into one tall picture, which should stay in the cache
_PAD = 2
_CELL = SIDE + 2 * _PAD
_KNOTS = 5
_AXIS = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
_GRID = np.stack(np.meshgrid(_AXIS, _AXIS)).reshape(2, -1)
_BUMPS = np.exp(-0.5 * ((_AXIS - np.linspace(-12, 12, _KNOTS, dtype=np.float32)[:, None]) / 4) ** 2)
_WOBBLE = np.kron(_BUMPS, _BUMPS)  # (_KNOTS ** 2, 784): how far each knot pulls each pixel


def distorted_features(
    images: list[Pixels], features: Callable[[Pixels], Floats], rng: np.random.Generator, done: float
) -> Floats:
    """`done` runs from 0 to 1 over a training. Distortions fade, so that it ends on images like real ones."""
    pieces = (np.array(images[at : at + _CHUNK]) for at in range(0, len(images), _CHUNK))
    rows = np.concatenate([features(_distort(piece, rng, 1 - 0.8 * done**2)) for piece in pieces])
    # Dropout, which scikit-learn does not have.
    rows *= (rng.integers(256, size=rows.shape, dtype=np.uint8) >= 256 * DROPPED) / np.float32(1 - DROPPED)
    return rows


def _distort(images: Pixels, rng: np.random.Generator, strength: float) -> Pixels:
    """(n, SIDE, SIDE) uint8 in and out."""
    count = len(images)
    tall = np.pad(images, ((0, 0), (_PAD, _PAD), (_PAD, _PAD))).reshape(-1, _CELL).astype(np.float32)
    tall = _other_pen(tall, count, rng, strength)
    # Where each pixel is read from: an affine map plus a smooth wobble.
    turn = rng.normal(0, 0.08 * strength, (count, 1, 1)) * np.array([[0, 1], [-1, 0]])
    linear = np.eye(2) + turn + rng.normal(0, 0.05 * strength, (count, 2, 2))
    shift = rng.normal(0, 0.35 * strength, (count, 2, 1)) + (_CELL - 1) / 2
    source = linear.astype(np.float32) @ _GRID + shift.astype(np.float32)  # (count, 2, 784)
    knots = rng.normal(0, 0.7 * strength, (2 * count, _KNOTS**2)).astype(np.float32)
    source += (knots @ _WOBBLE).reshape(count, 2, -1)
    source.clip(0, _CELL - 1, out=source)
    source[:, 1] += np.arange(count, dtype=np.float32)[:, None] * _CELL
    moved = cv2.remap(tall, source[:, 0].reshape(-1, SIDE), source[:, 1].reshape(-1, SIDE), cv2.INTER_LINEAR)
    return cv2.convertScaleAbs(moved).reshape(count, SIDE, SIDE)


def _other_pen(tall: Pixels, count: int, rng: np.random.Generator, strength: float) -> Pixels:
    """Thicker or thinner, softer or harder, and with uneven pressure along the stroke."""

    changed = rng.random((count, 1)) < strength

    def each(low: float, high: float, share: float) -> Pixels:
        return (rng.uniform(low, high, (count, 1)) * (rng.random((count, 1)) < share) * changed).astype(
            np.float32
        )

    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    ink, thick, thin, soft = (
        image.reshape(count, -1)
        for image in (
            tall,
            cv2.dilate(tall, cross),
            cv2.erode(tall, cross),
            cv2.GaussianBlur(tall, (0, 0), 1),
        )
    )
    width = each(-0.8, 1, 0.6)
    ink = (
        ink
        + width.clip(0) * (thick - ink)
        - width.clip(None, 0) * (thin - ink)
        + each(-0.8, 1, 0.5) * (soft - ink)
    )
    pressure = cv2.resize(rng.random((count * 6, 6), np.float32), (_CELL, count * _CELL)).reshape(count, -1)
    ink *= 1 - each(0, 0.9, 0.25) * pressure
    ink *= (255 + each(0, 100, 0.5)) / ink.max(axis=1, keepdims=True).clip(1)
    return np.asarray(ink.clip(0, 255)).reshape(-1, _CELL)
