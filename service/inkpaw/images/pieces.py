"""The connected pieces of a page that should hold one mark."""

from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.boxes import Box
from inkpaw.images.grey import square
from inkpaw.images.paper import Page

MOST_PIECES = 60  # the heaviest; the rest are dust
CRUMB_GAP = 100  # a dry pen or chalk leaves gaps of up to this part of the page's side


class Piece(NamedTuple):
    label: int
    box: Box
    mass: float
    is_at_edge: bool

    def joined(self, other: Piece) -> Piece:
        is_at_edge = self.is_at_edge or other.is_at_edge
        return Piece(self.label, self.box.joined(other.box), self.mass + other.mass, is_at_edge)


class Pieces(NamedTuple):
    page: Page
    all: list[Piece]  # the heaviest first
    labels: Pixels  # (height, width): each pixel's piece, or 0
    bridge: int  # pixels that each piece has grown by, to close its gaps

    def mask_of(self, chosen: list[Piece]) -> Pixels:
        is_chosen = np.zeros(int(self.labels.max()) + 1, np.uint8)
        is_chosen[[piece.label for piece in chosen]] = 255
        return cv2.bitwise_and(is_chosen.take(self.labels), self.page.mask)


def find(page: Page) -> Pieces:
    shape = page.mask.shape
    bridge = max(shape) // CRUMB_GAP + 1
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(page.mask, square(bridge)))
    inked = page.mask > 0
    masses = np.bincount(labels[inked].astype(np.intp), page.ink[inked], count)
    found = []
    for label in np.argsort(-masses)[:MOST_PIECES].tolist():
        if label and masses[label]:
            box = Box.of(*stats[label, :4].tolist())
            found.append(Piece(label, box, masses[label], box.edges_touched(shape) > 0))
    return Pieces(page, found, labels, bridge)
