"""How good some predictions were."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from inkpaw.models.manifest import Baseline, Manifest
from inkpaw.models.prediction import Prediction
from inkpaw_training.data.examples import Example

PRECISIONS = (0.99, 0.999)
CONFIDENCE_BANDS = 15
QUANTILES = 51  # in a baseline
Z = 1.96  # for a 95% interval


class Marked(NamedTuple):
    example: Example
    prediction: Prediction

    @property
    def is_guessed(self) -> bool:
        """Whether the likeliest class is the right one, declined or not."""
        return self.prediction.best_guess == self.example.label


class Epoch(NamedTuple):
    loss: float
    accuracy: float  # on the validation images


class Interval(NamedTuple):
    low: float
    high: float


class Band(NamedTuple):
    """The images of about one confidence."""

    share: float
    confidence: float
    accuracy: float


class ClassScore(NamedTuple):
    label: str
    images: int
    recall: float  # of its images, the share whose best guess it is
    precision: float | None  # of the images whose best guess it is, the share that are its
    declined: float


class Coverage(NamedTuple):
    """What can be taken unchecked, surest first."""

    precision: float
    answered: float  # share of all images
    min_confidence: float | None  # None if not even the surest are so precise


def interval(share: float, count: int) -> Interval:
    """Wilson's, at 95%."""
    spread = Z**2 / count
    middle = share + spread / 2
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return Interval((middle - half) / (1 + spread), min(1, (middle + half) / (1 + spread)))


def scores(marked: Sequence[Marked]) -> dict[str, float]:
    count = len(marked)
    accuracy = sum(each.is_guessed for each in marked) / count
    low, high = interval(accuracy, count)
    return {
        "count": count,
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "declined": sum(each.prediction.label is None for each in marked) / count,
        "calibration_error": sum(band.share * abs(band.confidence - band.accuracy) for band in bands(marked)),
    }


def is_no_better_than_chance(marked: Sequence[Marked]) -> bool:
    commonest = max(Counter(each.example.label for each in marked).values())
    return scores(marked)["accuracy_low"] <= commonest / len(marked)


def bands(marked: Sequence[Marked]) -> list[Band]:
    """Those that have images."""
    confidence = np.array([each.prediction.confidence for each in marked])
    right = np.array([each.is_guessed for each in marked])
    band = np.minimum(confidence * CONFIDENCE_BANDS, CONFIDENCE_BANDS - 1).astype(int)
    members = (band == index for index in np.unique(band))
    return [
        Band(float(own.mean()), float(confidence[own].mean()), float(right[own].mean())) for own in members
    ]


def by_class(marked: Sequence[Marked]) -> list[ClassScore]:
    """The weakest first."""
    had = Counter(each.example.label for each in marked)
    said = Counter(each.prediction.best_guess for each in marked)
    right = Counter(each.example.label for each in marked if each.is_guessed)
    declined = Counter(each.example.label for each in marked if each.prediction.label is None)
    found = [
        ClassScore(
            label,
            images=count,
            recall=right[label] / count,
            precision=right[label] / said[label] if said[label] else None,
            declined=declined[label] / count,
        )
        for label, count in had.items()
    ]
    return sorted(found, key=lambda each: (each.recall, each.precision or 0, each.label))


def coverages(marked: Sequence[Marked]) -> list[Coverage]:
    """A blank or unfamiliar image is answered at no limit."""
    open_ones = [each for each in marked if each.prediction.is_up_to_confidence]
    confidence = [each.prediction.confidence for each in open_ones]
    right = [each.is_guessed for each in open_ones]
    return [coverage(confidence, right, len(marked), precision) for precision in PRECISIONS]


def coverage(confidence: Sequence[float], right: Sequence[bool], count: int, precision: float) -> Coverage:
    """At the lowest limit that is so precise. Equally sure answers are kept or declined together."""
    limits, limit_of = np.unique(-np.array(confidence, float), return_inverse=True)
    answered = np.bincount(limit_of).cumsum()
    rights = np.bincount(limit_of, np.array(right, float)).cumsum()
    (precise,) = np.nonzero(rights >= precision * answered - 1e-9)
    if not len(precise):
        return Coverage(precision, 0.0, None)
    return Coverage(precision, float(answered[precise[-1]] / count), float(-limits[precise[-1]]))


def mistakes(marked: Sequence[Marked]) -> list[Marked]:
    """The surest first."""
    return sorted(
        (each for each in marked if not each.is_guessed), key=lambda each: -each.prediction.confidence
    )


def baseline(predictions: Sequence[Prediction]) -> Baseline:
    counts = Counter(prediction.label or "" for prediction in predictions)
    values = [(prediction.confidence, prediction.unfamiliarity) for prediction in predictions]
    quantiles = np.quantile(values, np.linspace(0, 1, QUANTILES), axis=0)
    confidence, unfamiliarity = quantiles.round(6).T.tolist()
    shares = {label: round(count / len(predictions), 6) for label, count in sorted(counts.items())}
    return Baseline(labels=shares, confidence=confidence, unfamiliarity=unfamiliarity)


def with_scores(manifest: Manifest, marked: Sequence[Marked]) -> Manifest:
    """And with the baseline for drift, from the same answers."""
    predictions = [each.prediction for each in marked]
    return manifest.model_copy(update={"scores": scores(marked), "baseline": baseline(predictions)})


def summary(figures: Mapping[str, Any]) -> str:
    return (
        "accuracy {accuracy:.2%} (95% interval {accuracy_low:.2%} to {accuracy_high:.2%}) "
        "on {count:.0f} images, {declined:.2%} declined, calibration error {calibration_error:.2%}"
    ).format(**figures)


def coverage_in_words(found: Coverage) -> str:
    start = f"At {100 * found.precision:g}% precision it answers"
    if found.min_confidence is None:
        return f"{start} none."
    return f"{start} {found.answered:.1%}, with min_confidence={found.min_confidence}."
