"""Choosing the mark that was meant, and gathering its pieces."""

from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images import company, pieces
from inkpaw.images.boxes import Box
from inkpaw.images.clutter import HOPELESS
from inkpaw.images.grey import count_pieces, highest, levels
from inkpaw.images.oddities import SCENE, SEVERAL
from inkpaw.images.paper import Page
from inkpaw.images.pieces import Piece
from inkpaw.images.surrounds import is_surround

SMALLEST = 4  # pixels
DUST = 60  # what is under this part of the page's side is no mark

# Which piece is the main one. Height counts most: an underline or a blot may be heavier than the mark.
SIZE_WEIGHT, MASS_POWER = 0.25, 0.3
EDGE_HANDICAP = 0.3  # a piece that the edge cuts is probably a neighbour's

# Which other pieces belong to it, in shares of the size or mass gathered so far.
SPECK_SIZE, SPECK_MASS = 0.15, 0.04
UNDERLINE_WIDTH, UNDERLINE_FLATNESS = 1.1, 0.3  # the second is its own height over its length
REACH, REACH_AT_EDGE = 0.35, 0.1
OWN_REACH = 0.8  # of its own size. The bar of a 5 may lie further off than a crumb


class Mark(NamedTuple):
    ink: Pixels  # cropped to the mark, with its strongest ink at 255
    top: int
    left: int
    oddity: str

    @property
    def size(self) -> int:
        return int(max(self.ink.shape))


class Selection(NamedTuple):
    mask: Pixels  # of the mark; empty if there is none
    oddity: str = ""


def choose(page: Page) -> Mark | None:
    """None if there is nothing but specks and marks along the edges."""
    ink, mask, peak, oddity = page.ink, page.mask, page.peak, ""
    if page.clutter > HOPELESS:
        return Mark(ink, 0, 0, SCENE)
    if page.uneven or count_pieces(mask) > 1:
        mask, oddity = select(page)
        peak = highest(ink, mask)
        ink = cv2.bitwise_and(ink, mask)
    box = Box.around(mask)
    if box.size < SMALLEST:
        return None
    # A stroke's soft edge lies just outside its mask.
    crop = ink[max(0, box.top - 1) : box.bottom + 1, max(0, box.left - 1) : box.right + 1]
    top, left = (page.sheet.top, page.sheet.left) if page.sheet else (0, 0)
    return Mark(cv2.LUT(crop, levels(0, peak)), top + box.top, left + box.left, oddity)


def select(page: Page) -> Selection:
    found = pieces.find(page)
    found = found._replace(all=[piece for piece in found.all if not is_surround(piece, found)])
    if not found.all:
        return Selection(np.zeros_like(page.mask))
    main = whole = max(found.all, key=_prominence)
    parts: list[Piece] = []
    others = [piece for piece in found.all if piece is not main]
    while near := [piece for piece in others if _is_part(piece, whole)]:
        for piece in near:
            whole = whole.joined(piece)
            others.remove(piece)
        parts += near
    if whole.box.size < max(page.mask.shape) / DUST + found.bridge:
        return Selection(np.zeros_like(page.mask))
    has_company = company.has_neighbour(main, parts, others) or company.has_sign(main, found)
    return Selection(found.mask_of([main, *parts]), SEVERAL if has_company else "")


def _prominence(piece: Piece) -> float:
    extent = piece.box.height + SIZE_WEIGHT * piece.box.size
    handicap = EDGE_HANDICAP if piece.is_at_edge else 1
    return float(extent * piece.mass**MASS_POWER * handicap)


def _is_part(piece: Piece, whole: Piece) -> bool:
    box, size = piece.box, whole.box.size
    intrudes = piece.is_at_edge and not whole.is_at_edge
    if intrudes and box.size > size:
        return False
    is_long_and_flat = box.width > UNDERLINE_WIDTH * size and box.height < UNDERLINE_FLATNESS * box.size
    is_underline = is_long_and_flat and box.top >= whole.box.bottom
    is_speck = box.size < SPECK_SIZE * size and piece.mass < SPECK_MASS * whole.mass
    if is_underline or is_speck:
        return False
    reach = REACH_AT_EDGE if intrudes else REACH
    return whole.box.gap(box) <= min(reach * size, OWN_REACH * box.size)
