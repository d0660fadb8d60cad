"""Fitting an MLPClassifier on a stream of features."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.neural_network import MLPClassifier

from inkpaw.errors import InkpawError
from inkpaw.machine import usable_cpus
from inkpaw.models.model import Floats
from inkpaw.parallel import ordered

CHUNK = 4096  # images whose features are in memory together


@dataclass(frozen=True)
class Settings:
    hidden: tuple[int, ...]
    activation: str
    epochs: int
    seed: int
    learning_rate: float
    penalty: float


class Epoch(NamedTuple):
    loss: float
    accuracy: float  # on the validation images


def new_network(settings: Settings, count: int) -> MLPClassifier:
    # Small data sets get small batches, and so enough steps.
    batch = min(256, max(1, count // 20))
    return MLPClassifier(
        settings.hidden,
        settings.activation,
        alpha=settings.penalty * batch / 256,  # scikit-learn divides it by the batch size
        batch_size=batch,
        shuffle=False,
        random_state=settings.seed,
    )


def fit(
    network: Any,
    settings: Settings,
    features: Callable[[Floats, np.random.Generator, float], Floats],
    targets: Floats,
    validation: tuple[Floats, Floats],
) -> Iterator[Epoch]:
    """Train `network`, pausing after each epoch.

    `features` gives those of some rows, freshly distorted. It is also told the share of the training done.
    """
    counts = np.bincount(targets)
    weights = (counts.mean() / counts).astype(np.float32)  # every class counts alike
    pieces = math.ceil(len(targets) / CHUNK)
    steps = settings.epochs * pieces

    def plan() -> Iterator[tuple[Floats, np.random.Generator]]:
        rng = np.random.default_rng(settings.seed)
        for _ in range(settings.epochs):
            # Each chunk has its own generator, so that the threads' timing cannot change the model.
            yield from zip(
                np.array_split(rng.permutation(len(targets)), pieces), rng.spawn(pieces), strict=True
            )

    def make(job: tuple[int, tuple[Floats, np.random.Generator]]) -> tuple[Floats, Floats]:
        step, (rows, rng) = job
        return features(rows, rng, step / steps), targets[rows]

    helpers = min(4, usable_cpus())
    with ThreadPoolExecutor(helpers) as pool:
        chunks = ordered(pool, make, enumerate(plan()), ahead=helpers + 2)
        losses = []
        for step, (inputs, wanted) in enumerate(chunks):
            _set_rate(network, settings.learning_rate * (1 + math.cos(math.pi * step / steps)) / 2)
            network.partial_fit(inputs, wanted, sample_weight=weights[wanted], classes=np.arange(len(counts)))
            losses.append(network.loss_)
            if len(losses) == pieces:
                if not math.isfinite(network.loss_):
                    raise InkpawError("Training diverged. Try other --hidden layers or another --activation.")
                _flush_denormals(network)
                yield Epoch(float(np.mean(losses)), network.score(*validation))
                losses = []


def _set_rate(network: Any, rate: float) -> None:
    network.learning_rate_init = rate
    if hasattr(network, "_optimizer"):  # scikit-learn has no public schedule for Adam
        network._optimizer.learning_rate_init = rate


def _flush_denormals(network: Any) -> None:
    """A dead neuron's weights decay into floats so small that many CPUs multiply them 100 times slower."""
    for values in network.coefs_:
        values[np.abs(values) < 1e-10] = 0
    for values in (*network._optimizer.ms, *network._optimizer.vs):
        values[np.abs(values) < 1e-30] = 0
