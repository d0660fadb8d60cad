"""Print the tables of docs/accuracy.md: python benchmarks/accuracy.py SHARED_DATA [MODELS]

Every image goes through the serving pipeline with default settings and no model named.
"""

import sys
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from inkpaw.engine.bulk import Bulk
from inkpaw.files import visible_files
from inkpaw.images.decode import decode
from inkpaw.models.runtime import Runtime
from inkpaw.models.store import Store
from inkpaw_training.data.numbers import numbers
from inkpaw_training.data.sources import examples
from inkpaw_training.evaluate_numbers import reading_scores

LABELLED = (
    "mnist digits/wild digits/usps digits/cvl digits/crohme digits/printed pets/test pets/oxford pets/candid"
)
UNLABELLED = """not-digits/symbols not-digits/words numbers/pen numbers/cheques numbers/registers
not-pets/everyday not-pets/lookalikes neither"""
NUMBERS = "pen decimals photos pages cheques registers"


def stretched(source):
    """A 16x16 bitmap of two tones that fills its box."""
    grey = cv2.normalize(cv2.resize(decode(source), None, fx=4, fy=4), None, 0, 255, cv2.NORM_MINMAX)
    ink = 255 - grey if np.median(grey) > 127 else grey
    x, y, width, height = cv2.boundingRect((ink > 128).view(np.uint8))
    box = cv2.resize(ink[y : y + height, x : x + width], (16, 16), interpolation=cv2.INTER_AREA)
    return np.where(box > 90, 0, 255).astype(np.uint8)


def row(name, pairs, bulk):
    answers = list(bulk.predict(pairs))
    right = np.mean([answer.label == truth for truth, answer in answers])
    declined = np.mean([answer.label is None for _, answer in answers])
    guessed = np.mean([answer.best_guess == truth for truth, answer in answers])
    shares = " | ".join(f"{share:.2%}" for share in (right, 1 - right - declined, declined, guessed))
    print(f"| {name} | {len(answers):,} | {shares} |")


def main(shared, models="models"):
    shared, store, stack = Path(shared), Store(Path(models)), ExitStack()
    bulk = Bulk.of(store, Runtime(), None)
    print("| Images | Count | Right | Wrong | Declined | Best guess right |\n|---|--:|--:|--:|--:|--:|")
    for name in LABELLED.split():
        row(name, [(each.label, each.read()) for each in examples(str(shared / name), "test", stack)], bulk)
    crohme = examples(str(shared / "digits/crohme"), "test", stack)
    row("digits/crohme, stretched", [(each.label, stretched(each.read())) for each in crohme], bulk)
    print("\n| Images | Count | Given a label |\n|---|--:|--:|")
    for name in UNLABELLED.split():
        answers = [
            answer
            for _, answer in bulk.predict((0, path.read_bytes()) for path in visible_files(shared / name))
        ]
        print(
            f"| {name} | {len(answers):,} | {np.mean([answer.label is not None for answer in answers]):.1%} |"
        )
    print("\n| Numbers | Count | Right | Wrong | Declined | Best guess right | Answered at 1% error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    reader = Bulk.of(store, Runtime(), "digits")
    for name in NUMBERS.split():
        listed = numbers(str(shared / "numbers" / name), "test", stack)
        figures = reading_scores(
            *zip(*reader.read((each.label, each.read()) for each in listed), strict=True)
        )
        shown = ("right", "wrong", "declined", "accuracy", "answered_at_1_percent_error")
        print(f"| {name} | {len(listed):,} | " + " | ".join(f"{figures[key]:.1%}" for key in shown) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
