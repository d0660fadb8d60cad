"""How good some predictions were."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inkpaw.models.manifest import Baseline
from inkpaw.models.model import Prediction


def best_guess(prediction: Prediction) -> str | None:
    """The most probable class, even where the model declined."""
    return max(prediction.probabilities, key=prediction.probabilities.__getitem__, default=None)


def scores(truths: Sequence[str], predictions: Sequence[Prediction]) -> dict[str, float]:
    count = len(truths)
    accuracy = sum(best_guess(p) == truth for p, truth in zip(predictions, truths, strict=True)) / count
    # Wilson's 95% interval
    spread = 1.96**2 / count
    middle, half = accuracy + spread / 2, math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    gaps = (share * abs(confidence - right) for share, confidence, right in reliability(truths, predictions))
    return {
        "count": count,
        "accuracy": accuracy,
        "accuracy_low": (middle - half) / (1 + spread),
        "accuracy_high": min(1, (middle + half) / (1 + spread)),
        "declined": sum(prediction.label is None for prediction in predictions) / count,
        "calibration_error": sum(gaps),
    }


def reliability(truths: Sequence[str], predictions: Sequence[Prediction]) -> list[tuple[float, float, float]]:
    """For each of 15 bands of confidence that has images: their share, mean confidence and accuracy."""
    confidence = np.array([prediction.confidence for prediction in predictions])
    right = np.array([best_guess(p) == truth for p, truth in zip(predictions, truths, strict=True)])
    band = np.minimum(confidence * 15, 14).astype(int)
    members = (band == index for index in np.unique(band))
    return [(float(m.mean()), float(confidence[m].mean()), float(right[m].mean())) for m in members]


def baseline(predictions: Sequence[Prediction]) -> Baseline:
    counts = Counter(prediction.label or "" for prediction in predictions)
    values = [(prediction.confidence, prediction.unfamiliarity) for prediction in predictions]
    confidence, unfamiliarity = np.quantile(values, np.linspace(0, 1, 51), axis=0).round(6).T.tolist()
    shares = {label: round(count / len(predictions), 6) for label, count in sorted(counts.items())}
    return Baseline(labels=shares, confidence=confidence, unfamiliarity=unfamiliarity)


def summary(figures: Mapping[str, Any]) -> str:
    return (
        "accuracy {accuracy:.2%} (95% interval {accuracy_low:.2%} to {accuracy_high:.2%}) "
        "on {count:.0f} images, {declined:.2%} declined, calibration error {calibration_error:.2%}"
    ).format(**figures)
