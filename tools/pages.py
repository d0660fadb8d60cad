"""Pictures of writing on paper, slate and screens, composed from training digits and letters."""

import io

import cv2
import numpy as np
from PIL import Image


def page(marks, rng):
    """One mark, a number, a few lines or nothing, on any ground. `marks` are cropped light ink on black."""
    height = int(rng.choice([48, 64, 100, 160, 280, 480]))
    width = round(height * rng.choice([0.5, 0.75, 1, 1, 1, 1.33, 2, 3.5]))
    ink = _writing(marks, (height, width), rng)
    is_drawn = rng.random() < 0.2
    ground, colour = _colours(rng)
    picture = np.full((height, width, 3), ground, np.float32)
    for change, share in () if is_drawn else ((_patterned, 0.25), (_ruled, 0.25), (_bordered, 0.3)):
        picture = change(picture, rng) if rng.random() < share else picture
    picture += ink[..., None] * (colour - picture)
    if is_drawn:
        return picture.clip(0, 255).astype(np.uint8)
    picture = _on_a_table(picture, rng) if rng.random() < 0.12 else picture
    return _photographed(picture, rng)


def saved_again(pixels, rng):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=int(rng.integers(50, 96)))
    return np.asarray(Image.open(file))


def smooth_noise(shape, cells, rng):
    return cv2.resize(
        rng.standard_normal((cells, cells), np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC
    )


def _writing(marks, shape, rng):
    ink = np.zeros(shape, np.float32)
    rows, count = (
        rng.choice([0, 1, 1, 1, 1, 1, 1, 1, 3]),
        int(rng.choice([1, 1, 2, 5]) if shape[1] < 2 * shape[0] else 6),
    )
    size = max(6, round(min(shape[0] / max(1, rows), 1.3 * shape[1] / count) * rng.uniform(0.15, 0.95)))
    for row in range(rows):
        left = int(rng.integers(max(1, shape[1] - count * size * 0.75)))
        top = row * shape[0] // rows + int(rng.integers(max(1, shape[0] // rows - size)))
        thinning = np.ones((int(rng.integers(1, size // 12 + 2)),) * 2)
        for mark in (marks[index] for index in rng.integers(len(marks), size=count)):
            width = max(2, min(size, size * mark.shape[1] // mark.shape[0]))
            place = ink[top : top + size, left : left + width]
            drawn = cv2.erode(cv2.resize(mark, (width, size)), thinning) / 200
            np.maximum(place, drawn.clip(0, 1)[: place.shape[0], : place.shape[1]], out=place)
            left += round(width + size * rng.uniform(-0.05, 0.3))
    return ink


def _colours(rng):
    kind = rng.random()
    if kind < 0.1:
        return rng.uniform(0, 255, 3), rng.uniform(0, 255, 3)
    if kind < 0.25:
        return rng.uniform(0, 70) * rng.uniform(0.6, 1, 3) * (rng.random() < 0.6), np.full(
            3, rng.uniform(190, 255)
        )
    paper = np.minimum(255, rng.uniform(90, 290) * rng.uniform(rng.choice([0.75, 0.95, 1]), 1, 3))
    pen = rng.choice(
        [(0.1, 0.1, 0.1), (0.3, 0.3, 0.3), (0.65, 0.65, 0.65), (0.2, 0.25, 0.7), (0.95, 0.35, 0.4)]
    )
    return paper, paper * pen


def _patterned(picture, rng):
    """As on a cheque: waves, hatching or dots."""
    y, x = np.indices(picture.shape[:2], np.float32)
    pattern = np.ones(picture.shape[:2], np.float32)
    for _ in range(rng.integers(1, 3)):
        angle, period = rng.uniform(0, np.pi), rng.uniform(2.5, 9)
        bend = smooth_noise(picture.shape, 3, rng) * rng.uniform(0, 5)
        pattern *= np.sin((x * np.cos(angle) + y * np.sin(angle) + bend) * 2 * np.pi / period)
    return picture * (1 - rng.uniform(0.03, 0.18) * (1 + pattern[..., None]))


def _ruled(picture, rng):
    height, width = picture.shape[:2]
    step, pen = int(rng.integers(height // 14 + 4, height)), int(rng.integers(1, 2 + height // 200))
    colour = (picture[0, 0] * rng.uniform(0.35, 0.9) * rng.choice([(1, 1, 1), (0.8, 0.95, 1.15)])).tolist()
    lean, is_squared = int(rng.normal(0, 0.02) * height), rng.random() < 0.5
    for at in range(rng.integers(step), max(height, width), step):
        cv2.line(picture, (0, at), (width, at + lean), colour, pen)
        if is_squared:
            cv2.line(picture, (at, 0), (at - lean, height), colour, pen)
    return picture


def _bordered(picture, rng):
    """A scan's black margin, or the sides of a cell."""
    for _ in range(rng.integers(1, 4)):
        view = np.rot90(picture, rng.integers(4))
        reach = view.shape[1]
        if rng.random() < 0.4:
            view[:, : int(reach * rng.uniform(0.02, 0.45))] *= rng.uniform(0, 0.3)
        else:
            start = int(reach * rng.uniform(0, 0.15))
            view[:, start : start + 1 + int(reach * rng.uniform(0, 0.06))] *= rng.uniform(0.1, 0.8)
    return picture


def _on_a_table(picture, rng):
    height, width = picture.shape[:2]
    grain = cv2.resize(rng.uniform(0.6, 1.2, (rng.integers(3, 60), 5)).astype(np.float32), (width, height))
    table = np.ascontiguousarray(grain[..., None] * np.sort(rng.uniform(20, 140, 3))[::-1], np.float32)
    move = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 5), rng.uniform(0.6, 0.97))
    return cv2.warpAffine(picture, move, (width, height), table, borderMode=cv2.BORDER_TRANSPARENT)


def _photographed(picture, rng):
    shape = picture.shape
    light = 1 + rng.uniform(0, 0.08) * smooth_noise(shape, 3, rng)
    if rng.random() < 0.25:  # a hand's shadow
        light *= 1 - rng.uniform(0.1, 0.6) * (smooth_noise(shape, 3, rng) * rng.uniform(1, 20)).clip(0, 1)
    light += rng.choice([0, 0, 0.02]) * smooth_noise(shape, min(shape[:2]) // 3, rng)  # the paper's fibres
    blur = rng.choice([0.3, 0.6, 1, rng.uniform(1, 3)])
    picture = cv2.GaussianBlur(picture * light[..., None], (0, 0), blur)
    picture += rng.choice([0, 1, 2, 5]) * rng.standard_normal((*shape[:2], 1), np.float32)
    pixels = picture.clip(0, 255).astype(np.uint8)
    return saved_again(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if rng.random() < 0.25 else pixels, rng)
