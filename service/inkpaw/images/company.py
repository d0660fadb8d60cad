"""Whether a mark stands alone. One with a neighbour or a sign is part of a number, and gets no label."""

from inkpaw.images.boxes import Box
from inkpaw.images.pieces import Piece, Pieces
from inkpaw.images.redraw import pen_width

RIVAL_MASS, RIVAL_HEIGHT = 0.2, 0.6  # of the main piece's
MOST_RIVALS = 2  # with more, the main piece is only the largest of many specks
OUTWEIGHED = 1.5  # times the mark's mass, in tall pieces that the edge cuts
BOTH_TALL, OVERLAP = 0.7, 0.35  # of the pair's height, and of the narrower one's width

MOST_PIECES_WITH_SIGN = 5  # among more, a point is one more speck
SIGN_BLOT = 0.4  # the least area of a point, in squares of the pen's width
# Shares of the mark's height.
SIGN_HEIGHT = 0.45
SIGN_GAP, SIGN_REACH = 0.02, 0.7  # where a point or a minus sign may stand. Nearer, it is a broken stroke
SIGN_UNDER_TOP, SIGN_UNDER_FOOT = 0.3, 0.2
STEM_WIDTH, DOT_SIZE = 0.4, 0.25  # of an exclamation mark


def has_neighbour(main: Piece, parts: list[Piece], others: list[Piece]) -> bool:
    """`parts` are the other pieces of the mark."""
    heavy = [piece for piece in others if piece.mass > RIVAL_MASS * main.mass]
    tall = [piece for piece in heavy if piece.box.height > RIVAL_HEIGHT * main.box.height]
    mass = sum(piece.mass for piece in (main, *parts))
    return (
        sum(not piece.is_at_edge for piece in heavy) > MOST_RIVALS
        or any(not piece.is_at_edge for piece in tall)
        or sum(piece.mass for piece in tall) > OUTWEIGHED * mass
        or any(_side_by_side(main.box, piece.box) for piece in parts)
    )


def _side_by_side(one: Box, other: Box) -> bool:
    are_both_tall = min(one.height, other.height) > BOTH_TALL * one.joined(other).height
    overlap = -one.gap_across(other)
    return are_both_tall and overlap < OVERLAP * min(one.width, other.width)


def has_sign(main: Piece, pieces: Pieces) -> bool:
    """A point or a minus sign before the mark, or a point under it, as in "!"."""
    mark = main.box
    free = [piece for piece in pieces.all if piece is not main and not piece.is_at_edge]
    signs = [piece for piece in free if _has_a_signs_place(piece.box, mark)]
    if not signs or len(pieces.all) > MOST_PIECES_WITH_SIGN:
        return False
    own = pieces.page.ink[mark.slices] * (pieces.labels[mark.slices] == main.label)
    strength = float(own.max())
    pen = pen_width(own > strength / 2)
    return any(piece.mass > SIGN_BLOT * strength * pen**2 for piece in signs)


def _has_a_signs_place(box: Box, mark: Box) -> bool:
    height = mark.height
    if box.height > SIGN_HEIGHT * height or not SIGN_GAP < box.gap(mark) / height < SIGN_REACH:
        return False
    is_level = mark.top + SIGN_UNDER_TOP * height < box.y < mark.bottom + SIGN_UNDER_FOOT * height
    is_before = is_level and box.x < mark.left
    is_stem_and_dot = mark.width < STEM_WIDTH * height and box.size < DOT_SIZE * height
    is_under = box.top > mark.bottom and box.gap_across(mark) < box.width
    return is_before or (is_stem_and_dot and is_under)
