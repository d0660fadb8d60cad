"""Choosing the backbones: the cheapest chain of stages that is within noise of the best one."""

import logging
import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from inkpaw.arrays import Floats, Indices
from inkpaw.errors import InkpawError
from inkpaw_training import calibrate, scores
from inkpaw_training.features.extractors import OFFERED, Extractor

PASSED_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)  # of the images, which a first stage is least sure of
USUAL_SHARE = 0.1
GOOD_ENOUGH = 0.985  # once the accuracy is surely above this, no dearer backbone is downloaded or tried
# Accuracy on a few hundred images moves by points from luck alone. The loss moves far less, so it must agree.
LOSS_SLACK, LOSS_FLOOR = 1.06, 0.005

log = logging.getLogger(__name__)


class Chain(NamedTuple):
    extractors: tuple[Extractor, ...]
    passed: float = USUAL_SHARE  # by each stage but the last

    def __str__(self) -> str:
        return ",".join(map(str, self.extractors))

    @property
    def cost(self) -> float:
        return sum(each.cost * self.passed**stage for stage, each in enumerate(self.extractors))


class Scored(NamedTuple):
    chain: Chain
    accuracy: float
    loss: float


def choose(unseen_probabilities: Callable[[Extractor], Floats], targets: Indices) -> Chain:
    """`unseen_probabilities` cross-validates a head on one extractor's features."""
    tried: dict[Extractor, Floats] = {}
    singles = []
    for extractor in OFFERED:
        try:
            tried[extractor] = unseen_probabilities(extractor)
        except InkpawError as error:
            if not tried:
                raise
            log.warning("Choosing without %s. %s", extractor, error)  # as where the hub cannot be reached
            break
        singles.append(_scored(Chain((extractor,)), tried[extractor], targets))
        log.info("%s: cross-validated accuracy %.1f%%", extractor, 100 * singles[-1].accuracy)
        if scores.interval(singles[-1].accuracy, len(targets)).low >= GOOD_ENOUGH:
            break
    best = min(singles, key=lambda each: each.loss)
    noise = math.sqrt(best.accuracy * (1 - best.accuracy) / len(targets))
    good = [
        each.chain
        for each in (*singles, *_pairs(tried, targets))
        if each.accuracy >= best.accuracy - noise and each.loss <= LOSS_SLACK * best.loss + LOSS_FLOOR
    ]
    return min(good, key=lambda chain: chain.cost)


def _pairs(tried: dict[Extractor, Floats], targets: Indices) -> Iterator[Scored]:
    for first, second in combinations(tried, 2):
        confidence = tried[first].max(axis=1)
        for share in PASSED_SHARES:
            is_passed = confidence <= np.quantile(confidence, share)
            yield _scored(
                Chain((first, second), share),
                np.where(is_passed[:, None], tried[second], tried[first]),
                targets,
            )


def _scored(chain: Chain, probabilities: Floats, targets: Indices) -> Scored:
    return Scored(
        chain, float(np.mean(probabilities.argmax(axis=1) == targets)), calibrate.loss(probabilities, targets)
    )
