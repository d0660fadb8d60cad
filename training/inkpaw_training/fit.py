"""Fitting an MLPClassifier on a stream of features."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.neural_network import MLPClassifier

from inkpaw.arrays import Floats, Indices
from inkpaw.errors import InkpawError
from inkpaw.machine import usable_cpus
from inkpaw_training.scores import Epoch

CHUNK = 4096  # images whose features are in memory together
BATCH = 256
LEAST_STEPS = 20  # in an epoch. A small data set gets smaller batches
MOST_HELPERS = 4  # threads that make features. So many keep up with the one that fits
DEAD_WEIGHT, DEAD_MOMENT = 1e-10, 1e-30
OTHER_WEIGHT = 0.2  # of all labelled classes together: what is none of them is far more varied than any


@dataclass(frozen=True)
class Settings:
    hidden: tuple[int, ...]
    activation: str
    epochs: int
    seed: int
    learning_rate: float
    penalty: float


class Chunk(NamedTuple):
    rows: Indices
    rng: np.random.Generator  # its own, so that the threads' timing cannot change the model
    done: float  # the share of the training that comes before it
    ends_epoch: bool


def new_network(settings: Settings, count: int) -> MLPClassifier:
    batch = min(BATCH, max(1, count // LEAST_STEPS))
    return MLPClassifier(
        settings.hidden,
        settings.activation,
        alpha=settings.penalty * batch / BATCH,  # scikit-learn divides it by the batch size
        batch_size=batch,
        shuffle=False,
        random_state=settings.seed,
    )


def fit(
    network: Any,
    settings: Settings,
    features: Callable[[Indices, np.random.Generator, float], Floats],
    targets: Indices,
    validation: tuple[Floats, Indices],
    last_is_other: bool = False,
) -> Iterator[Epoch]:
    """Train `network`, pausing after each epoch.

    `features` gives those of some rows, freshly distorted. It is also told the share of the training done.
    """
    weights = class_weights(targets, last_is_other)
    classes = np.arange(len(weights))

    def make(chunk: Chunk) -> tuple[Chunk, Floats]:
        return chunk, features(chunk.rows, chunk.rng, chunk.done)

    helpers = min(MOST_HELPERS, usable_cpus())
    with ThreadPoolExecutor(helpers) as pool:
        losses = []
        for chunk, inputs in pool.map(make, _plan(settings, len(targets)), buffersize=helpers + 1):
            decay = (1 + math.cos(math.pi * chunk.done)) / 2
            _set_rate(network, decay * settings.learning_rate)
            wanted = targets[chunk.rows]
            network.partial_fit(inputs, wanted, sample_weight=weights[wanted], classes=classes)
            losses.append(network.loss_)
            if chunk.ends_epoch:
                if not math.isfinite(network.loss_):
                    raise InkpawError("Training diverged. Try other --hidden layers or another --activation.")
                _flush_denormals(network)
                yield Epoch(float(np.mean(losses)), network.score(*validation))
                losses = []


def _plan(settings: Settings, count: int) -> Iterator[Chunk]:
    rng = np.random.default_rng(settings.seed)
    in_epoch = math.ceil(count / CHUNK)
    for epoch in range(settings.epochs):
        parts = zip(np.array_split(rng.permutation(count), in_epoch), rng.spawn(in_epoch), strict=True)
        for index, (rows, own_rng) in enumerate(parts):
            done = (epoch * in_epoch + index) / (settings.epochs * in_epoch)
            yield Chunk(rows, own_rng, done, ends_epoch=index == in_epoch - 1)


def class_weights(targets: Indices, last_is_other: bool) -> Floats:
    """Every labelled class counts alike, and the weights of all images average 1."""
    counts = np.bincount(targets)
    weights = (1 / counts).astype(np.float32)
    if last_is_other:
        weights[-1] *= max(1, OTHER_WEIGHT * (len(counts) - 1))
    return np.asarray(weights / weights[targets].mean())


def _set_rate(network: Any, rate: float) -> None:
    network.learning_rate_init = rate
    if hasattr(network, "_optimizer"):  # scikit-learn has no public schedule for Adam
        network._optimizer.learning_rate_init = rate


def _flush_denormals(network: Any) -> None:
    """A dead neuron's weights decay into floats so small that many CPUs multiply them 100 times slower."""
    for values in network.coefs_:
        values[np.abs(values) < DEAD_WEIGHT] = 0
    for values in (*network._optimizer.ms, *network._optimizer.vs):
        values[np.abs(values) < DEAD_MOMENT] = 0
