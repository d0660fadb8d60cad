"""Laying a transparent image on a ground that leaves what was drawn visible."""

import cv2
import numpy as np

from inkpaw.arrays import Pixels

CARD_CONTRAST = 60  # grey levels within the opaque part, above which something is drawn on it
CARD_FILL = 0.75  # the share of its box that a card covers, and a stroke does not
LIGHT_INK = 150  # ink lighter than this needs a black ground


def flattened(rgba: Pixels) -> Pixels:
    """(height, width, 4) to RGB, or to black if nothing in it shows."""
    alpha = cv2.extractChannel(rgba, 3)
    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    least, most, _, _ = cv2.minMaxLoc(alpha)
    if least == most:
        return rgb if most else np.zeros_like(alpha)
    _, solid = cv2.threshold(alpha, most / 2, 255, cv2.THRESH_BINARY)
    ground = _ground(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), solid)
    cover = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    behind = cv2.convertScaleAbs(cv2.bitwise_not(cover), alpha=ground / 255)
    return cv2.add(cv2.multiply(rgb, cover, scale=1 / 255), behind)


def _ground(grey: Pixels, solid: Pixels) -> int:
    darkest, lightest, _, _ = cv2.minMaxLoc(grey, solid)
    _, _, width, height = cv2.boundingRect(solid)
    is_card = lightest - darkest > CARD_CONTRAST and cv2.countNonZero(solid) > CARD_FILL * width * height
    if is_card:  # its own shade continues outwards
        return int(np.median(grey[solid > 0]))
    return 0 if cv2.mean(grey, solid)[0] > LIGHT_INK else 255
