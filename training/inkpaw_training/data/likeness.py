"""Telling from thumbnails that one picture is a copy of another: saved again, resized, mirrored or turned.

A rough comparison with every picture gives a few suspects. Each is then compared in detail, at every turn and
zoom. A copy must also stand out among the suspects, since many 1s or many bottles on white all look alike.
"""

import functools
from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from inkpaw.arrays import Floats, Indices, Pixels
from inkpaw.images.grey import to_grey

SIDE = 32
SAME = 0.998  # the correlation of two thumbnails that differ only in how they were saved
SUSPECTS = 16
ROUGHLY_ALIKE, ALIKE = 0.75, 0.88  # correlations, in the rough and the detailed comparison
STANDS_OUT = 0.25  # a copy differs at most this share as much as the last suspect does
RADIUS = 11  # of the disc that is compared. It stays inside the thumbnail at any zoom
ROUGH_TURNS, ROUGH_ZOOMS = (-16, 0, 16), (0.8, 1, 1.25)  # degrees, and factors
ROUGH_STEP = 3  # pixels between the points of the rough comparison
TURNS, ZOOMS = tuple(range(-24, 25, 4)), tuple(1.075**step for step in range(-4, 5))
GRAIN_BLUR, OUTLINE_BLUR, SHADE_BLUR = 0.8, 1.8, 2.5  # pixels
FLAT = np.float32(1e-3)  # a view of one shade has no length to divide by
_BLOCK_CELLS = 8_000_000  # comparisons in memory at a time


def thumbnail(pixels: Pixels) -> Pixels:
    """(SIDE, SIDE) grey, of the middle square: squeezing would make a turn something else."""
    height, width = pixels.shape[:2]
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    square = to_grey(pixels[top : top + side, left : left + side])
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def same(thumbnails: Sequence[Pixels]) -> Iterator[tuple[int, int]]:
    """Pairs that show one picture, upright and unmirrored."""
    rows = _unit(
        np.array([cv2.pyrDown(each) for each in thumbnails], np.float32).reshape(len(thumbnails), -1)
    )
    for block in _blocks(len(rows), len(rows)):
        for row, other in np.argwhere(rows[block] @ rows.T > SAME).tolist():
            if block[row] < other:
                yield int(block[row]), other


def copies(asked: Sequence[Pixels], among: Sequence[Pixels]) -> Iterator[tuple[int, int]]:
    """Pairs of an index into `asked` and one into `among`. A picture that is in both is its own copy."""
    if not len(asked) or not len(among):
        return
    detail = functools.cache(lambda row: _views(_detail(among[row]), (0,), (1,), 1)[0])
    for row, suspects in _suspects(asked, among):
        views = _views(_detail(asked[row]), TURNS, ZOOMS, 1)
        likeness = (views @ np.array([detail(each) for each in suspects.tolist()]).T).max(axis=0)
        usual = likeness.min() if len(suspects) == SUSPECTS else 0
        is_copy = (likeness > ALIKE) & (1 - likeness < STANDS_OUT * (1 - usual))
        yield from ((row, other) for other in suspects[is_copy | (likeness > SAME)].tolist())


def _suspects(asked: Sequence[Pixels], among: Sequence[Pixels]) -> Iterator[tuple[int, Indices]]:
    plain = _unit(np.array(among).reshape(len(among), -1) @ _plain_outline())
    count = min(SUSPECTS, len(among))
    for block in _blocks(len(asked), len(among)):
        views = np.array(
            [_views(_outline(asked[row]), ROUGH_TURNS, ROUGH_ZOOMS, ROUGH_STEP) for row in block]
        )
        likeness = functools.reduce(np.maximum, (view @ plain.T for view in views.swapaxes(0, 1)))
        nearest = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
        for row, own, suspects in zip(block.tolist(), likeness, nearest, strict=True):
            is_itself = np.array([among[each] is asked[row] for each in suspects])
            if (own[suspects[~is_itself]] > ROUGHLY_ALIKE).any():
                yield row, suspects


@functools.cache
def _plain_outline() -> Floats:
    """(SIDE * SIDE, points): blurring and sampling as one matrix, for all thumbnails at once."""
    across, down = _points((0,), (1,), ROUGH_STEP)
    dots = np.eye(SIDE * SIDE, dtype=np.uint8).reshape(-1, SIDE, SIDE)
    return np.array([cv2.remap(_outline(dot), across, down, cv2.INTER_LINEAR)[0] for dot in dots])


def _outline(image: Pixels) -> Floats:
    grey = image.astype(np.float32)
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), OUTLINE_BLUR), np.float32)


def _detail(image: Pixels) -> Floats:
    """Without the broad light and shade, which photos from one table top share."""
    grey = image.astype(np.float32)
    fine, broad = (cv2.GaussianBlur(grey, (0, 0), blur) for blur in (GRAIN_BLUR, SHADE_BLUR))
    return np.asarray(fine - broad, np.float32)


def _views(image: Floats, turns: tuple[float, ...], zooms: tuple[float, ...], step: int) -> Floats:
    """(views, points), each of length 1: the disc at each turn and zoom, then the same mirrored."""
    return _unit(np.asarray(cv2.remap(image, *_points(turns, zooms, step), cv2.INTER_LINEAR), np.float32))


@functools.cache
def _points(turns: tuple[float, ...], zooms: tuple[float, ...], step: int) -> tuple[Floats, Floats]:
    axis = np.arange(-(RADIUS // step) * step, RADIUS + 1, step)
    grid = (axis + 1j * axis[:, None]).ravel()
    disc = grid[np.abs(grid) <= RADIUS]
    views = [
        points * zoom * np.exp(1j * np.radians(turn))
        for points, turn, zoom in product((disc, -disc.conj()), turns, zooms)
    ]
    middle = (SIDE - 1) / 2
    return (np.real(views) + middle).astype(np.float32), (np.imag(views) + middle).astype(np.float32)


def _unit(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))  # without a copy of all the squares
    return np.asarray(rows / (lengths[:, None] + FLAT))


def _blocks(count: int, others: int) -> list[Indices]:
    return np.array_split(np.arange(count), 1 + count * others // _BLOCK_CELLS)
