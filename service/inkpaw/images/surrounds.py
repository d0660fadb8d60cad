"""What lies round a mark and is no part of it: margins, column rules, and boxes or rings drawn round it."""

import numpy as np

from inkpaw.images.boxes import Box
from inkpaw.images.pieces import Piece, Pieces

CANDIDATES = 4  # the heaviest pieces, one of which is the mark
RIM = 12  # the part of the page's side that counts as its rim
TALL = 3  # rims. What stands free and is this tall is likelier the mark than what touches the edge
MOSTLY_IN_RIM = 0.4  # of a piece, that lies further in at the most
FULL_HEIGHT = 0.97  # of the page
ENCLOSED_PIXELS, ENCLOSED_HEIGHT = 8, 0.3  # what a ring holds is this tall, and this share of the ring

# Three kinds of piece that run from the top of the page to its bottom, and are no 1.
RULE_SLIMNESS, RULE_LEAN = 33, 0.15  # its length over its thickness; its box's width over its height
SLAB_FILL, SLAB_WIDTH, SLAB_PIXELS = 0.85, 0.2, 100  # of its box; of its height; its height
MARGIN_FILL, MARGIN_WIDTH, MARGIN_PIXELS = 0.6, 0.6, 40  # of its box; of the page's width; its height


def is_surround(piece: Piece, pieces: Pieces) -> bool:
    box = piece.box
    height, width = pieces.labels.shape
    rim = max(height, width) // RIM + 1
    candidates = pieces.all[:CANDIDATES]
    if piece.is_at_edge and min(height, width) > TALL * rim:
        if box.reach_into(pieces.labels.shape) < rim:
            return True
        own = pieces.labels == piece.label
        if box.height > FULL_HEIGHT * height:
            area = int(np.count_nonzero(pieces.page.mask[own]))
            if _is_rule(box, area) or _is_slab(box, area) or _is_margin(box, area, width):
                return True
        if any(other.box.height > TALL * rim and not other.is_at_edge for other in candidates):
            return bool(own[rim:-rim, rim:-rim].sum() < MOSTLY_IN_RIM * own.sum())
    lowest = max(ENCLOSED_PIXELS, ENCLOSED_HEIGHT * box.height)
    return any(other.box.height > lowest and _encloses(piece, other.box, pieces) for other in candidates)


def _is_rule(box: Box, area: int) -> bool:
    thickness = area / box.height
    return box.height > RULE_SLIMNESS * thickness and box.width < RULE_LEAN * box.height


def _is_slab(box: Box, area: int) -> bool:
    is_large = box.height >= SLAB_PIXELS and box.width > SLAB_WIDTH * box.height
    return is_large and area > SLAB_FILL * box.area


def _is_margin(box: Box, area: int, page_width: int) -> bool:
    is_at_one_side = (box.left == 0) != (box.right == page_width)
    is_band = area > MARGIN_FILL * box.area and box.width < MARGIN_WIDTH * page_width
    return is_at_one_side and is_band and box.height >= MARGIN_PIXELS


def _encloses(outer: Piece, inner: Box, pieces: Pieces) -> bool:
    """It has ink on all four sides of `inner`, and none within."""
    if not outer.box.holds(inner):
        return False
    own = pieces.labels == outer.label
    row, column = own[int(inner.y)], own[:, int(inner.x)]
    sides = row[: inner.left], row[inner.right :], column[: inner.top], column[inner.bottom :]
    return all(side.any() for side in sides) and not own[inner.slices].any()
