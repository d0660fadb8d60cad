"""Gathering the pieces of a page's writing into lines."""

import functools
from bisect import bisect_left
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from inkpaw.images.boxes import Box
from inkpaw.images.writing import Piece

SMALLEST = 7  # pixels of height, under which nothing can be read
# Shares of the height of a page's or a line's usual character.
SMALL = 0.4  # a lower piece starts no line: it is a point, a dash, part of a digit, or dirt
SHARED_HEIGHT = 0.3  # of the lower of two neighbours, for them to be on one line
REACH_ACROSS, REACH_DOWN = 1.2, 0.3  # how far from a character a small piece may lie
USUAL = 0.7  # a piece this high counts as a whole character
# A row of one or two pieces that belongs to another line. Distances are shares of the reach.
FRAGMENTS = 2
FRAGMENT_HEIGHT, FRAGMENT_DISTANCE = 0.8, 0.5
COMMA_ASPECT, COMMA_DISTANCE = 0.8, 0.25  # the first is its own width over its height


class Line(NamedTuple):
    pieces: list[Piece]
    box: Box
    height: float  # of its usual character


def lines(pieces: list[Piece]) -> list[Line]:
    """From top to bottom. Each piece follows its neighbour on the left, so a line may slope or bend."""
    least = max(SMALLEST, SMALL * usual_height(pieces))
    rows: list[list[Piece]] = []
    for piece in sorted((p for p in pieces if p.box.height >= least), key=lambda p: p.box.left):
        row = max(rows, key=lambda row: _fit(piece, row), default=None)
        if row and _fit(piece, row) > SHARED_HEIGHT:
            row.append(piece)
        else:
            rows.append([piece])
    rows.sort(key=lambda row: -sum(piece.area for piece in row))
    small = [piece for piece in pieces if piece.box.height < least]
    found: list[Line] = []
    for row in rows:
        # A comma hangs below its line, and the top of a broken digit floats above it.
        if len(row) <= FRAGMENTS and any(_is_attached(row, line) for line in found):
            small += row
        else:
            found.append(Line(row, _bounds(row), usual_height(row)))
    return sorted(_with_small(found, small), key=lambda line: line.box.y)


def usual_height(pieces: list[Piece]) -> float:
    """Of the pieces that hold most of the ink, so that any number of specks does not count."""
    by_height = sorted(pieces, key=lambda piece: -piece.box.height)
    weights = [min(piece.area, piece.box.height**2) for piece in by_height]
    middle = bisect_left(list(accumulate(weights)), sum(weights) / 2)
    height = by_height[middle].box.height
    whole = [piece.box.height for piece in by_height if piece.box.height > USUAL * height]
    return max(height, median(whole))


def _fit(piece: Piece, row: list[Piece]) -> float:
    """How much of its height a piece shares with the end of a row."""
    box = piece.box
    return max(-box.gap_down(last.box) / min(box.height, last.box.height) for last in row[-2:])


def _is_attached(row: list[Piece], line: Line) -> bool:
    if all(piece.box.height < FRAGMENT_HEIGHT * line.height for piece in row):
        return all(_distance(piece, line) < FRAGMENT_DISTANCE for piece in row)
    box = row[0].box
    is_long_comma = len(row) == 1 and box.width < COMMA_ASPECT * box.height
    starts_within = line.box.left < box.x < line.box.right and box.top < line.box.bottom
    return is_long_comma and starts_within and _distance(row[0], line) < COMMA_DISTANCE


def _distance(piece: Piece, line: Line) -> float:
    """To the line's nearest character. Under 1 is within reach."""
    box = piece.box
    gaps = (max(box.gap_across(p.box) / REACH_ACROSS, box.gap_down(p.box) / REACH_DOWN) for p in line.pieces)
    return min(gaps) / line.height


def _with_small(found: list[Line], small: list[Piece]) -> list[Line]:
    added: list[list[Piece]] = [[] for _ in found]
    for piece in small:
        near = [i for i, line in enumerate(found) if piece.box.gap_down(line.box) < REACH_DOWN * line.height]
        distance, index = min(((_distance(piece, found[i]), i) for i in near), default=(1.0, 0))
        if distance < 1:
            added[index].append(piece)
    return [
        Line(line.pieces + more, _bounds(line.pieces + more), line.height)
        for line, more in zip(found, added, strict=True)
    ]


def _bounds(pieces: list[Piece]) -> Box:
    return functools.reduce(Box.joined, (piece.box for piece in pieces))
