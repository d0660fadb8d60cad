"""`inkpaw evaluate --numbers`: how well a stored model reads whole numbers, through the served path."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from inkpaw.engine.bulk import Bulk
from inkpaw.reading.results import Reading
from inkpaw_training.data.numbers import numbers
from inkpaw_training.evaluate import Evaluation, answered
from inkpaw_training.scores import coverage

PRECISION = 0.99


def evaluate_numbers(bulk: Bulk, data: list[str]) -> Evaluation:
    with ExitStack() as stack:
        examples = [example for given in data for example in numbers(given, "test", stack)]
        pairs = answered(bulk.read, examples)
    figures = reading_scores([example.label for example, _ in pairs], [reading for _, reading in pairs])
    version, skipped = bulk.folder.name, len(examples) - len(pairs)
    return Evaluation(
        {"model": bulk.model, "version": version, **figures, "skipped": skipped},
        [f"{bulk.model} {version}: {_summary(figures)}"],
    )


def reading_scores(truths: Sequence[str], readings: Sequence[Reading]) -> dict[str, float | None]:
    """Shares of all images. A point and a comma count as one sign, since labels seldom tell them apart."""
    pairs = list(zip(truths, readings, strict=True))
    right = np.array([truth.replace(",", ".") == reading.guess.replace(",", ".") for truth, reading in pairs])
    digits = [re.sub(r"\D", "", truth) == re.sub(r"\D", "", reading.guess) for truth, reading in pairs]
    is_answered = np.array([reading.text is not None for reading in readings])
    unchecked = coverage([each.confidence for each in readings], right.tolist(), len(right), PRECISION)
    return {
        "count": len(right),
        "right": float(np.mean(right & is_answered)),
        "wrong": float(np.mean(~right & is_answered)),
        "declined": float(np.mean(~is_answered)),
        "accuracy": float(np.mean(right)),
        "digits_accuracy": float(np.mean(digits)),
        "answered_at_1_percent_error": unchecked.answered,
        "confidence_at_1_percent_error": unchecked.min_confidence,
    }


def _summary(figures: Mapping[str, Any]) -> str:
    text = (
        "of {count} images, {right:.1%} right, {wrong:.1%} wrong and {declined:.1%} declined. "
        "The best guess is right for {accuracy:.1%}, and its digits for {digits_accuracy:.1%}. "
        "At 1% error it answers {answered_at_1_percent_error:.1%}"
    ).format(**figures)
    limit = figures["confidence_at_1_percent_error"]
    return f"{text}." if limit is None else f"{text}, from confidence {limit:.4f}."
