"""Finding the boxes of a form and the lines under writing, also where the writing touches them."""

import cv2
import numpy as np

from inkpaw.arrays import Pixels
from inkpaw.images.boxes import Box
from inkpaw.images.grey import count_pieces, odd, square

SMALLEST = 16  # pixels
UNDERLINE = 1.8  # a straight run of this many times its piece's height is no part of a character
SIDE = 0.85  # of a box's width or height, which its sides run straight for
FILLED = 0.8  # of its rectangle, that a box's outline encloses. A ring's encloses 0.79
CONTENT = 0.25  # of a box's height, which what is written in it takes up
SAME_HEIGHT = 0.85, 1.15  # of one box over another's, on one form
CORNER = 16  # the part of a box's height within which ink is its own rounded corner
COVERED = 100  # of 255. What turning there and back leaves weaker is blur


def find(labels: Pixels, boxes: list[Box]) -> Pixels | None:
    """The mask of the rules, or None. `boxes` are those of the pieces labelled 1, 2, and so on."""
    rules = np.zeros(labels.shape, np.uint8)
    form_heights = []
    empty: list[tuple[Box, Pixels]] = []
    for label, box in enumerate(boxes, 1):
        if box.width < SMALLEST:
            continue
        own = (labels[box.slices] == label).view(np.uint8)
        frame = _frame(own) if box.height >= SMALLEST else None
        if frame is None:
            if box.width > UNDERLINE * max(box.height, SMALLEST):
                rules[box.slices] |= _underline(own)
        elif box.width > UNDERLINE * box.height or _has_content(labels[box.slices], frame):
            rules[box.slices] |= frame
            form_heights.append(box.height)
        else:
            empty.append((box, frame))
    # Alone, an empty box is a square 0. Beside one that was written in, it is a box.
    for box, frame in empty:
        if any(SAME_HEIGHT[0] < box.height / height < SAME_HEIGHT[1] for height in form_heights):
            rules[box.slices] |= frame
    return rules if rules.any() else None


def erased(mask: Pixels, rules: Pixels) -> Pixels:
    """Strokes that crossed a rule are joined again."""
    rest = np.where(cv2.dilate(rules, square(3)), 0, mask).astype(np.uint8)
    thickest = 2 * int(cv2.distanceTransform(rules, cv2.DIST_C, 3).max()) - 1
    gap = thickest + 4  # a pixel more was erased on each side, and closing needs one beyond that
    for shape in ((gap, 1), (1, gap)):
        joined: Pixels = cv2.morphologyEx(rest, cv2.MORPH_CLOSE, np.ones(shape, np.uint8))
        rest |= joined & mask
    return rest


def _frame(own: Pixels) -> Pixels | None:
    """The straight sides and dividers of a box or a table, if the piece is one."""
    outlines, _ = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(outlines, key=len)
    _, (width, height), angle = cv2.minAreaRect(outline)
    if cv2.contourArea(outline) < FILLED * width * height:
        return None
    tilt = (angle + 45) % 90 - 45  # from the nearest axis
    quarter_turns = round((angle - tilt) / 90)
    if quarter_turns % 2:
        width, height = height, width
    across = _runs(own, tilt, round(SIDE * width), 1)
    down = _runs(own, tilt, 1, round(SIDE * height))
    has_sides = all(count_pieces(runs) >= 2 for runs in (across, down))
    return across | down if has_sides else None


def _underline(own: Pixels) -> Pixels:
    """The long straight runs of a piece. A bare dash has none here: it is the reader's to judge."""
    rows, columns = np.nonzero(own)
    lowest = np.zeros(own.shape[1])
    np.maximum.at(lowest, columns, rows)
    half = len(lowest) // 2
    fall = np.median(lowest[half : 2 * half] - lowest[:half])  # over half its length
    tilt = np.degrees(np.arctan(fall / half))
    columns_ink = own.sum(axis=0)
    if columns_ink.max() <= 2 * np.median(columns_ink):  # nothing stands on it
        return np.zeros_like(own)
    return _runs(own, float(tilt), round(UNDERLINE * len(own)), 1)


def _runs(own: Pixels, tilt: float, width: int, height: int) -> Pixels:
    """What lies on straight runs of at least this width or height, in a piece that is tilted by degrees."""
    pad = 2 + round(max(own.shape) * abs(np.sin(np.radians(tilt))))
    padded = np.pad(own, pad)
    size = padded.shape[::-1]
    turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), tilt, 1)
    level = cv2.warpAffine(padded * 255, turn, size)
    slack = np.ones((3, 1) if width > height else (1, 3), np.uint8)  # a thin line wavers by a pixel
    run = np.ones((odd(height), odd(width)), np.uint8)
    runs = cv2.morphologyEx(cv2.dilate(level, slack), cv2.MORPH_OPEN, run)
    back = cv2.warpAffine(runs, turn, size, flags=cv2.WARP_INVERSE_MAP)
    return (back[pad:-pad, pad:-pad] > COVERED).view(np.uint8) & own


def _has_content(labels: Pixels, frame: Pixels) -> bool:
    slack = len(frame) // CORNER + 1
    near = cv2.dilate(frame, square(2 * slack + 1))
    content = (labels > 0) & (near == 0)
    return Box.around(content.view(np.uint8)).height > CONTENT * len(frame)
