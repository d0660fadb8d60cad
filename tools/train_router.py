"""Fit the network that tells ink from photos: python tools/train_router.py SHARED_DATA

Ink is the training digits and letters, as they are and composed into pages. Photos are the training pets:
whole, in part, grey, dim, tiny, flattened like a cartoon, and cut out on a plain ground.
"""

import sys
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
from sklearn.neural_network import MLPClassifier

from inkpaw.images import router
from inkpaw.images.decode import decode, decoded
from inkpaw_training.data.sources import examples, others
from pages import page, saved_again, smooth_noise

PAGES, VIEWS_OF_PHOTO, EACH_SET = 11_000, 6, 1000

rng = np.random.default_rng(0)


def pixels_of(listed, count):
    sources = (listed[index].read() for index in rng.permutation(len(listed))[:count])
    return [decoded(source) for source in sources]


def as_mark(pixels):
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    ink = cv2.normalize(255 - grey if np.median(grey) > 127 else grey, None, 0, 255, cv2.NORM_MINMAX)
    x, y, width, height = cv2.boundingRect((ink > 80).view(np.uint8))
    return ink[y : y + height, x : x + width]


def bold(mark):
    """On a canvas, in a fat pen, up to filling it."""
    pen = np.ones((int(rng.integers(1, 30)),) * 2)
    large = cv2.resize(mark, (int(rng.integers(140, 280)), 280), interpolation=cv2.INTER_CUBIC)
    cover = cv2.dilate(np.pad(large, rng.integers(0, 50)), pen) / 255
    cover = ((cover - 0.4) * rng.choice([3, 8, 50])).clip(0, 1)[..., None]
    ground, colour = (
        rng.permutation([np.zeros(3), np.full(3, 255)]) if rng.random() < 0.7 else rng.uniform(0, 255, (2, 3))
    )
    return (ground + cover * (colour - ground)).astype(np.uint8)


def view_of(photo):
    height, width = (round(side * rng.uniform(0.4, 1)) for side in photo.shape[:2])
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    view = np.atleast_3d(photo[top : top + height, left : left + width]) * np.ones(3, np.float32)
    if rng.random() < 0.12:  # flat colours
        levels = rng.integers(3, 7)
        view = np.round(cv2.medianBlur(view.astype(np.uint8), 7) / 255 * levels) * 255 / levels
    if rng.random() < 0.3:  # a thing on white, black or a backdrop
        y, x = np.indices((height, width)) / np.array([height, width])[:, None, None] - 0.5
        radius = np.hypot(y / rng.uniform(0.22, 0.5), x / rng.uniform(0.22, 0.5))
        is_outside = radius + 0.2 * smooth_noise(view.shape, 6, rng) > 1
        view[is_outside] = [255, 255, 0, rng.uniform(100, 255, 3)][rng.integers(4)]
    if rng.random() < 0.2:  # dim or washed out
        view = view * rng.uniform(0.35, 0.8) + rng.choice([0, 60])
    view = view.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        view = cv2.resize(view, (int(rng.integers(32, 100)),) * 2, interpolation=cv2.INTER_AREA)
    return saved_again(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if rng.random() < 0.15 else view, rng)


def main(shared):
    stack = ExitStack()
    names = ("mnist", "digits/train-scans", "digits/train-pen", "digits/train-sheets")
    sets = [examples(str(shared / name), "train", stack) for name in names]
    plain = [
        pixels
        for each in (*sets, others(str(shared / "not-digits/train"), stack))
        for pixels in pixels_of(each, EACH_SET)
    ]
    marks = [mark for mark in map(as_mark, plain) if min(mark.shape) > 1]
    ink = [router.features(pixels) for pixels in plain]
    ink += [router.features(page(marks, rng)) for _ in range(PAGES)]
    ink += [router.features(bold(mark)) for mark in marks]
    photos = []
    for example in examples(str(shared / "pets/train"), "train", stack):
        photo = decode(example.read())
        photos += [
            router.features(each) for each in (photo, *(view_of(photo) for _ in range(VIEWS_OF_PHOTO - 1)))
        ]
    inputs, targets = np.array(ink + photos), np.repeat([0, 1], [len(ink), len(photos)])
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.02
    network = MLPClassifier((48,), alpha=0.02, early_stopping=True, n_iter_no_change=20, random_state=0)
    network.fit((inputs - mean) / spread, targets)
    first = network.coefs_[0] / spread[:, None]
    np.savez(
        router.WEIGHTS,
        first=first,
        first_bias=network.intercepts_[0] - mean @ first,
        second=network.coefs_[1][:, 0],
        second_bias=network.intercepts_[1][0],
    )
    print(f"Validation accuracy: {network.best_validation_score_:.2%}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    main(Path(sys.argv[1]))
