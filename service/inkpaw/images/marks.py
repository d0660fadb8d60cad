"""Telling the mark that was meant from specks, frames and its neighbours."""

from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.images.clutter import square
from inkpaw.images.decode import Pixels
from inkpaw.images.paper import Page, levels

# What can be odd about an image. A model declines those that its training images did not show.
SCENE, SEVERAL = "scene", "several"


class Mark(NamedTuple):
    ink: Pixels  # cropped to the mark, with its strongest ink at 255
    top: int
    left: int
    oddity: str

    @property
    def size(self) -> int:
        return int(max(self.ink.shape))


class Piece(NamedTuple):
    """Connected ink. `right` and `bottom` lie just outside it."""

    label: int
    left: int
    top: int
    right: int
    bottom: int
    mass: float

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def size(self) -> int:
        return max(self.right - self.left, self.height)

    def gap(self, other: "Piece") -> int:
        return max(
            self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom
        )

    def joined(self, other: "Piece") -> "Piece":
        corner = min(self.left, other.left), min(self.top, other.top)
        far = max(self.right, other.right), max(self.bottom, other.bottom)
        return Piece(self.label, *corner, *far, self.mass + other.mass)


def choose(page: Page, most_clutter: float) -> Mark | None:
    """None if there is nothing but specks and marks along the edges."""
    ink, mask, peak, oddity = page.ink, page.mask, page.peak, ""
    if page.clutter > most_clutter:
        return Mark(ink, 0, 0, SCENE)
    if page.uneven or cv2.connectedComponents(mask)[0] > 2:
        mask, oddity = select(page)
        peak = cv2.minMaxLoc(ink, mask)[1]
        ink = cv2.bitwise_and(ink, mask)
    left, top, width, height = cv2.boundingRect(mask)
    if max(width, height) < 4:
        return None
    crop = cv2.LUT(
        ink[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1], levels(0, peak)
    )
    return Mark(crop, page.origin[0] + top, page.origin[1] + left, oddity)


def pen_width(strokes: Pixels) -> float:
    """Twice the area over the outline's length."""
    solid = strokes.view(np.uint8)
    outlines, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return 2 * cv2.countNonZero(solid) / max(1.0, sum(cv2.arcLength(outline, True) for outline in outlines))


def select(page: Page) -> tuple[Pixels, str]:
    """The mask of the mark, and what is odd about the rest."""
    shape = page.mask.shape
    # A dry pen or chalk leaves crumbs: close small gaps before looking for pieces.
    bridge = max(shape) // 100 + 1
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(page.mask, square(bridge)))
    inked = page.mask > 0
    masses = np.bincount(labels[inked], page.ink[inked], count)
    heaviest = [label for label in np.argsort(-masses)[:60].tolist() if label and masses[label]]
    pieces = [
        Piece(label, x, y, x + width, y + height, masses[label])
        for label, (x, y, width, height, _) in zip(heaviest, boxes[heaviest].tolist(), strict=True)
    ]
    pieces = [piece for piece in pieces if not _is_surround(piece, pieces, labels, shape)]
    if not pieces:
        return np.zeros_like(page.mask), ""
    main = max(
        pieces, key=lambda p: (p.height + p.size / 4) * p.mass**0.3 * (0.3 if _at_edge(p, shape) else 1)
    )
    group, whole = [main], main
    others = [piece for piece in pieces if piece is not main]
    while near := [piece for piece in others if _is_part(piece, whole, shape)]:
        for piece in near:
            whole = whole.joined(piece)
            others.remove(piece)
        group += near
    chosen = np.zeros(count, np.uint8)
    chosen[[piece.label for piece in group]] = 255
    if whole.size < max(shape) / 60 + bridge:
        return np.zeros_like(page.mask), ""
    rivals = [piece for piece in others if piece.mass > 0.2 * main.mass and not _at_edge(piece, shape)]
    several = (
        len(rivals) > 2  # or the main piece is only the largest of many specks
        or any(piece.height > 0.6 * main.height for piece in rivals)
        or any(_side_by_side(main, piece) for piece in group[1:])
    )
    return cv2.bitwise_and(chosen.take(labels.astype(np.intp)), page.mask), SEVERAL if several else ""


def _at_edge(piece: Piece, shape: tuple[int, ...]) -> bool:
    return not (piece.left and piece.top and piece.right < shape[1] and piece.bottom < shape[0])


def _is_surround(piece: Piece, pieces: list[Piece], labels: Pixels, shape: tuple[int, ...]) -> bool:
    """Something along the edges, or a box or ring drawn round another mark."""
    margin = max(shape) // 12 + 1
    inside = min(piece.right, piece.bottom, shape[1] - piece.left, shape[0] - piece.top)
    if _at_edge(piece, shape) and min(shape) > 3 * margin:
        if inside < margin:
            return True
        if any(other.height > 3 * margin and not _at_edge(other, shape) for other in pieces[:4]):
            own = labels == piece.label
            return bool(own[margin:-margin, margin:-margin].sum() < 0.4 * own.sum())
    return any(
        piece.left < other.left
        and piece.top < other.top
        and piece.right > other.right
        and piece.bottom > other.bottom
        and other.height > max(8, 0.3 * piece.height)
        and _encloses(labels == piece.label, other)
        for other in pieces[:4]
    )


def _encloses(outer: Pixels, inner: Piece) -> bool:
    x, y = (inner.left + inner.right) // 2, (inner.top + inner.bottom) // 2
    sides = outer[y, : inner.left], outer[y, inner.right :], outer[: inner.top, x], outer[inner.bottom :, x]
    return (
        all(side.any() for side in sides)
        and not outer[inner.top : inner.bottom, inner.left : inner.right].any()
    )


def _is_part(piece: Piece, whole: Piece, shape: tuple[int, ...]) -> bool:
    """The larger a piece, the further from the rest it may lie: the bar of a 5, but not a speck."""
    if _at_edge(piece, shape) and not _at_edge(whole, shape) and piece.size > whole.size:
        return False
    underline = (
        piece.top >= whole.bottom
        and piece.right - piece.left > 1.1 * whole.size
        and piece.height < 0.3 * piece.size
    )
    if underline or (piece.size < 0.15 * whole.size and piece.mass < 0.04 * whole.mass):
        return False
    reach = 0.1 if _at_edge(piece, shape) and not _at_edge(whole, shape) else 0.35
    return whole.gap(piece) <= min(reach * whole.size, 0.8 * piece.size)


def _side_by_side(one: Piece, other: Piece) -> bool:
    both = one.joined(other)
    overlap = min(one.right, other.right) - max(one.left, other.left)
    narrower = min(one.right - one.left, other.right - other.left)
    return min(one.height, other.height) > 0.7 * both.height and overlap < 0.35 * narrower
