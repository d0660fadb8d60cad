"""Finding a sheet of paper that lies on something darker."""

from typing import NamedTuple

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.boxes import Box
from inkpaw.images.grey import border, closed, square
from inkpaw.images.ground import ROOMY

MOST_AT_BORDER = 0.35  # of the image's border that is light. With more, the paper fills the picture
# A sheet is a rectangle, mostly bare, with a sharp edge.
SHORTEST_SIDE = 0.25  # of the image's shorter side
SLIMMEST = 0.45  # one side over the other. A slimmer one may be a white 1
RECTANGULAR = 0.85  # of the tightest rectangle, that it covers
LEAST_BARE = 0.8  # of its area
EDGE_STEP = 25  # grey levels
EDGE_WIDTH = 5  # pixels


class Sheet(NamedTuple):
    grey: Pixels  # without its edges, and with paper in place of the table
    box: Box


def find(grey: Pixels) -> Sheet | None:
    if min(grey.shape) < ROOMY:
        return None
    _, light = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    rim = border(light)
    if np.count_nonzero(rim) > MOST_AT_BORDER * len(rim):
        return None
    outlines, _ = cv2.findContours(light, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))
    if not _has_the_shape(hull, min(grey.shape)) or not _has_an_edge(hull, grey):
        return None
    mask = cv2.fillConvexPoly(np.zeros_like(grey), hull, 255)
    bare = cv2.countNonZero(cv2.bitwise_and(light, mask))
    return _alone(grey, mask) if bare > LEAST_BARE * cv2.contourArea(hull) else None


def _has_the_shape(hull: Pixels, image_side: int) -> bool:
    _, sides, _ = cv2.minAreaRect(hull)
    short, long = sorted(sides)
    is_large = short >= max(SHORTEST_SIDE * image_side, SLIMMEST * long)
    return is_large and cv2.contourArea(hull) >= RECTANGULAR * short * long


def _has_an_edge(hull: Pixels, grey: Pixels) -> bool:
    """The bright middle of a vignette has the shape, but no edge, unless it borrows one from the ruling."""
    unlined = closed(grey, EDGE_WIDTH)
    steps = cv2.morphologyEx(unlined, cv2.MORPH_GRADIENT, square(EDGE_WIDTH))
    outline = cv2.polylines(np.zeros_like(grey), [hull], True, 255)
    return cv2.mean(steps, outline)[0] > EDGE_STEP


def _alone(grey: Pixels, mask: Pixels) -> Sheet:
    inner = cv2.erode(mask, square(EDGE_WIDTH))
    box = Box.around(inner)
    paper = cv2.dilate(grey & inner, square(box.size // 2 + 1))
    return Sheet(np.where(inner, grey, paper)[box.slices], box)
